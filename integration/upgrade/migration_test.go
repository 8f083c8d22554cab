//go:build integration

package upgrade

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/store"
)

func onEveryDatabase(t *testing.T, test func(*testing.T, e2e.Options)) {
	e2e.On(t, append(testenv.SQLServers(t), e2e.SQLite), test)
}

// restoredTables returns a sandbox with the tables of format 1, and nothing in Redis.
func restoredTables(t *testing.T, o e2e.Options) *e2e.Sandbox {
	s := pinned(t, o)
	sendEarlier(s)
	sendLast(s)
	readFixture(t, o, 1).restoreTables(t, s)
	s.Redis = ""
	s.WriteJob(e2e.Job{Streaming: true, Sink: "table = t, primary_keys = [id]"})
	return s
}

func printedStatements(s *e2e.Sandbox) []string {
	var ddl struct {
		Databases []struct{ Statements []string }
	}
	s.Run("ddl", "--json").Expect(0).Decode(&ddl)
	return ddl.Databases[0].Statements
}

func columnsOf(t *testing.T, db *e2e.Database, table string) []string {
	rows, err := db.DB.QueryContext(t.Context(), "SELECT * FROM "+table+" WHERE 1 = 0")
	must(t, err)
	defer rows.Close()
	types, err := rows.ColumnTypes()
	must(t, err)
	must(t, rows.Err())
	var columns []string
	for _, column := range types {
		columns = append(columns, column.Name()+" "+column.DatabaseTypeName())
	}
	slices.Sort(columns)
	return columns
}

func expectFormats(t *testing.T, s *e2e.Sandbox, want ...string) {
	t.Helper()
	e2e.EqualList(t, "spillway_format", s.Rows("SELECT version FROM spillway_format ORDER BY 1"), want...)
}

func TestAnInterruptedMigrationEndsInTheTablesOfANewJob(t *testing.T) {
	t.Parallel()
	onEveryDatabase(t, func(t *testing.T, o e2e.Options) {
		fresh := pinned(t, o)
		fresh.Exec(printedStatements(fresh)...)

		s := restoredTables(t, o)
		letters := s.Rows("SELECT error_id, status, message FROM spillway_letters ORDER BY 1")
		// Each try gets further than the one before, and repeats what is harmless to repeat.
		for _, share := range []int{25, 50, 75} {
			statements := printedStatements(s)
			s.Exec(statements[:len(statements)*share/100]...)
			expectFormats(t, s, "1", "2")
		}
		first := s.StartDLQ(nil, "stats")
		second := s.StartDLQ(nil, "stats")
		first.Wait().Expect(0)
		second.Wait().Expect(0)

		expectFormats(t, s, "2")
		for _, table := range store.Tables() {
			name := table.Name.Name
			e2e.EqualList(t, name, columnsOf(t, s.Database, name), columnsOf(t, fresh.Database, name)...)
		}
		e2e.EqualList(
			t,
			"the letters",
			s.Rows("SELECT error_id, status, message FROM spillway_letters ORDER BY 1"),
			letters...)
	})
}

// addOlderMember stands for a running member of format 1, which only its heartbeat shows.
func addOlderMember(s *e2e.Sandbox) {
	s.Exec(
		fmt.Sprintf("INSERT INTO spillway_members VALUES ('orders', 'older', 0, %d, 1, 1, '')",
			time.Now().Add(time.Hour).UnixMilli()),
	)
}

func halts(s *e2e.Sandbox) string { return s.Rows("SELECT halts FROM spillway_jobs")[0] }

func TestOnlyARunStopsOlderMembers(t *testing.T) {
	t.Parallel()
	s := restoredTables(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	addOlderMember(s)
	s.Run("check").Expect(0, "format 1", "will stop the older members")
	s.Run("status").Expect(1, "an older Spillway is running orders")
	s.DLQ("replay", "--yes").Expect(1, "an older Spillway is running orders")
	expectFormats(t, s, "1")
	e2e.Equal(t, "halts", halts(s), "0")

	s.StartMember()
	e2e.Eventually(t, "the call to stop", func() bool { return halts(s) == "1" })
	// While it finishes its batch, the older member can still commit.
	const olderFence = "UPDATE spillway_positions SET at_end = 0 WHERE epoch >= 0"
	s.Exec(olderFence, "DELETE FROM spillway_members WHERE member_id = 'older'")
	e2e.Eventually(t, "the migration",
		func() bool { return len(s.Rows("SELECT 1 FROM spillway_format WHERE version = 1")) == 0 })
	if _, err := s.DB.ExecContext(t.Context(), olderFence); err == nil {
		t.Error("an older member that was frozen could still commit")
	}
}

func TestAUserWhoMayNotMigrateStopsNothing(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := restoredTables(t, o)
		addOlderMember(s)
		useLimitedUser(t, s)
		s.WriteJob(e2e.Job{Sink: "table = t, primary_keys = [id]"})
		s.Run("run").Expect(1, "spillway ddl")
		expectFormats(t, s, "1")
		e2e.Equal(t, "halts", halts(s), "0")

		s.Exec(printedStatements(s)...)
		expectFormats(t, s, "2")
		e2e.Equal(t, "halts after the script", halts(s), "1")
		e2e.Equal(t, "pending letters", s.Status().PendingLetters, 3)
	})
}

func useLimitedUser(t *testing.T, s *e2e.Sandbox) {
	user := "u" + strings.ToLower(rand.Text()[:12])
	s.User = user
	s.Password = "pw" + rand.Text()
	const privileges = "SELECT, INSERT, UPDATE, DELETE"
	drop := "DROP USER " + user
	if s.Server.IsPostgres() {
		drop = "DROP OWNED BY " + user + "; " + drop
		s.Exec(fmt.Sprintf("CREATE USER %s PASSWORD '%s'", user, s.Password),
			"GRANT "+privileges+" ON ALL TABLES IN SCHEMA public TO "+user,
			"ALTER DEFAULT PRIVILEGES GRANT "+privileges+" ON TABLES TO "+user)
	} else {
		s.Exec(fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", user, s.Password),
			"GRANT "+privileges+" ON "+s.Database.Name+".* TO "+user)
	}
	t.Cleanup(func() {
		_, err := s.DB.ExecContext(context.Background(), drop)
		must(t, err)
	})
}

func TestTheMigrationReopensWhatAMessagesKeySuperseded(t *testing.T) {
	t.Parallel()
	onEveryDatabase(t, func(t *testing.T, o e2e.Options) {
		s := restoredTables(t, o)
		// As format 1 leaves a superseded letter. One failed before the sink, and so went by its message's key.
		s.Exec(
			"UPDATE spillway_letters SET status = 'superseded', action_id = '', settled_at = 1 WHERE source_offset IN (1, 2)",
			"UPDATE spillway_letters SET stage = 1 WHERE source_offset = 1",
			"UPDATE spillway_activity SET selection = 'status pending; search \"ann@example.org\"'")
		e2e.EqualList(t, "the letters", s.Statuses(), "pending", "superseded", "ignored", "pending")
		e2e.EqualList(t, "the activity log", s.Rows("SELECT DISTINCT selection FROM spillway_activity"), "a search")
	})
}
