package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
)

// DDL is the statements that make a job's tables, by database.
type DDL struct {
	Databases []DatabaseDDL `json:"databases"`
	// Notes say what the script leaves out, or could not find out.
	Notes []string `json:"notes"`
}

// DatabaseDDL is the statements for one database.
type DatabaseDDL struct {
	Database   string   `json:"database"`
	Statements []string `json:"statements"`
}

// connectTimeout is how long ListDDL waits for the database, which whoever prints the tables need not reach.
const connectTimeout = 5 * time.Second

// ListDDL returns every table that a job would create. Where the bookkeeping has an older format, it returns
// the statements that migrate it instead of those that create it.
func ListDDL(ctx context.Context, j *config.Job) (*DDL, error) {
	ddl := &DDL{Databases: []DatabaseDDL{}, Notes: []string{}}
	rows, err := offlineSink(j)
	if err != nil {
		return nil, err
	}
	if !j.Bookkeeping.InMemory() {
		err = ddl.addBookkeeping(ctx, j.Bookkeeping)
	}
	statements := rows.Statements()
	if j.Creates() && err == nil {
		statements = append(statements, ddl.sampledTables(ctx, j, rows)...)
	}
	if statements != nil && err == nil {
		err = ddl.add(j.Database, func(db.Dialect) []string { return statements })
	}
	for _, table := range errorTables(j) {
		database := table.Database
		name, reachable := dlq.Reach(j.Bookkeeping, table)
		if reachable {
			database = j.Bookkeeping
		}
		if err == nil {
			err = ddl.add(database, func(d db.Dialect) []string { return d.CreateTable(dlq.ErrorTableDef(name, table.Columns)) })
		}
	}
	return ddl, err
}

func (ddl *DDL) addBookkeeping(ctx context.Context, database db.Settings) error {
	migration, err := findMigration(ctx, database)
	if err != nil {
		return err
	}
	if len(migration) == 0 {
		return ddl.add(database, store.Statements)
	}
	return ddl.add(database, func(db.Dialect) []string { return migration })
}

// findMigration returns nothing for a database that is not there, or cannot be reached.
func findMigration(ctx context.Context, database db.Settings) ([]string, error) {
	pool, err := db.Open(database, 1, false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	_, unreachable := pool.ExecContext(connecting, "SELECT 1")
	if unreachable == nil {
		return store.MigrationStatements(ctx, pool)
	}
	if !pool.Dialect().IsNoDatabase(unreachable) {
		slog.Warn(
			"the database could not be asked for its format, so the script creates the spillway_* tables and migrates none",
			"error", unreachable)
	}
	return nil, nil
}

func (ddl *DDL) add(database db.Settings, statements func(db.Dialect) []string) error {
	pool, err := db.Open(database, 1, true)
	if err != nil {
		return err
	}
	defer pool.Close()
	place := slices.IndexFunc(ddl.Databases, func(known DatabaseDDL) bool { return known.Database == database.String() })
	if place < 0 {
		place = len(ddl.Databases)
		ddl.Databases = append(ddl.Databases, DatabaseDDL{Database: database.String()})
	}
	ddl.Databases[place].Statements = append(ddl.Databases[place].Statements, statements(pool.Dialect())...)
	return nil
}

// Print writes the statements as a script, after the notes as comments.
func (ddl *DDL) Print(w io.Writer) {
	for _, note := range ddl.Notes {
		fmt.Fprintf(w, "-- Note: %s.\n", note)
	}
	for _, database := range ddl.Databases {
		fmt.Fprintf(w, "-- For %s\n\n", Printable(database.Database))
		for _, statement := range database.Statements {
			fmt.Fprintf(w, "%s;\n\n", statement)
		}
	}
}

// errorTables returns the job's error tables, each once.
func errorTables(j *config.Job) []*dlq.ErrorTable {
	var tables []*dlq.ErrorTable
	for _, handler := range j.Handlers {
		table := handler.Table
		if table != nil && !slices.ContainsFunc(tables, func(known *dlq.ErrorTable) bool {
			return known.Table == table.Table && known.Database.String() == table.Database.String()
		}) {
			tables = append(tables, table)
		}
	}
	return tables
}
