//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/transforms"
)

// newOwnSchema returns the name of a schema that does not exist, and the key that asks for it.
func newOwnSchema(t *testing.T, s *e2e.Sandbox, suffix string) (name, key string) {
	name = s.Name + suffix
	if !s.Server.IsPostgres() {
		t.Cleanup(func() {
			_, err := s.DB.ExecContext(context.Background(), "DROP DATABASE IF EXISTS "+name)
			must(t, err)
		})
	}
	return name, fmt.Sprintf("bookkeeping { schema = %q }", name)
}

func schemaExists(s *e2e.Sandbox, name string) bool {
	return len(s.Rows("SELECT 1 FROM information_schema.schemata WHERE schema_name = '"+name+"'")) > 0
}

func TestEveryCommandUsesTheBookkeepingsOwnSchema(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int)")
		schema, key := newOwnSchema(t, s, "_own")
		s.WriteJob(e2e.Job{Env: key})
		s.Produce(ids(1, -1, 2)...)
		s.Run("check").Expect(0, "exactly once", "will be created in schema "+schema)
		s.Run("ddl").Expect(0, "CREATE SCHEMA IF NOT EXISTS")
		e2e.Equal(t, "the reason before the first run", s.Status().Reason, "it has not run yet")
		e2e.Equal(t, "a schema before the first run", schemaExists(s, schema), false)

		s.Run("run").Expect(0)
		s.Run("pause").Expect(0)
		e2e.Equal(t, "the state", s.Status().State, "paused")
		s.Run("resume").Expect(0)
		s.DLQ("stats").Expect(0, "1 pending")
		s.DLQ("list", "--search", "no number").Expect(0, "BAD_VALUE")
		e2e.Equal(t, "replayed", s.Act(0, "replay", "--set", "id=7").Replayed, 1)
		s.Run("reset", "--to", "2", "--yes").Expect(0)
		s.Run("run").Expect(0)
		s.Run("check").Expect(0, "the database and Kafka agree")
		expectRows(t, s, "1", "2", "2", "7")
		e2e.EqualList(t, "the sink's tables", s.Tables(), "errors", "t")
		e2e.EqualList(t, "the position", s.Rows("SELECT next_offset FROM "+schema+".spillway_positions"), "3")
	})
}

func TestAChangeOfTheBookkeepingsSchemaIsRefusedUntilTheTablesHaveMoved(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int)")
		schema, key := newOwnSchema(t, s, "_own")
		_, otherKey := newOwnSchema(t, s, "_other")
		use := func(env string) { s.WriteJob(e2e.Job{Env: env, Source: "schema = auto, start_mode = earliest"}) }
		s.Produce(ids(1, 2)...)
		use("")
		s.Run("run").Expect(0)

		use(key)
		for _, command := range []string{"run", "check", "status", "pause", "reset --to earliest --yes"} {
			words := strings.Fields(command)
			s.Run(words[0], words[1:]...).Expect(1, "beside the sink's tables", "remove env.bookkeeping.schema")
		}
		e2e.Equal(t, "a schema after the refusals", schemaExists(s, schema), false)

		s.Exec("CREATE SCHEMA " + schema)
		move := "RENAME TABLE %s TO %s.%[1]s"
		if s.Server.IsPostgres() {
			move = "ALTER TABLE %s SET SCHEMA %s"
		}
		for _, table := range s.Tables() {
			if strings.HasPrefix(table, "spillway_") {
				s.Exec(fmt.Sprintf(move, table, schema))
			}
		}
		s.Produce(ids(3)...)
		s.Run("run").Expect(0)

		for _, env := range []string{"", otherKey} {
			use(env)
			s.Run("run").Expect(1, fmt.Sprintf("set env.bookkeeping.schema = %q", schema))
			s.DLQ("list").Expect(1, "has its positions in the schema "+schema)
		}
		expectRows(t, s, "1", "2", "3")
		e2e.EqualList(t, "the sink's tables", s.Tables(), "errors", "t")
	})
}

