package e2e

import (
	"hash/crc32"
	"os"
	"testing"

	"github.com/spillway/spillway/integration/testkit/testenv"
)

// Embedded is for behaviour that no server has a part in.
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

// OnEveryServer runs a test on MySQL, MariaDB and PostgreSQL. It is for behaviour that differs between them.
func OnEveryServer(t *testing.T, test func(*testing.T, Options)) {
	t.Helper()
	On(t, testenv.SQLServers(t), test)
}

// OnServers runs a test on one of those servers, which the test's name picks. With WholeMatrix it runs on all.
func OnServers(t *testing.T, test func(*testing.T, Options)) {
	t.Helper()
	servers := testenv.SQLServers(t)
	if !WholeMatrix() {
		picked := int(crc32.ChecksumIEEE([]byte(t.Name()))) % len(servers)
		servers = servers[picked : picked+1]
	}
	On(t, servers, test)
}

// WholeMatrix reports whether every test is to run on every server, as in make test-all.
func WholeMatrix() bool { return os.Getenv("SPILLWAY_TEST_ALL") != "" }

// OnSQLite runs a test with nothing installed.
func OnSQLite(t *testing.T, test func(*testing.T, Options)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, Embedded(t))
	})
}

// Anywhere is OnSQLite and OnServers together.
func Anywhere(t *testing.T, test func(*testing.T, Options)) {
	t.Helper()
	OnSQLite(t, test)
	t.Run("servers", func(t *testing.T) {
		t.Parallel()
		OnServers(t, test)
	})
}

// Everywhere is OnSQLite and OnEveryServer together.
func Everywhere(t *testing.T, test func(*testing.T, Options)) {
	t.Helper()
	OnSQLite(t, test)
	t.Run("servers", func(t *testing.T) {
		t.Parallel()
		OnEveryServer(t, test)
	})
}
