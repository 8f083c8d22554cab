//go:build integration

package jobs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// project replaces the folder's files as the kubelet does those of a ConfigMap, by one link to a new folder.
func (f *folder) project(files map[string]string) {
	f.t.Helper()
	data, err := os.MkdirTemp(f.path, "..version")
	must(f.t, err)
	for name, text := range files {
		must(f.t, os.WriteFile(filepath.Join(data, name), []byte(text), 0o600))
	}
	must(f.t, os.Symlink(filepath.Base(data), filepath.Join(f.path, "..next")))
	must(f.t, os.Rename(filepath.Join(f.path, "..next"), filepath.Join(f.path, "..data")))
	for name := range files {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(f.path, name)); !os.IsExist(err) {
			must(f.t, err)
		}
	}
}

func TestAConfigMapsJobsAreChangedAddedAndRemoved(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		f := newFolder(t, o, "a", "b", "steady")
		steady := f.text("steady", streaming)
		f.project(map[string]string{"a.conf": f.text("a", noting("first")), "steady.conf": steady})
		p := start(t, f.path)
		e2e.Equal(t, "the note", f.lastNote("a"), "first")

		f.project(
			map[string]string{"a.conf": f.text("a", noting("second")), "b.conf": f.text("b", streaming), "steady.conf": steady},
		)
		f.awaitNote("a", "second")
		f.awaitRows("b")
		p.awaitPage("/api/v1/jobs", f.jobName("b"))

		f.project(map[string]string{"renamed.conf": f.text("b", noting("renamed")), "steady.conf": steady})
		f.awaitNote("b", "renamed")
		p.awaitPage("/api/v1/jobs/"+f.jobName("a"), "has no job named")
		e2e.Equal(t, "members of the removed job", f.GroupMembers("spillway-"+f.jobName("a")), 0)
		f.awaitRows("steady")
		e2e.Equal(
			t,
			"starts of the job that never changed",
			strings.Count(p.Log(), "msg=starting job="+f.jobName("steady")),
			1,
		)
		p.Stop(syscall.SIGTERM).Expect(0)
	})
}

func TestABrokenFileLeavesItsJobRunning(t *testing.T) {
	t.Parallel()
	f := newFolder(t, e2e.Options{}, "a", "b")
	f.writeJob("a", noting("old"))
	f.writeJob("b", streaming)
	p := start(t, f.path)
	e2e.Equal(t, "the note", f.lastNote("a"), "old")
	refused := fmt.Sprintf("spillway_job_file_refused{file=%q} ", filepath.Join(f.path, "a.conf"))

	noTable, noTopic := noting("new"), noting("new")
	noTable.Sink = "table = misspelt, schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST"
	noTopic.Env = `error_handler.dlq { topic = "` + f.Name + `.other", replication_factor = 9 }`
	for _, broken := range []struct{ text, says string }{
		{f.text("a", noting("new")) + "}", "a.conf:"},
		{f.text("b", noting("new")), "are both the job"},
		{f.text("a", noTable), "misspelt"},
		{f.text("a", noTopic), "REPLICATION_FACTOR"},
	} {
		f.write("a.conf", broken.text)
		p.Signal(syscall.SIGHUP)
		p.awaitLog(broken.says)
		p.awaitPage("/api/v1/jobs", broken.says)
		e2e.Contains(t, "the metrics", p.get("/metrics"), refused+"1")
		e2e.Equal(t, "the note after "+broken.says, f.lastNote("a"), "old")
	}
	f.writeJob("a", noting("new"))
	f.awaitNote("a", "new")
	p.awaitPage("/metrics", refused+"0")
}

func TestOneFileIsReadAgainOnSIGHUPAndItsSecretsByThemselves(t *testing.T) {
	t.Parallel()
	f := newFolder(t, e2e.Options{}, "a")
	f.User = f.Name
	f.Exec("CREATE USER "+f.User+" IDENTIFIED BY 'first'", "GRANT ALL ON "+f.Database.Name+".* TO "+f.User)
	t.Cleanup(func() {
		_, err := f.DB.ExecContext(context.Background(), "DROP USER "+f.Name)
		must(t, err)
	})
	f.Password = "PASSWORD"
	writeJob := func(note string) {
		f.write("a.conf", strings.ReplaceAll(f.text("a", noting(note)), `"PASSWORD"`, "${from_file:password}"))
	}
	f.write("password", "first\n")
	writeJob("old")
	p := start(t, filepath.Join(f.path, "a.conf"))
	e2e.Equal(t, "the note", f.lastNote("a"), "old")
	writeJob("new")
	p.awaitLog("send SIGHUP")

	f.Exec("ALTER USER " + f.User + " IDENTIFIED BY 'second'")
	f.write("password", "second\n")
	p.awaitLog("applying the changed job file")
	e2e.Equal(t, "the note with the new password", f.lastNote("a"), "old")

	p.Signal(syscall.SIGHUP)
	f.awaitNote("a", "new")
	p.Stop(syscall.SIGTERM).Expect(0)
}
