package job

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/chain"
	"github.com/spillway/spillway/row"
)

// Blueprint describes a table that a sink creates.
type Blueprint struct {
	Columns    []Column
	PrimaryKey []string
	Indexes    []Index
}

// Column is a field with what its declaration adds for a table. A zero Length is no limit.
type Column struct {
	row.Field
	Length  int
	Scale   *int
	NotNull bool
	Comment string
	// Default is only for Assert to compare: as in SeaTunnel, neither a row nor a table gets it.
	Default string
}

// Index is a secondary index.
type Index struct {
	Unique  bool
	Columns []string
}

func (s *Jdbc) mayCreate() bool { return s.SchemaMode == CreateIfMissing || s.SchemaMode == Recreate }

// Creates reports whether the sink makes any of its tables when they are missing.
func (s *Sink) Creates() bool {
	return s.Jdbc != nil && s.Jdbc.mayCreate() && slices.ContainsFunc(s.flows, func(flow chain.Flow) bool { return !flow.Shape.Open() })
}

// Blueprint returns the table that the sink creates for a target, or nil if it creates none.
func (s *Sink) Blueprint(source *Source, target Target) *Blueprint {
	jdbc, declared := s.Jdbc, source.Feeds[target.Feed].declared
	if !jdbc.mayCreate() || slices.ContainsFunc(target.Shapes, (*row.Schema).Open) {
		return nil
	}
	b := &Blueprint{}
	// spell returns the columns of some fields, or none if a transform has taken any of them away.
	spell := func(fields []string) (columns []string) {
		for _, field := range fields {
			found := slices.IndexFunc(b.Columns, func(c Column) bool { return strings.EqualFold(c.Name, field) })
			if found < 0 {
				return nil
			}
			columns = append(columns, b.Columns[found].Name)
		}
		return columns
	}
	for _, shape := range target.Shapes {
		for i := range shape.Len() {
			column := declared.columns[shape.Field(i).Name]
			switch column.Field = shape.Field(i); jdbc.route.Case {
			case "UPPERCASE":
				column.Name = strings.ToUpper(column.Name)
			case "LOWERCASE":
				column.Name = strings.ToLower(column.Name)
			}
			if spell([]string{column.Name}) == nil {
				b.Columns = append(b.Columns, column)
			}
		}
	}
	if jdbc.noIndexes {
		return b
	}
	b.PrimaryKey = spell(target.Keys)
	for _, index := range append([]Index{{Unique: true, Columns: declared.primaryKey}}, declared.indexes...) {
		if index.Columns = spell(index.Columns); index.Columns != nil && !slices.Equal(index.Columns, b.PrimaryKey) {
			b.Indexes = append(b.Indexes, index)
		}
	}
	return b
}
