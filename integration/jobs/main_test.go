//go:build integration

package jobs

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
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

// folder is jobs that read one topic, each into a table of its own name.
type folder struct {
	*e2e.Sandbox
	t    *testing.T
	path string
	rows int
}

func newFolder(t *testing.T, o e2e.Options, tables ...string) *folder {
	t.Helper()
	f := &folder{Sandbox: e2e.New(t, o), t: t, path: t.TempDir()}
	for _, table := range tables {
		f.Exec("CREATE TABLE " + table + " (id int NOT NULL, note varchar(20))")
	}
	return f
}

func (f *folder) jobName(table string) string { return f.Name + "_" + table }

func (f *folder) text(table string, j e2e.Job) string {
	j.Env += fmt.Sprintf("\njob.name = %q", f.jobName(table))
	j.Sink = fmt.Sprintf("table = %q\n%s", table, j.Sink)
	return f.JobText(j)
}

func (f *folder) write(name, text string) {
	f.t.Helper()
	must(f.t, os.WriteFile(filepath.Join(f.path, name), []byte(text), 0o600))
}

func (f *folder) writeJob(table string, j e2e.Job) { f.write(table+".conf", f.text(table, j)) }

var streaming = e2e.Job{Streaming: true}

// noting returns a streaming job that sets every row's note.
func noting(note string) e2e.Job {
	return e2e.Job{Streaming: true, Transform: `Sql { query = "select id, '` + note + `' as note from dual" }`}
}

func (f *folder) feed(rows int) {
	messages := make([]string, rows)
	for i := range messages {
		f.rows++
		messages[i] = fmt.Sprintf(`{"id":%d}`, f.rows)
	}
	f.Produce(messages...)
}

// awaitRows fails if a table has a row twice.
func (f *folder) awaitRows(tables ...string) {
	f.t.Helper()
	for _, table := range tables {
		e2e.Eventually(f.t, "all rows in "+table, func() bool { return f.Count(table) >= f.rows })
		e2e.EqualList(f.t, "rows, and distinct rows, of "+table, f.Rows("SELECT COUNT(*), COUNT(DISTINCT id) FROM "+table),
			fmt.Sprintf("%d|%[1]d", f.rows))
	}
}

// lastNote feeds a row, and returns the note that a table gets for it.
func (f *folder) lastNote(table string) string {
	f.t.Helper()
	f.feed(1)
	f.awaitRows(table)
	return f.Rows(fmt.Sprintf("SELECT note FROM %s WHERE id = %d", table, f.rows))[0]
}

func (f *folder) awaitNote(table, note string) {
	f.t.Helper()
	e2e.Eventually(f.t, "rows with the note "+note, func() bool { return f.lastNote(table) == note })
}

// process is `spillway run` with a console.
type process struct {
	*e2e.Process
	t *testing.T
}

func start(t *testing.T, arguments ...string) process {
	t.Helper()
	p := process{e2e.Start(t, e2e.Command{Args: append([]string{"run", "--listen", "0"}, arguments...)}), t}
	p.awaitLog("serving the console")
	return p
}

func (p process) awaitLog(words string) {
	p.t.Helper()
	e2e.Eventually(p.t, "the log to say "+words, func() bool { return strings.Contains(p.Log(), words) })
}

// get returns "" while the console is being started anew.
func (p process) get(path string) string {
	p.t.Helper()
	addresses := regexp.MustCompile(`http://[0-9.:]+`).FindAllString(p.Log(), -1)
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, addresses[len(addresses)-1]+path, nil)
	must(p.t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(p.t, err)
	return string(body)
}

func (p process) awaitPage(path, words string) {
	p.t.Helper()
	e2e.Eventually(p.t, path+" to say "+words, func() bool { return strings.Contains(p.get(path), words) })
}
