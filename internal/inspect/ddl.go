package inspect

import (
	"fmt"
	"io"
	"slices"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/dlq"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sqldb"
)

// DDL is the statements that make a job's tables, by database.
type DDL struct {
	Databases []DatabaseDDL `json:"databases"`
}

// DatabaseDDL is the statements for one database.
type DatabaseDDL struct {
	Database   string   `json:"database"`
	Statements []string `json:"statements"`
}

// ListDDL returns every table that a job would create. It connects to nothing.
func ListDDL(j *job.Job) (*DDL, error) {
	ddl := &DDL{Databases: []DatabaseDDL{}}
	rows, err := offlineSink(j)
	if err != nil {
		return nil, err
	}
	if !j.Bookkeeping.InMemory() {
		err = ddl.add(j.Bookkeeping, books.Statements)
	}
	if statements := rows.Statements(); statements != nil && err == nil {
		err = ddl.add(j.Database, func(sqldb.Dialect) []string { return statements })
	}
	for _, table := range errorTables(j) {
		database := table.Database
		name, reachable := dlq.Reach(j.Bookkeeping, table)
		if reachable {
			database = j.Bookkeeping
		}
		if err == nil {
			err = ddl.add(database, func(d sqldb.Dialect) []string { return d.CreateTable(dlq.ErrorTableDef(name, table.Columns)) })
		}
	}
	return ddl, err
}

// SinkDDL returns the part of ListDDL that makes the tables for the job's rows.
func SinkDDL(j *job.Job) ([]string, error) {
	rows, err := offlineSink(j)
	if err != nil {
		return nil, err
	}
	return rows.Statements(), nil
}

func (ddl *DDL) add(database job.Database, statements func(sqldb.Dialect) []string) error {
	db, err := sink.Connect(database, 1, true)
	if err != nil {
		return err
	}
	defer db.Close()
	place := slices.IndexFunc(ddl.Databases, func(known DatabaseDDL) bool { return known.Database == database.String() })
	if place < 0 {
		place, ddl.Databases = len(ddl.Databases), append(ddl.Databases, DatabaseDDL{Database: database.String()})
	}
	ddl.Databases[place].Statements = append(ddl.Databases[place].Statements, statements(db.Dialect())...)
	return nil
}

// Print writes the statements as a script.
func (ddl *DDL) Print(w io.Writer) {
	for _, database := range ddl.Databases {
		fmt.Fprintf(w, "-- For %s\n\n", Printable(database.Database))
		for _, statement := range database.Statements {
			fmt.Fprintf(w, "%s;\n\n", statement)
		}
	}
}

// errorTables returns the job's error tables, each once.
func errorTables(j *job.Job) []*job.ErrorTable {
	var tables []*job.ErrorTable
	for _, handler := range j.Handlers {
		table := handler.Table
		if table != nil && !slices.ContainsFunc(tables, func(known *job.ErrorTable) bool {
			return known.Table == table.Table && known.Database.String() == table.Database.String()
		}) {
			tables = append(tables, table)
		}
	}
	return tables
}
