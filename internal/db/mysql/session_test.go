package mysql

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/secret"
)

// onServers gives a test a function that opens pools of one connection to its own database.
func onServers(t *testing.T, test func(t *testing.T, open func() *db.Pool)) {
	for _, server := range testenv.MySQLFamily(t) {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			d := testenv.NewDatabase(t, server)
			test(t, func() *db.Pool {
				pool, err := db.Open(db.Settings{
					Driver:  Driver{},
					Address: d.Address, Name: d.Name, User: d.User, Password: secret.Text(d.Password),
				}, 1, false)
				must(t, err)
				t.Cleanup(pool.Close)
				return pool
			})
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(t *testing.T, q db.Querier, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := q.ExecContext(t.Context(), statement)
		must(t, err)
	}
}

func expect(t *testing.T, q db.Querier, query, want string) {
	t.Helper()
	got, err := db.Texts(t.Context(), q, query)
	must(t, err)
	if strings.Join(got, " ") != want {
		t.Errorf("%s: got %q, want %q", query, got, want)
	}
}

// A proxy may run a transaction on a server connection that has never seen our settings.
func TestATransactionDoesNotRelyOnItsSession(t *testing.T) {
	onServers(t, func(t *testing.T, open func() *db.Pool) {
		pool := open()
		other := open()
		execute(t, other, "CREATE TABLE t (id int)")
		for _, level := range []string{"READ COMMITTED", "REPEATABLE READ"} {
			execute(t, pool, "DELETE FROM t",
				"SET NAMES latin1, sql_mode = '', wait_timeout = 999, innodb_lock_wait_timeout = 99",
				"SET SESSION TRANSACTION ISOLATION LEVEL "+level)
			must(t, pool.InTx(t.Context(), func(tx *db.Tx) error {
				expect(t, tx, "SELECT CONCAT_WS(' ', @@character_set_client, @@sql_mode LIKE '%STRICT_ALL%', "+
					"@@wait_timeout, @@innodb_lock_wait_timeout)", "utf8mb4 1 15 5")
				expect(t, tx, "SELECT id FROM t", "")
				execute(t, other, "INSERT INTO t VALUES (1)")
				expect(t, tx, "SELECT id FROM t", "1")
				execute(t, tx, "INSERT INTO t VALUES (2)")
				expect(t, other, "SELECT id FROM t", "1")
				return nil
			}))
		}
	})
}

func underLease(t *testing.T, pool *db.Pool, body func(*db.Tx) error) error {
	const lifetime = 1500 * time.Millisecond
	d, _ := pool.Dialect().(*dialect)
	return pool.OnConn(t.Context(), func(conn *db.Tx) error {
		return d.withLease(t.Context(), conn, lifetime, func() error { return body(conn) })
	})
}

func TestALeaseIsKeptOnlyByALiveHolder(t *testing.T) {
	onServers(t, func(t *testing.T, open func() *db.Pool) {
		first := open()
		second := open()
		execute(t, first, createLeaseTable(first.Dialect()), "INSERT INTO spillway_schema_lock VALUES (1, 'crashed', 3)",
			"CREATE TABLE t (id int)")
		waiter := make(chan error, 1)
		must(t, underLease(t, first, func(conn *db.Tx) error {
			go func() {
				waiter <- underLease(t, second, func(conn *db.Tx) error {
					_, err := conn.ExecContext(t.Context(), "UPDATE t SET id = 2")
					return err
				})
			}()
			execute(t, conn, "DO SLEEP(2.5)", "INSERT INTO t VALUES (1)") // work that outlasts the lifetime
			return nil
		}))
		must(t, <-waiter)
		expect(t, first, "SELECT id FROM t", "2")

		failure := errors.New("the work fails")
		if err := underLease(t, first, func(*db.Tx) error { return failure }); !errors.Is(err, failure) {
			t.Errorf("got %v, want the work's error", err)
		}
		expect(t, first, "SELECT holder FROM spillway_schema_lock", "")

		err := underLease(t, first, func(conn *db.Tx) error {
			execute(t, second, "UPDATE spillway_schema_lock SET holder = 'successor'")
			for range 600 {
				if _, err := conn.ExecContext(t.Context(), "DO SLEEP(0.05)"); err != nil {
					return err
				}
			}
			t.Error("a holder that had lost the lease went on")
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "taken over the lock") {
			t.Errorf("got %v, want the loss of the lease", err)
		}
		expect(t, first, "SELECT holder FROM spillway_schema_lock", "successor")
	})
}
