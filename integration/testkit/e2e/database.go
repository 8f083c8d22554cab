package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the driver

	"github.com/spillway/spillway/integration/testkit/testenv"
)

// SQLite stands for a file in the test's own folder, in place of a server.
var SQLite = testenv.Server{Name: "sqlite"}

// Database is a test's own database. Changing Address, User or Password changes how a job connects,
// and leaves the test's connection as it is.
type Database struct {
	testenv.Database
	Server testenv.Server
	// File is set for SQLite.
	File string

	t testing.TB
}

// NewDatabase makes an empty database that lasts as long as the test.
func NewDatabase(t testing.TB, server testenv.Server) *Database {
	t.Helper()
	if server != SQLite {
		return &Database{Database: testenv.NewDatabase(t, server), Server: server, t: t}
	}
	return OpenSQLite(t, filepath.Join(t.TempDir(), "test.db"))
}

// OpenSQLite opens a file, or makes it.
func OpenSQLite(t testing.TB, file string) *Database {
	t.Helper()
	db, err := sql.Open("sqlite", "file:"+file+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)")
	must(t, "opening "+file, err)
	t.Cleanup(func() { db.Close() })
	must(t, "opening "+file, db.PingContext(t.Context()))
	return &Database{Database: testenv.Database{DB: db}, Server: SQLite, File: file, t: t}
}

// URL returns the JDBC URL, without credentials.
func (d *Database) URL() string {
	if d.File != "" {
		return "jdbc:sqlite:" + d.File
	}
	if d.Server.IsPostgres() {
		return "jdbc:postgresql://" + d.Address + "/" + d.Name
	}
	return "jdbc:mysql://" + d.Address + "/" + d.Name
}

// Connection returns the keys with which a job reaches the database; parameters is like "?useSSL=false".
func (d *Database) Connection(parameters string) string {
	if d.File != "" {
		return fmt.Sprintf("url = %q", d.URL())
	}
	return fmt.Sprintf("url = %q, user = %q, password = %q", d.URL()+parameters, d.User, d.Password)
}

// Exec runs statements.
func (d *Database) Exec(statements ...string) {
	d.t.Helper()
	for _, statement := range statements {
		_, err := d.DB.ExecContext(d.t.Context(), statement)
		must(d.t, statement, err)
	}
}

// Rows returns a query's rows as text, like "1|NULL|tea".
func (d *Database) Rows(query string, args ...any) []string {
	d.t.Helper()
	rows, err := d.DB.QueryContext(d.t.Context(), query, args...)
	must(d.t, query, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(d.t, query, err)
	types, err := rows.ColumnTypes()
	must(d.t, query, err)
	values := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	cells := make([]string, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		must(d.t, query, rows.Scan(targets...))
		for i, value := range values {
			cells[i] = value.String
			if !value.Valid {
				cells[i] = "NULL"
			} else if types[i].DatabaseTypeName() == "BOOL" { // as the other servers show it
				cells[i] = map[string]string{"true": "1", "false": "0"}[value.String]
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	must(d.t, query, rows.Err())
	return lines
}

// Tables returns the names of the tables, in order.
func (d *Database) Tables() []string {
	d.t.Helper()
	if d.File != "" {
		return d.Rows("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1")
	}
	if d.Server.IsPostgres() {
		return d.Rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1")
	}
	return d.Rows("SHOW TABLES")
}

// Count returns the number of rows in a table, which is 0 until the table exists.
func (d *Database) Count(table string) int {
	d.t.Helper()
	for _, name := range d.Tables() {
		if name == table {
			count, err := strconv.Atoi(d.Rows("SELECT COUNT(*) FROM " + table)[0])
			must(d.t, "counting "+table, err)
			return count
		}
	}
	return 0
}
