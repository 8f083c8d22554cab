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
	_ "github.com/jackc/pgx/v5/stdlib" // the driver
)

// dropTimeout keeps a transaction that a test left open from hanging the whole run.
const dropTimeout = time.Minute

// Database is one test's own database on a SQL server.
type Database struct {
	Name string
	// Address is host:port.
	Address        string
	User, Password string
	// DB uses the database, in UTC.
	DB *sql.DB
}

// NewDatabase makes an empty UTF-8 database, and drops it when the test ends.
func NewDatabase(t testing.TB, server Server) Database {
	t.Helper()
	at, err := url.Parse(server.URL)
	if err != nil || at.Host == "" {
		t.Fatalf("the URL of %s is not like scheme://user:password@host:port", server.Name)
	}
	database := Database{Name: "test_" + strings.ToLower(rand.Text()[:16]), Address: at.Host, User: at.User.Username()}
	database.Password, _ = at.User.Password()
	port := "3306"
	anyDatabase := ""
	create := " CHARACTER SET utf8mb4"
	drop := ""
	if server.IsPostgres() {
		port = "5432"
		anyDatabase = "postgres"
		create = ""
		drop = " WITH (FORCE)"
	}
	if at.Port() == "" {
		database.Address = net.JoinHostPort(at.Hostname(), port)
	}

	admin := database.connect(t, server, anyDatabase)
	if _, err := admin.ExecContext(t.Context(), "CREATE DATABASE "+database.Name+create); err != nil {
		t.Fatalf("creating a database on %s: %v", server.Name, err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), dropTimeout)
		defer cancel()
		if _, err := admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+database.Name+drop); err != nil {
			t.Errorf("dropping %s on %s (is a transaction still open?): %v", database.Name, server.Name, err)
		}
	})
	admin.SetMaxIdleConns(0)
	database.DB = database.connect(t, server, database.Name)
	return database
}

func (d Database) connect(t testing.TB, server Server, name string) *sql.DB {
	t.Helper()
	config := mysql.NewConfig()
	config.Net = "tcp"
	config.Addr = d.Address
	config.User = d.User
	config.Passwd = d.Password
	config.DBName = name
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	driver := "mysql"
	source := config.FormatDSN()
	if server.IsPostgres() {
		at := url.URL{Scheme: "postgres", User: url.UserPassword(d.User, d.Password), Host: d.Address, Path: name}
		driver = "pgx"
		source = at.String() + "?TimeZone=UTC&default_query_exec_mode=exec"
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatalf("connecting to %s: %v", d.Address, err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}
