package integration_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/internal/testkit/rig"
)

// failedChecks returns the subjects that fail in a report, and all that it says about them.
func failedChecks(t *testing.T, result rig.Result) (subjects []string, details string) {
	t.Helper()
	var report struct {
		OK     bool
		Checks []struct {
			Subject, Detail string
			OK              bool
		}
	}
	result.Decode(&report)
	for _, check := range report.Checks {
		if !check.OK {
			subjects = append(subjects, check.Subject)
			details = details + check.Detail + "\n"
		}
	}
	rig.Equal(t, "the report's ok", report.OK, len(subjects) == 0)
	return subjects, details
}

func expectCheckToFail(t *testing.T, s *rig.Sandbox, j rig.Job, subject string, says ...string) {
	t.Helper()
	s.WriteJob(j)
	subjects, details := failedChecks(t, s.Run("check", "--json").Expect(1))
	rig.EqualList(t, "the checks that fail", subjects, subject)
	rig.Contains(t, "the details", details, says...)
}

func TestLookingAtAJobChangesNothing(t *testing.T) {
	t.Parallel()
	rig.Everywhere(t, func(t *testing.T, o rig.Options) {
		s := sandbox(t, o, idTable)
		s.Produce(ids(1, -1)...)
		s.WriteJob(rig.Job{Env: "error_handler { include_original_data = false }"})
		s.Run("check").Expect(0, s.LetterTopic+" will be created", "errors will be created", "expires")
		s.Run("status").Expect(0, "has not run yet", "expires")
		s.Run("ddl").Expect(0)

		rig.EqualList(t, "the tables", s.Tables(), "t")
		expectRows(t, s)
		rig.EqualList(t, "the partitions of the dead-letter topic", s.Ends(s.LetterTopic))
		rig.EqualList(t, "the group's offsets", s.Committed(), 0)
	})
}

func TestCheckFindsWhatARunWouldTripOver(t *testing.T) {
	t.Parallel()
	rig.Everywhere(t, func(t *testing.T, o rig.Options) {
		s := sandbox(t, o, idTable, "CREATE TABLE unrelated (id int)")
		const declared = "schema { fields { id = int } }"
		for _, c := range []struct {
			job           rig.Job
			subject, says string
		}{
			{rig.Job{Source: "schema = auto, topic = " + s.Name + "_typo"}, "source", s.Name + "_typo"},
			{rig.Job{Sink: "table = never_made"}, "sink", "never_made"},
			{rig.Job{Source: "schema { fields { id = int, colour = string } }"}, "sink", "no column for colour"},
			{rig.Job{Source: `schema { fields { id = "array<int>" } }`}, "sink", "cannot hold"},
			{rig.Job{Source: declared, Sink: `query = "INSERT INTO t (serial_no) VALUES (?)"`}, "sink", "serial_no"},
			{rig.Job{Source: declared, Sink: `query = "INSERT INTO t (id) VALEUS (?)"`}, "sink", "VALEUS"},
			{rig.Job{Env: "error_handler { sink { error_table = unrelated } }"}, "error table", "error_message"},
		} {
			expectCheckToFail(t, s, c.job, c.subject, c.says)
		}
		s.WriteJob(rig.Job{Source: declared, Sink: `query = "INSERT INTO t (id) VALUES (?, ?)"`})
		s.Run("check", "--offline").Expect(2, "job.conf:", "query")
	})
}

func TestCheckFindsWhatTheServerLacks(t *testing.T) {
	t.Parallel()
	rig.OnServers(t, func(t *testing.T, o rig.Options) {
		s := sandbox(t, o, idTable)
		if !o.SQL.IsPostgres() {
			s.Exec("CREATE TABLE flat (id int) ENGINE = MyISAM")
			expectCheckToFail(t, s, rig.Job{Sink: "table = flat"}, "sink", "MyISAM", "InnoDB")
			s.Run("run").Expect(1, "MyISAM")
		}

		s.WriteJob(rig.Job{})
		applyScript(s.Database, s.Run("ddl").Expect(0).Stdout)
		useOwnUser(t, s, "SELECT")
		s.WriteJob(rig.Job{})
		subjects, details := failedChecks(t, s.Run("check", "--json").Expect(1))
		rig.EqualList(t, "the checks that a reader fails", subjects, "sink", "bookkeeping", "error table")
		rig.Contains(t, "the details", details, "denied")
		s.Run("status").Expect(0)
	})
}

func TestCheckFindsARedisThatHangsUp(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	s := sandbox(t, rig.Embedded(t), idTable)
	s.Redis = "redis://" + listener.Addr().String()
	expectCheckToFail(t, s, rig.Job{}, "redis", listener.Addr().String())
	s.Run("check").Expect(1, "FAIL", "not ready")
	s.Run("check", "--offline").Expect(0)
}

func TestLookingDoesNotMakeAnSQLiteFile(t *testing.T) {
	t.Parallel()
	s := sandbox(t, rig.Embedded(t))
	s.File = filepath.Join(s.Dir, "typo.db")
	s.WriteJob(rig.Job{})
	s.Run("check").Expect(1, "typo.db")
	s.Run("status").Expect(1, "typo.db")
	s.Run("ddl").Expect(0)
	if _, err := os.Stat(s.File); !os.IsNotExist(err) {
		t.Errorf("%s: got %v, want it missing", s.File, err)
	}
}
