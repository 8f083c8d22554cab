package sqlsink

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"

	"github.com/spillway/spillway/internal/db"
)

func (s *Settings) MayCreate() bool {
	return s.SchemaMode == CreateIfMissing || s.SchemaMode == Recreate
}

// Creates reports whether the sink makes any of its tables when they are missing.
func (s *Settings) Creates() bool {
	isDeclared := func(flow chain.Flow) bool { return !flow.Shape.Open() }
	return s.MayCreate() && (s.Columns != nil || slices.ContainsFunc(s.Route.Flows, isDeclared))
}

// HasOpenShape reports whether any of the sink's rows have fields that only their messages tell.
func (s *Settings) HasOpenShape() bool {
	return slices.ContainsFunc(s.Route.Flows, func(flow chain.Flow) bool { return flow.Shape.Open() })
}

// Blueprint returns the table that the sink creates for a target, or nil if it creates none.
func (s *Settings) Blueprint(source *pipeline.SourceSettings, target Target) *db.Blueprint {
	declared := source.Feeds[target.Feed].Declaration
	shapes := target.Shapes
	if slices.ContainsFunc(shapes, (*row.Schema).Open) {
		if s.Columns == nil {
			return nil
		}
		shapes = []*row.Schema{s.Columns}
	}
	if !s.MayCreate() {
		return nil
	}
	b := &db.Blueprint{}
	// spell returns the columns of some fields, or none if a transform has taken any of them away.
	spell := func(fields []string) (columns []string) {
		for _, field := range fields {
			found := slices.IndexFunc(b.Columns, func(c db.DeclaredColumn) bool { return strings.EqualFold(c.Name, field) })
			if found < 0 {
				return nil
			}
			columns = append(columns, b.Columns[found].Name)
		}
		return columns
	}
	for _, shape := range shapes {
		for i := range shape.Len() {
			column := declared.Columns[shape.Field(i).Name]
			column.Field = shape.Field(i)
			switch s.Route.Case {
			case "UPPERCASE":
				column.Name = strings.ToUpper(column.Name)
			case "LOWERCASE":
				column.Name = strings.ToLower(column.Name)
			}
			if spell([]string{column.Name}) == nil && !source.Ignores(column.Name) {
				b.Columns = append(b.Columns, column)
			}
		}
	}
	b.Keys = spell(target.Keys)
	if s.NoIndexes {
		return b
	}
	b.PrimaryKey = b.Keys
	for _, index := range append([]db.DeclaredIndex{{Unique: true, Columns: declared.PrimaryKey}}, declared.Indexes...) {
		index.Columns = spell(index.Columns)
		if index.Columns != nil && !slices.Equal(index.Columns, b.PrimaryKey) {
			b.Indexes = append(b.Indexes, index)
		}
	}
	return b
}
