//go:build integration

package integration_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// useOwnUser makes the sandbox's jobs log in as a new user, with these privileges on its database.
func useOwnUser(t *testing.T, s *e2e.Sandbox, privileges string) {
	t.Helper()
	s.User = s.Name
	s.Password = "pw" + rand.Text()
	create := "CREATE USER %s IDENTIFIED BY '%s'"
	grant := "GRANT %s ON " + s.Database.Name + ".* TO %s"
	drop := "DROP USER " + s.Name
	if s.Server.IsPostgres() {
		create = "CREATE USER %s PASSWORD '%s'"
		drop = "DROP OWNED BY " + s.Name + "; " + drop
		grant = "GRANT %s ON ALL TABLES IN SCHEMA public TO %s; ALTER DEFAULT PRIVILEGES GRANT %[1]s ON TABLES TO %[2]s"
	}
	s.Exec(fmt.Sprintf(create, s.User, s.Password))
	t.Cleanup(func() {
		_, err := s.DB.ExecContext(context.Background(), drop)
		must(t, err)
	})
	s.Exec(fmt.Sprintf(grant, privileges, s.User))
}

// applyScript runs statements that end in a semicolon at the end of a line.
func applyScript(db *e2e.Database, script string) {
	for statement := range strings.SplitSeq(script, ";\n") {
		if strings.TrimSpace(statement) != "" {
			db.Exec(statement)
		}
	}
}

func TestAfterDDLAUserNeedsNoRightToCreate(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		useOwnUser(t, s, "SELECT, INSERT, UPDATE, DELETE")
		s.WriteJob(e2e.Job{Env: "error_handler { max_error_records = 5 }"})
		s.Produce(ids(1, -1, 1, 2)...)
		s.Run("check").Expect(1, "spillway ddl")
		s.Run("run").Expect(1, "spillway ddl")

		applyScript(s.Database, s.Run("ddl").Expect(0).Stdout)
		s.Run("check").Expect(0)
		s.Run("run").Expect(0)
		expectRows(t, s, "1", "2")
		expectLetters(t, s, "1 SINK BAD_VALUE", "2 SINK DUPLICATE_KEY")
	})
}

func TestNoOutputHasAPassword(t *testing.T) {
	t.Parallel()
	onMySQLFamily(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		useOwnUser(t, s, "ALL")
		s.Produce(ids(1, -1)...)
		right := s.Password
		wrong := "pw" + rand.Text()
		try := func(exit int, says string, commands ...string) {
			t.Helper()
			for _, command := range commands {
				words := strings.Fields(command)
				output := s.Run(words[0], words[1:]...).Expect(exit, says).Output()
				expectAbsent(t, "the output of "+command, output, right)
				expectAbsent(t, "the output of "+command, output, wrong)
			}
		}
		const limit = "error_handler { max_error_records = 5, include_stacktrace = true }"
		s.WriteJob(e2e.Job{Env: limit, URLParameters: "?password=" + right})
		try(0, s.Name, "run", "check", "status --json")
		try(0, s.Database.Name, "ddl")
		expectLetters(t, s, "1")
		for _, table := range s.Tables() {
			expectAbsent(t, table, strings.Join(s.Rows("SELECT * FROM "+table), "\n"), right)
		}

		s.WriteJob(e2e.Job{URLParameters: "?password=" + right + "&sslMode=SOMETIMES"})
		try(2, "sslMode", "check")

		s.Password = wrong
		s.WriteJob(e2e.Job{URLParameters: "?password=" + wrong})
		try(1, "Access denied", "run", "check --json", "status")

		redis, err := url.Parse(s.Redis)
		must(t, err)
		redis.User = url.UserPassword(s.Name, wrong)
		s.Password = right
		s.Redis = redis.String()
		s.WriteJob(e2e.Job{Env: limit})
		try(1, "WRONGPASS", "run", "check")
	})
}
