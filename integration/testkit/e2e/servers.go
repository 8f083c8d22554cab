package e2e

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/testenv"
)

// Embedded is for behaviour that no server has a part in, and so runs under -short too.
func Embedded(t *testing.T) Options {
	return Options{Kafka: FakeKafka(t), SQL: SQLite, NoRedis: true}
}

// On runs a test on each of some servers.
func On(t *testing.T, servers []testenv.Server, test func(*testing.T, Options)) {
	t.Helper()
	for _, server := range servers {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			test(t, Options{SQL: server})
		})
	}
}

// OnServers runs a test on MySQL, MariaDB and PostgreSQL.
func OnServers(t *testing.T, test func(*testing.T, Options)) {
	t.Helper()
	On(t, testenv.SQLServers(t), test)
}

// OnSQLite runs a test with nothing installed.
func OnSQLite(t *testing.T, test func(*testing.T, Options)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, Embedded(t))
	})
}

// Everywhere runs a test on every kind of database.
func Everywhere(t *testing.T, test func(*testing.T, Options)) {
	t.Helper()
	OnSQLite(t, test)
	t.Run("servers", func(t *testing.T) {
		t.Parallel()
		OnServers(t, test)
	})
}
