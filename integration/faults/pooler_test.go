//go:build integration

package faults

import (
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// startPgBouncer puts a pooler in front of a PostgreSQL server, and returns its host:port.
func startPgBouncer(t *testing.T, server testenv.Server) string {
	t.Helper()
	upstream, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	host, port, err := net.SplitHostPort(upstream.Host)
	if err != nil {
		t.Fatal(err)
	}
	databases := fmt.Sprintf("host=%s port=%s user=%s", host, port, upstream.User.Username())
	if password, _ := upstream.User.Password(); password != "" {
		databases += " password=" + password
	}
	return faults.StartPgBouncer(t, databases).HostPort("pgbouncer")
}

// sessionSettings is what a session shows of the settings that Spillway needs.
const sessionSettings = `concat_ws(' ', current_setting('search_path'), current_setting('transaction_isolation'),
	current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout'), current_setting('TimeZone'))`

// pooledJob is a job behind PgBouncer, beside another client of the pool.
type pooledJob struct {
	*e2e.Sandbox
	t *testing.T
}

// onEveryServerConnection runs a query on both of the pool's connections, by holding both at once.
func (j pooledJob) onEveryServerConnection(query string) []string {
	j.t.Helper()
	at := url.URL{Scheme: "postgres", User: url.User(j.User), Host: j.Address, Path: j.Database.Name}
	neighbour, err := sql.Open("pgx", at.String()+"?default_query_exec_mode=simple_protocol")
	if err != nil {
		j.t.Fatal(err)
	}
	defer neighbour.Close()
	answers := make([]string, 2)
	var open []*sql.Tx
	for i := range answers {
		tx, err := neighbour.BeginTx(j.t.Context(), nil)
		if err == nil {
			err = tx.QueryRowContext(j.t.Context(), query).Scan(&answers[i])
		}
		if err != nil {
			j.t.Fatal(err)
		}
		open = append(open, tx)
	}
	for _, tx := range open {
		if err := tx.Commit(); err != nil {
			j.t.Fatal(err)
		}
	}
	return answers
}

func newPooledJob(t *testing.T, server testenv.Server, pooler string) pooledJob {
	j := pooledJob{Sandbox: e2e.New(t, e2e.Options{SQL: server}), t: t}
	j.Address = pooler
	j.Exec(
		"ALTER DATABASE "+j.Database.Name+" SET default_transaction_isolation = 'serializable'",
		"ALTER DATABASE "+j.Database.Name+" SET TimeZone = 'Asia/Shanghai'",
		"CREATE SCHEMA wanted",
	)
	for _, schema := range []string{"public", "wanted"} {
		j.Exec(
			"CREATE TABLE "+schema+".t (id int PRIMARY KEY, label text, settings text DEFAULT "+sessionSettings+")",
			"CREATE TABLE "+schema+".labels AS SELECT generate_series(1, 9) AS id, '"+schema+"' AS label",
		)
	}
	return j
}

func TestAJobWorksBehindPgBouncer(t *testing.T) {
	t.Parallel()
	server := testenv.PostgresServer(t)
	pooler := startPgBouncer(t, server)

	for name, parameters := range map[string]string{
		"currentSchema": "?currentSchema=wanted",
		"options":       "?options=-c%20search_path%3Dwanted",
	} {
		t.Run(name, func(t *testing.T) {
			j := newPooledJob(t, server, pooler)
			untouched := j.onEveryServerConnection("SELECT " + sessionSettings)
			j.WriteJob(e2e.Job{
				URLParameters: parameters,
				Transform: "Lookup { jdbc { " + j.Connection(parameters) + ", table = labels, match { id = id } }, " +
					"fields = [{ name = label }] }",
			})
			j.Produce(`{"id":1}`, `{"id":1}`, `{"id":2}`)
			j.Run("check").Expect(0)
			j.Run("run").Expect(0)
			j.Exec("DELETE FROM wanted.t WHERE id = 1")
			j.Act(0, "replay")

			const own = "wanted|wanted read committed 5s 15s Asia/Shanghai"
			e2e.EqualList(t, "the rows", j.Rows("SELECT * FROM wanted.t ORDER BY id"), "1|"+own, "2|"+own)
			e2e.EqualList(t, "the error table", j.Rows("SELECT error_code FROM wanted.errors"), "DUPLICATE_KEY")
			e2e.EqualList(t, "the other schema's tables",
				j.Rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"), "labels", "t")
			e2e.EqualList(t, "the other schema's rows", j.Rows("SELECT id FROM public.t"))
			e2e.EqualList(t, "another client's settings", j.onEveryServerConnection("SELECT "+sessionSettings), untouched...)
			const leftovers = "SELECT (SELECT COUNT(*) FROM pg_prepared_statements) + " +
				"(SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"
			e2e.EqualList(t, "statements and locks left behind", j.onEveryServerConnection(leftovers), "0", "0")
		})
	}

	t.Run("a search path that another client left", func(t *testing.T) {
		j := newPooledJob(t, server, pooler)
		j.onEveryServerConnection("SELECT set_config('search_path', 'wanted', false)")
		j.Produce(`{"id":1}`)
		j.WriteJob(e2e.Job{})
		j.Run("run").Expect(1, "currentSchema")
		j.WriteJob(e2e.Job{URLParameters: "?currentSchema=public"})
		j.Run("run").Expect(0)
		e2e.EqualList(t, "the rows", j.Rows("SELECT id, 'public' FROM public.t UNION ALL SELECT id, 'wanted' FROM wanted.t"),
			"1|public")
	})
}
