package conformance

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/db/postgres"
	"github.com/spillway/spillway/internal/db/sqlite"
	"github.com/spillway/spillway/internal/secret"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSQLite(t *testing.T) {
	t.Parallel()
	conform(t, func(t *testing.T) db.Settings {
		return db.Settings{Driver: sqlite.Driver{}, Name: filepath.Join(t.TempDir(), "test.db")}
	})
}

func TestMySQLFamily(t *testing.T) {
	t.Parallel()
	for _, server := range testenv.MySQLFamily(t) {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			empty := onServer(server, mysql.Driver{})
			conform(t, empty)
			conformInSchema(t, empty, empty(t).Name)
		})
	}
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	conformOnPostgres(t, testenv.PostgresServer(t))
}

func TestPostgres18(t *testing.T) {
	t.Parallel()
	conformOnPostgres(t, testenv.Postgres18Server(t))
}

func conformOnPostgres(t *testing.T, server testenv.Server) {
	empty := onServer(server, postgres.Driver{})
	conform(t, empty)
	conformInSchema(t, empty, "Own-Schema")
}

// conform runs the suite. Each call of empty must give an empty database, which goes when the test ends.
func conform(t *testing.T, empty func(*testing.T) db.Settings) {
	t.Run("dialect", func(t *testing.T) { testDialect(t, empty(t)) })
	t.Run("store", func(t *testing.T) { testStore(t, empty(t)) })
	t.Run("sink", func(t *testing.T) { testWrites(t, empty) })
}

// conformInSchema leaves the connection's own schema empty, so a statement that leaves out the other's name fails.
func conformInSchema(t *testing.T, empty func(*testing.T) db.Settings, schema string) {
	t.Run("store in a schema", func(t *testing.T) {
		settings := empty(t)
		settings.OwnSchema = schema
		testStore(t, settings)
	})
}

func onServer(server testenv.Server, driver db.Driver) func(*testing.T) db.Settings {
	return func(t *testing.T) db.Settings {
		d := testenv.NewDatabase(t, server)
		return db.Settings{
			Driver: driver, Address: d.Address, Name: d.Name, User: d.User, Password: secret.Text(d.Password),
		}
	}
}
