//go:build integration

package monitoring

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestAJSONLogSumsUpLettersAndListsLoggedRows(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(table)
	s.WriteJob(e2e.Job{Env: "colour = red\nsource_error_handler { mode = LOG, max_error_records = 3 }"})
	s.Produce(slices.Concat(slices.Repeat([]string{`{"id":null}`}, 200), slices.Repeat([]string{"{"}, 4))...)

	lines := map[string]int{}
	letters := 0
	for line := range strings.Lines(s.Run("run", "--log-format", "json").Expect(3).Stderr) {
		var entry struct {
			Level, Msg, Stage string
			Letters           int
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		lines[entry.Level]++
		lines[entry.Msg+" "+entry.Stage]++
		letters += entry.Letters
	}
	e2e.Equal(t, "lines for logged rows", lines["row rejected SOURCE"], 3)
	e2e.Equal(t, "lines for single letters", lines["row rejected SINK"], 0)
	e2e.Equal(t, "letters summed up", letters, 200)
	e2e.Equal(t, "errors", lines["ERROR"], 1)
	s.Run("run", "--log-format", "xml").Expect(2, "text or json")
}

func TestProgressIsLoggedAtAnInterval(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(table)
	s.WriteJob(e2e.Job{Streaming: true})
	member := e2e.Start(t, e2e.Command{Args: []string{"run", s.JobFile, "--progress-interval", "100ms"}})
	s.Produce(`{"id":1}`, `{"id":null}`)
	e2e.Eventually(t, "a line of progress", func() bool {
		return strings.Contains(member.Log(), "msg=progress job="+s.Name+" consumed=2 written=1 filtered=0 rejected=1")
	})
	member.Stop(syscall.SIGTERM).Expect(0, "letters=1 stage=SINK code=NULL_NOT_ALLOWED")
}

func TestABatchRunHasABarOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(table)
	s.WriteJob(e2e.Job{Env: "error_handler { max_error_records = 1, on_exceed = PAUSE }"})
	s.Produce(`{"id":1}`, `{"id":null}`, `{"id":null}`, `{"id":2}`)
	screen, terminal, err := pty.Open()
	must(t, err)
	defer screen.Close()
	member := e2e.Start(t, e2e.Command{Args: []string{"run", s.JobFile}, Terminal: terminal})
	must(t, terminal.Close())
	go func() { _, _ = io.Copy(member.LogWriter(), screen) }() // it ends with the process
	e2e.Eventually(t, "the bar to show half", func() bool { return strings.Contains(member.Log(), "(2/4)") })
	member.Stop(syscall.SIGTERM).Expect(0)

	s.Run("resume", "--reset-budget").Expect(0)
	if log := s.Run("run").Expect(0).Stderr; strings.ContainsAny(log, "\r\x1b") {
		t.Errorf("a log that is no terminal has a bar: %q", log)
	}
}
