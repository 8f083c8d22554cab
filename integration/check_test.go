//go:build integration

package integration_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// failedChecks returns the subjects that fail in a report, and all that it says about them.
func failedChecks(t *testing.T, result e2e.Result) (subjects []string, details string) {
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
	e2e.Equal(t, "the report's ok", report.OK, len(subjects) == 0)
	return subjects, details
}

func expectCheckToFail(t *testing.T, s *e2e.Sandbox, j e2e.Job, subject string, says ...string) {
	t.Helper()
	s.WriteJob(j)
	subjects, details := failedChecks(t, s.Run("check", "--json").Expect(1))
	e2e.EqualList(t, "the checks that fail", subjects, subject)
	e2e.Contains(t, "the details", details, says...)
}

func TestLookingAtAJobChangesNothing(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		s.Produce(ids(1, -1)...)
		s.WriteJob(e2e.Job{Env: "error_handler { include_original_data = false }"})
		s.Run("check").Expect(0, s.LetterTopic+" will be created", "errors will be created", "expires")
		s.Run("status").Expect(0, "has not run yet", "expires")
		s.Run("ddl").Expect(0)

		e2e.EqualList(t, "the tables", s.Tables(), "t")
		expectRows(t, s)
		e2e.EqualList(t, "the partitions of the dead-letter topic", s.Ends(s.LetterTopic))
		e2e.EqualList(t, "the group's offsets", s.Committed(), 0)
	})
}

func TestCheckFindsWhatARunWouldTripOver(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable, "CREATE TABLE unrelated (id int)")
		const declared = "schema { fields { id = int } }"
		for _, c := range []struct {
			job           e2e.Job
			subject, says string
		}{
			{e2e.Job{Source: "schema = auto, topic = " + s.Name + "_typo"}, "source", s.Name + "_typo"},
			{e2e.Job{Sink: "table = never_made"}, "sink", "never_made"},
			{e2e.Job{Source: "schema { fields { id = int, colour = string } }"}, "sink", "no column for colour"},
			{e2e.Job{Source: `schema { fields { id = "array<int>" } }`}, "sink", "cannot hold"},
			{e2e.Job{Source: declared, Sink: `query = "INSERT INTO t (serial_no) VALUES (?)"`}, "sink", "serial_no"},
			{e2e.Job{Source: declared, Sink: `query = "INSERT INTO t (id) VALEUS (?)"`}, "sink", "VALEUS"},
			{e2e.Job{Env: "error_handler { sink { error_table = unrelated } }"}, "error table", "error_message"},
		} {
			expectCheckToFail(t, s, c.job, c.subject, c.says)
		}
		s.WriteJob(e2e.Job{Source: declared, Sink: `query = "INSERT INTO t (id) VALUES (?, ?)"`})
		s.Run("check", "--offline").Expect(2, "job.conf:", "query")
	})
}

func TestCheckFindsWhatTheServerLacks(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		if !o.SQL.IsPostgres() {
			s.Exec("CREATE TABLE flat (id int) ENGINE = MyISAM")
			expectCheckToFail(t, s, e2e.Job{Sink: "table = flat"}, "sink", "MyISAM", "InnoDB")
			s.Run("run").Expect(1, "MyISAM")
		}

		s.WriteJob(e2e.Job{})
		applyScript(s.Database, s.Run("ddl").Expect(0).Stdout)
		useOwnUser(t, s, "SELECT")
		s.WriteJob(e2e.Job{})
		subjects, details := failedChecks(t, s.Run("check", "--json").Expect(1))
		e2e.EqualList(t, "the checks that a reader fails", subjects, "sink", "bookkeeping", "error table")
		e2e.Contains(t, "the details", details, "denied")
		s.Run("status").Expect(0)
	})
}

func TestCheckFailsIfRowsCanHaveNoTable(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), idTable)
	fillTopic(s, "a", typedInsert(publicOrders, 1))
	fillTopic(s, "b", typedInsert(archiveOrders, 1))
	const apart = `table = "${schema_name}_${table_name}"`
	for says, job := range map[string]e2e.Job{
		"has the same name as":       mirrorJob(s, "debezium_json", ""),
		"do not describe a table":    mirrorJob(s, "json", ""),
		"its key serial_no":          mirrorJob(s, "debezium_json", apart+", primary_keys = [serial_no]"),
		"schema_save_mode is IGNORE": mirrorJob(s, "debezium_json", apart+", schema_save_mode = IGNORE"),
		"max_tables allows only 1":   mirrorJob(s, "debezium_json", apart+", max_tables = 1"),
	} {
		s.WriteJob(job)
		s.Run("check").Expect(1, says, "not ready; see table")
	}
	s.WriteJob(mirrorJob(s, "debezium_json", apart))
	s.Run("check").Expect(0, "public_orders will be made", "archive_orders will be made")
	e2e.EqualList(t, "the tables", s.Tables(), "t")
}

// hangingUpServer returns the address of a server that closes each connection.
func hangingUpServer(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestCheckFindsARedisThatHangsUp(t *testing.T) {
	t.Parallel()
	address := hangingUpServer(t)
	s := sandbox(t, e2e.Embedded(t), idTable)
	s.Redis = "redis://" + address
	expectCheckToFail(t, s, e2e.Job{}, "redis", address)
	s.Run("check").Expect(1, "FAIL", "not ready")
	s.Run("check", "--offline").Expect(0)
}

func TestLookingDoesNotMakeAnSQLiteFile(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	s.File = filepath.Join(s.Dir, "typo.db")
	s.WriteJob(e2e.Job{})
	s.Run("check").Expect(1, "typo.db")
	s.Run("status").Expect(1, "typo.db")
	s.Run("ddl").Expect(0)
	if _, err := os.Stat(s.File); !os.IsNotExist(err) {
		t.Errorf("%s: got %v, want it missing", s.File, err)
	}
}
