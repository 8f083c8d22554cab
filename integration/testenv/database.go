package testenv

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

// dropTimeout keeps a transaction that a test left open from hanging the whole run.
const dropTimeout = time.Minute

// Database is one test's own database on a MySQL or MariaDB server.
type Database struct {
	Name string
	// Address is host:port.
	Address        string
	User, Password string
	// DB uses the database, in UTC. It returns times as text.
	DB *sql.DB
}

// NewDatabase makes an empty utf8mb4 database, and drops it when the test ends.
func NewDatabase(t testing.TB, server Server) Database {
	t.Helper()
	at, err := url.Parse(server.URL)
	if err != nil || at.Scheme != "mysql" {
		t.Fatalf("the URL of %s is not like mysql://user:password@host:port", server.Name)
	}
	database := Database{Name: "test_" + strings.ToLower(rand.Text()[:16]), Address: at.Host, User: at.User.Username()}
	database.Password, _ = at.User.Password()
	if at.Port() == "" {
		database.Address = net.JoinHostPort(at.Hostname(), "3306")
	}

	admin := database.connect(t, "")
	if _, err := admin.ExecContext(t.Context(), "CREATE DATABASE "+database.Name+" CHARACTER SET utf8mb4"); err != nil {
		t.Fatalf("creating a database on %s: %v", server.Name, err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), dropTimeout)
		defer cancel()
		if _, err := admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+database.Name); err != nil {
			t.Errorf("dropping %s on %s (is a transaction still open?): %v", database.Name, server.Name, err)
		}
	})
	admin.SetMaxIdleConns(0)
	database.DB = database.connect(t, database.Name)
	return database
}

func (d Database) connect(t testing.TB, name string) *sql.DB {
	t.Helper()
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.DBName = "tcp", d.Address, d.User, d.Password, name
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		t.Fatalf("connecting to %s: %v", d.Address, err)
	}
	db := sql.OpenDB(connector)
	t.Cleanup(func() { db.Close() })
	return db
}