func TestTheGroupRemembersASchemaThatCannotBeSeen(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int)")
		schema, key := newOwnSchema(t, s, "_own")
		const fromTheStart = "schema = auto, start_mode = earliest"
		s.Produce(ids(1)...)
		s.WriteJob(e2e.Job{Env: key, Source: fromTheStart})
		s.Run("run").Expect(0)
		s.Exec("DROP TABLE " + schema + ".spillway_homes")
		s.WriteJob(e2e.Job{Source: fromTheStart})
		s.Run("run").Expect(1, "if env.bookkeeping.schema has changed")
		expectRows(t, s, "1")
	})
}

func TestDatabasesThatShareABookkeepingAreNotConfused(t *testing.T) {
	t.Parallel()
	o := e2e.Options{SQL: testenv.MySQLFamily(t)[0]}
	first := sandbox(t, o, idTable)
	second := sandbox(t, o, idTable)
	_, key := newOwnSchema(t, first, "_own")
	first.Produce(ids(1, -1)...)
	second.Produce(ids(2)...)
	first.WriteJob(e2e.Job{Env: key})
	first.Run("run").Expect(0)

	second.WriteJob(e2e.Job{Env: fmt.Sprintf("%s, job.name = %q", key, first.Name)})
	second.Run("run").Expect(1, "already has a job", first.Database.Name)
	second.DLQ("replay", "--yes").Expect(1, "already has a job")

	second.WriteJob(e2e.Job{Env: key})
	second.Run("run").Expect(0)
	expectRows(t, first, "1")
	expectRows(t, second, "2")
	e2e.Equal(t, "the second job's ledger", second.Status().Ledger, e2e.Ledger{Consumed: 1, Written: 1})
}

func mayUseSchema(t *testing.T, s *e2e.Sandbox, name string) bool {
	t.Helper()
	j, err := config.Parse("job.conf", []byte(s.JobText(e2e.Job{})), nil, transforms.NewRegistry())
	must(t, err)
	pool, err := db.Open(j.Database, 1, false)
	must(t, err)
	defer pool.Close()
	may, err := store.MayUseSchema(t.Context(), pool, name)
	must(t, err)
	return may
}

func TestCheckNamesTheGrantThatAnOwnSchemaNeeds(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		schema, key := newOwnSchema(t, s, "_own")
		e2e.Equal(t, "an administrator may", mayUseSchema(t, s, schema), true)
		e2e.Equal(t, "a schema after asking", schemaExists(s, schema), false)
		useOwnUser(t, s, "ALL")
		s.WriteJob(e2e.Job{Env: key + ", error_handler { mode = LOG }"})
		s.Produce(ids(1)...)
		e2e.Equal(t, "the user may at first", mayUseSchema(t, s, schema), false)
		s.Run("run").Expect(1, "may not keep the spillway_* tables")
		output := s.Run("check").Expect(1, "have an administrator run").Output()

		s.Exec(regexp.MustCompile("administrator run `(.*)`, or apply").FindStringSubmatch(output)[1])
		e2e.Equal(t, "the user may after the grant", mayUseSchema(t, s, schema), true)
		s.Run("run").Expect(0)
		expectRows(t, s, "1")
		e2e.Equal(t, "the user may once the tables exist", mayUseSchema(t, s, schema), true)

		if s.Server.IsPostgres() { // its search path begins with the user's name
			s.WriteJob(e2e.Job{Env: fmt.Sprintf("bookkeeping { schema = %q }", s.User)})
			s.Run("run").Expect(1, "search_path")
		}
	})
}

func TestAnOwnSchemaThatCannotWorkIsAMistakeInTheFile(t *testing.T) {
	t.Parallel()
	file := sandbox(t, e2e.Embedded(t))
	file.WriteJob(e2e.Job{Env: `bookkeeping { schema = "spillway" }`})
	file.Run("check", "--offline").Expect(2, "SQLite has no schemas")

	server := sandbox(t, e2e.Options{})
	for name, says := range map[string]string{
		"a?b": "must be 1 to 63", "mysql": "the server's own", server.Database.Name: "the sink's own tables",
	} {
		server.WriteJob(e2e.Job{Env: fmt.Sprintf("bookkeeping { schema = %q }", name)})
		server.Run("check", "--offline").Expect(2, says)
	}
}
