package db

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// TableDef describes a table that Spillway creates.
type TableDef struct {
	Name       row.TableName
	Columns    []ColumnDef
	PrimaryKey []string
	Indexes    []IndexDef
}

// ColumnDef is one column of a TableDef.
type ColumnDef struct {
	Name string
	Type PortableType
	// Size is the length of a Name or a Varchar, or of a Declared type that has one.
	Size     int
	Nullable bool

	// The rest are for a Declared type. Scale is nil unless the digits of a time's fraction are declared.
	Declared row.Type
	Scale    *int
	// SinkType, unless empty, is the type as the job file spells it.
	SinkType string
	Comment  string
	Indexed  bool
	// Matched is a column that rows are matched on, with or without an index.
	Matched bool
	// Opaque is a Name that is only ever compared, which MySQL does much faster as bytes.
	Opaque bool
}

// Fraction returns how many digits of a second a time keeps.
func (c ColumnDef) Fraction() int {
	const most = 6
	if c.Scale == nil {
		return most
	}
	return min(*c.Scale, most)
}

// Define describes a table that a sink creates.
func Define(name row.TableName, b *Blueprint) TableDef {
	def := TableDef{Name: name, PrimaryKey: b.PrimaryKey}
	indexed := slices.Clone(b.PrimaryKey)
	for i, index := range b.Indexes {
		def.Indexes = append(def.Indexes, IndexDef{Suffix: fmt.Sprint("key", i+1), Columns: index.Columns, Unique: index.Unique})
		indexed = append(indexed, index.Columns...)
	}
	for _, c := range b.Columns {
		def.Columns = append(def.Columns, ColumnDef{
			Name: c.Name, Type: Declared, Declared: c.Type, Size: c.Length, Scale: c.Scale, Comment: c.Comment, SinkType: c.SinkType,
			Nullable: !c.NotNull && !slices.Contains(b.PrimaryKey, c.Name), Indexed: slices.Contains(indexed, c.Name),
			Matched: slices.Contains(b.Keys, c.Name),
		})
	}
	return def
}

// IndexDef is a secondary index, named after its table and its Suffix.
type IndexDef struct {
	Suffix  string
	Unique  bool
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
	// Declared is the type of a field.
	Declared
)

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
func (def TableDef) Clauses(d Dialect, suffix func(ColumnDef) string) []string {
	clauses := make([]string, 0, len(def.Columns)+1)
	for _, column := range def.Columns {
		clause := d.Quote(column.Name) + " " + cmp.Or(column.SinkType, d.SpellType(column)) + " NULL"
		if !column.Nullable {
			clause = strings.TrimSuffix(clause, "NULL") + "NOT NULL"
		}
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
			statements = append(statements, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (%s)",
				d.Quote(CutBytes(def.Name.Name, 62-len(index.Suffix))+"_"+index.Suffix), QuoteTable(d, def.Name), QuoteAll(d, index.Columns)))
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

// CreateMissing makes a table unless it exists, in which case it needs no privilege to.
func CreateMissing(ctx context.Context, q Querier, def TableDef) error {
	if _, err := q.Dialect().Describe(ctx, q, def.Name); !IsNoTable(err) {
		return err
	}
	for _, statement := range q.Dialect().CreateTable(def) {
		if _, err := q.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("create the table %s (`spillway ddl` prints it for an administrator): %w", def.Name, err)
		}
	}
	return nil
}
