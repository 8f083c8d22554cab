package db

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spillway/spillway/row"
)

// TableDef describes a table that Spillway creates.
type TableDef struct {
	Name       row.TableName
	Columns    []Column
	PrimaryKey []string
	Indexes    []IndexDef
}

// IndexDef is a secondary index, named after its table and its Suffix.
type IndexDef struct {
	Suffix  string
	Unique  bool
	Columns []string
}

func (index IndexDef) nameOn(table row.TableName) string {
	return CutBytes(table.Name, 62-len(index.Suffix)) + "_" + index.Suffix
}

func (index IndexDef) createStatement(d Dialect, table row.TableName) string {
	return fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (%s)",
		d.Quote(index.nameOn(table)), QuoteTable(d, table), QuoteAll(d, index.Columns))
}

// ColumnNames returns the names of the table's columns in order.
func (def TableDef) ColumnNames() []string {
	names := make([]string, len(def.Columns))
	for i, column := range def.Columns {
		names[i] = column.Name
	}
	return names
}

// Clauses returns the definitions of the columns and the keys, for a dialect's CREATE TABLE. Unless it is
// nil, suffix adds to each column.
func (def TableDef) Clauses(d Dialect, suffix func(Column) string) []string {
	clauses := make([]string, 0, len(def.Columns)+1)
	for _, column := range def.Columns {
		clause := d.Quote(column.Name) + " " + cmp.Or(column.Type, d.SpellType(column)) + " NULL"
		if !column.Nullable {
			clause = strings.TrimSuffix(clause, "NULL") + "NOT NULL"
		}
		clause += d.DefaultClause(column)
		if suffix != nil {
			clause += suffix(column)
		}
		clauses = append(clauses, clause)
	}
	if len(def.PrimaryKey) > 0 {
		clauses = append(clauses, "PRIMARY KEY ("+QuoteAll(d, def.PrimaryKey)+")")
	}
	for _, index := range def.Indexes {
		if index.Unique {
			clauses = append(clauses, "UNIQUE ("+QuoteAll(d, index.Columns)+")")
		}
	}
	return clauses
}

// IndexStatements returns what makes the indexes that are not unique, where CREATE TABLE cannot.
func (def TableDef) IndexStatements(d Dialect) (statements []string) {
	for _, index := range def.Indexes {
		if !index.Unique {
			statements = append(statements, index.createStatement(d, def.Name))
		}
	}
	return statements
}

// CreateStatement returns a CREATE TABLE IF NOT EXISTS with one clause a line.
func (def TableDef) CreateStatement(d Dialect, clauses []string) string {
	return "CREATE TABLE IF NOT EXISTS " + QuoteTable(d, def.Name) + " (\n  " + strings.Join(clauses, ",\n  ") + "\n)"
}

// QuoteTable returns a table's name as an identifier.
func QuoteTable(d Dialect, name row.TableName) string {
	if name.Schema == "" {
		return d.Quote(name.Name)
	}
	return d.Quote(name.Schema) + "." + d.Quote(name.Name)
}

// QuoteAll returns names as a list of identifiers.
func QuoteAll(d Dialect, names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = d.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// CreateMissing makes those of some tables that do not exist. For the others it needs no privilege.
func CreateMissing(ctx context.Context, q Querier, defs ...TableDef) error {
	var requests []Request
	for _, def := range defs {
		_, err := q.Dialect().Describe(ctx, q, def.Name)
		if err == nil {
			continue
		}
		if !IsNoTable(err) {
			return err
		}
		explain := func(err error) error {
			return fmt.Errorf("create the table %s (`spillway ddl` prints it for an administrator): %w", def.Name, err)
		}
		for _, statement := range q.Dialect().CreateTable(def) {
			requests = append(requests, Request{SQL: statement, Explain: explain})
		}
	}
	return q.Send(ctx, requests...)
}
