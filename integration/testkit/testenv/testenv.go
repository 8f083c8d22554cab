// Package testenv gives tests the addresses of real servers, and starts those that they ask for.
//
// A server comes from the first of:
//
//  1. its SPILLWAY_TEST_* variable;
//  2. a container, if a Docker engine answers. Its port is published on the engine's host, with no
//     password. This provider is compiled, but has not been run;
//  3. integration/services/services.sh, which "make services-up" also runs.
//
// Servers are shared with other tests, so a test makes its own topics, databases and keys. With -short,
// asking for a server skips the test. Otherwise a server that cannot start fails it.
package testenv

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
)

// Server is a SQL server.
type Server struct {
	// Name is "mysql", "mariadb", "postgres" or "postgres18", and suits a subtest.
	Name string
	// URL is like mysql://root@127.0.0.1:13306.
	URL string
}

// IsPostgres tells PostgreSQL from the MySQL family.
func (s Server) IsPostgres() bool { return strings.HasPrefix(s.Name, postgresService.name) }

// SQLServers returns MySQLFamily, then PostgreSQL.
func SQLServers(t testing.TB) []Server {
	t.Helper()
	return append(MySQLFamily(t), PostgresServer(t))
}

// PostgresServer is Postgres as a Server.
func PostgresServer(t testing.TB) Server {
	t.Helper()
	return Server{Name: postgresService.name, URL: Postgres(t)}
}

// Postgres18Server returns the newest PostgreSQL, which only some tests use. If it would have to be installed and
// micromamba is missing, it skips the test, unless the variable CI is set.
func Postgres18Server(t testing.TB) Server {
	t.Helper()
	skipIfShort(t, postgres18Service)
	if _, err := postgres18Service.address(); errors.Is(err, errNotStarted) {
		t.Skip("PostgreSQL 18 needs micromamba, which is not on the PATH")
	}
	return Server{Name: postgres18Service.name, URL: postgres18Service.require(t)}
}

// Kafka returns a broker's host:port. It does not create topics on its own.
func Kafka(t testing.TB) string {
	t.Helper()
	return kafkaService.require(t)
}

// MariaDB returns a URL like mysql://root@127.0.0.1:13307.
func MariaDB(t testing.TB) string {
	t.Helper()
	return mariaDBService.require(t)
}

// Postgres returns a URL like postgres://postgres@127.0.0.1:15432.
func Postgres(t testing.TB) string {
	t.Helper()
	return postgresService.require(t)
}

// Redis returns a URL like redis://127.0.0.1:16379/0.
func Redis(t testing.TB) string {
	t.Helper()
	return redisService.require(t)
}

// MySQLFamily returns MySQL and MariaDB. If MySQL would have to be installed and micromamba is missing,
// it says so and returns MariaDB alone, unless the variable CI is set.
func MySQLFamily(t testing.TB) []Server {
	t.Helper()
	var servers []Server
	if url, available := optionalMySQL(t); available {
		servers = append(servers, Server{Name: mySQLService.name, URL: url})
	}
	return append(servers, Server{Name: mariaDBService.name, URL: MariaDB(t)})
}

func optionalMySQL(t testing.TB) (url string, available bool) {
	t.Helper()
	skipIfShort(t, mySQLService)
	if _, err := mySQLService.address(); errors.Is(err, errNotStarted) {
		t.Log("MySQL needs micromamba, which is not on the PATH: going on with MariaDB alone")
		return "", false
	}
	return mySQLService.require(t), true
}

var (
	kafkaService      = newService("kafka")
	mySQLService      = newService("mysql")
	mariaDBService    = newService("mariadb")
	postgresService   = newService("postgres")
	postgres18Service = newService("postgres18")
	redisService      = newService("redis")
)

// service is a kind of server, found or started once in a process.
type service struct {
	name    string
	address func() (string, error)
}

func newService(name string) service {
	return service{name: name, address: sync.OnceValues(func() (string, error) {
		if address := os.Getenv(variableOf(name)); address != "" {
			return address, nil
		}
		return start(name)
	})}
}

func (s service) require(t testing.TB) string {
	t.Helper()
	skipIfShort(t, s)
	address, err := s.address()
	if err != nil {
		t.Fatalf("no %s to test with (%s can name one): %v", s.name, variableOf(s.name), err)
	}
	return address
}

func skipIfShort(t testing.TB, s service) {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short: this test needs a %s server", s.name)
	}
}

func variableOf(name string) string { return "SPILLWAY_TEST_" + strings.ToUpper(name) }
