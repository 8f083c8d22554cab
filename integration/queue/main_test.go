//go:build integration

package queue

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

func TestMain(m *testing.M) { e2e.Main(m, faults.MindTraps) }

const (
	// The tables' checks stand for any fault that is cured later: SQLite cannot alter a column.
	keylessNotes = "CREATE TABLE t (id int NOT NULL, note varchar(50), CONSTRAINT short CHECK (LENGTH(note) < 5))"
	keyedNotes   = "CREATE TABLE t (id int PRIMARY KEY, note varchar(50), CONSTRAINT short CHECK (LENGTH(note) < 5))"
	upsert       = "table = t, primary_keys = [id]"
)

func note(id int, text string) string { return fmt.Sprintf(`{"id":%d,"note":%q}`, id, text) }

func keyed(key, value string) *kgo.Record { return &kgo.Record{Key: []byte(key), Value: []byte(value)} }

func newJob(t *testing.T, o e2e.Options, j e2e.Job, statements ...string) *e2e.Sandbox {
	t.Helper()
	s := e2e.New(t, o)
	s.Exec(statements...)
	s.WriteJob(j)
	return s
}

func consume(s *e2e.Sandbox, messages ...string) {
	s.Produce(messages...)
	s.Run("run").Expect(0)
}

// allowLongNotes cures the letters of a table of notes.
func allowLongNotes(s *e2e.Sandbox) {
	if s.Server != e2e.SQLite {
		s.Exec("ALTER TABLE t DROP CONSTRAINT short")
		return
	}
	definition, _, _ := strings.Cut(s.Rows("SELECT sql FROM sqlite_master WHERE name = 't'")[0], ", CONSTRAINT")
	s.Exec("ALTER TABLE t RENAME TO old", definition+")", "INSERT INTO t SELECT * FROM old", "DROP TABLE old")
}

func expectRows(t *testing.T, s *e2e.Sandbox, want ...string) {
	t.Helper()
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY 1"), want...)
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
