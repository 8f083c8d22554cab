package sqldb

import (
	"strings"

	"github.com/spillway/spillway/internal/job"
)

// TableDef describes a table that Spillway creates.
type TableDef struct {
	Name       job.TableName
	Columns    []ColumnDef
	PrimaryKey []string
	Indexes    []IndexDef
}

// ColumnDef is one column of a TableDef.
type ColumnDef struct {
	Name string
	Type PortableType
	// Size is the length of a Name or a Varchar.
	Size     int
	Nullable bool
}

// IndexDef is a secondary index, named after its table and its Suffix.
type IndexDef struct {
	Suffix  string
	Columns []string
}

// PortableType is a column type that every dialect can spell.
type PortableType uint8

// The portable types.
const (
	Int32 PortableType = iota
	Int64
	// Name is text that is compared exactly.
	Name
	Varchar
	LongText
	Blob
	Timestamp
	// DateTimeMillis holds any year, in UTC.
	DateTimeMillis
)

// ColumnNames returns the names of the table's columns in order.
func (def TableDef) ColumnNames() []string {
	names := make([]string, len(def.Columns))
	for i, column := range def.Columns {
		names[i] = column.Name
	}
	return names
}

// Clauses returns the definitions of the columns and the primary key, for a dialect's CREATE TABLE.
func (def TableDef) Clauses(d Dialect, spell func(ColumnDef) string) []string {
	clauses := make([]string, 0, len(def.Columns)+1)
	for _, column := range def.Columns {
		null := " NOT NULL"
		if column.Nullable {
			null = " NULL"
		}
		clauses = append(clauses, d.Quote(column.Name)+" "+spell(column)+null)
	}
	return append(clauses, "PRIMARY KEY ("+QuoteAll(d, def.PrimaryKey)+")")
}

// CreateStatement returns a CREATE TABLE IF NOT EXISTS with one clause a line.
func (def TableDef) CreateStatement(d Dialect, clauses []string) string {
	return "CREATE TABLE IF NOT EXISTS " + QuoteTable(d, def.Name) + " (\n  " + strings.Join(clauses, ",\n  ") + "\n)"
}

// QuoteTable returns a table's name as an identifier.
func QuoteTable(d Dialect, name job.TableName) string {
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
