//go:build integration

package manual

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// tutorial is followed from start to end, since each of its steps builds on the one before.
const tutorial = "../../docs/missing-row.md"

var (
	step          = regexp.MustCompile("(?s)```(sh|text)\n(.*?)```")
	brokerAddress = regexp.MustCompile(`Broker +(127\.0\.0\.1:\d+)`)
	sqliteCommand = regexp.MustCompile(`^sqlite3 (\S+) "(.*)"$`)
)

// reader does what the tutorial says, in one folder.
type reader struct {
	t      *testing.T
	folder string
	// local turns the page's broker into the demo's.
	local *strings.Replacer
	page  string
}

// follow runs a line and returns its output. The demo and the job go on running, as in terminals of their own.
func (r *reader) follow(line string) string {
	r.t.Helper()
	// The machine need not have the sqlite3 program.
	if parts := sqliteCommand.FindStringSubmatch(line); parts != nil {
		e2e.OpenSQLite(r.t, filepath.Join(r.folder, parts[1])).Exec(parts[2])
		return ""
	}
	process := startInShell(r.t, r.folder, r.local.Replace(line), "TMPDIR="+r.folder)
	switch {
	case strings.HasPrefix(line, "spillway demo"):
		e2e.Eventually(r.t, "the demo's broker", func() bool { return brokerAddress.MatchString(process.Stdout()) })
		r.local = strings.NewReplacer(brokerAddress.FindStringSubmatch(r.page)[1],
			brokerAddress.FindStringSubmatch(process.Stdout())[1])
		return process.Stdout()
	case serves(line):
		e2e.Eventually(r.t, "the job to catch up", func() bool {
			var status e2e.Status
			e2e.Start(r.t, e2e.Command{Args: []string{"status", strings.Fields(line)[2], "--json"}, Dir: r.folder}).
				Wait().Expect(0).Decode(&status)
			return status.Consumed > 0 && status.Lag != nil && *status.Lag == 0
		})
		return process.Log()
	case strings.HasSuffix(line, "# exits with code 3"):
		return process.Wait().Expect(3).Stdout
	default:
		return process.Wait().Expect(0).Stdout
	}
}

func withSingleSpaces(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestTheTutorialPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	r := &reader{t: t, folder: t.TempDir(), local: strings.NewReplacer(), page: read(t, tutorial)}
	var command, output string
	for _, block := range step.FindAllStringSubmatch(r.page, -1) {
		for line := range strings.Lines(block[2]) {
			if block[1] == "sh" {
				command = strings.TrimSpace(line)
				output = r.follow(command)
			} else {
				e2e.Contains(t, "the output of "+command, withSingleSpaces(output), withSingleSpaces(r.local.Replace(line)))
			}
		}
	}
	copied := e2e.OpenSQLite(t, filepath.Join(r.folder, "copy.db"))
	e2e.EqualList(t, "the repaired rows",
		copied.Rows("SELECT order_id, line FROM order_lines WHERE order_id <= 100001 ORDER BY 1, 2"),
		"100000|1", "100000|2", "100001|1")
}
