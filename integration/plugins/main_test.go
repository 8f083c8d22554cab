//go:build integration

package plugins

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// goInExample runs the go command on the example module, in its own workspace.
func goInExample(t *testing.T, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = "../../configs/vip-tag"
	// The caller's flags stay, or every package would be compiled again.
	command.Env = append(os.Environ(), "GOWORK=", "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=false -mod=readonly")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func expectLetters(t *testing.T, s *e2e.Sandbox, want ...string) {
	t.Helper()
	var briefs []string
	for _, letter := range s.Letters() {
		briefs = append(briefs, letter.Brief())
	}
	e2e.EqualList(t, "the letters", briefs, want...)
}

func expectAbsent(t *testing.T, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%q shows in:\n%s", secret, text)
		}
	}
}

func awaitOutage(t *testing.T, member *e2e.Process) {
	const phrase = "Spillway keeps retrying"
	t.Helper()
	e2e.Eventually(t, "the log to say "+phrase,
		func() bool { return strings.Contains(member.Log(), phrase) || member.Exited() })
	e2e.Contains(t, "the log", member.Log(), phrase)
}

func awaitRows(t *testing.T, s *e2e.Sandbox, count int) {
	t.Helper()
	e2e.Eventually(t, "rows to land", func() bool { return s.Count("t") >= count })
}

const (
	namedTable = "CREATE TABLE t (id int PRIMARY KEY, name varchar(50))"
	// keyIsNotStored is the source of rows whose field k only a Lookup reads.
	keyIsNotStored = "schema = auto, ignore_fields = [k]"
	namedRows      = "SELECT id, name FROM t ORDER BY id"
)
