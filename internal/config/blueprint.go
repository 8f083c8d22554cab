package config

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

func (s *Jdbc) mayCreate() bool { return s.SchemaMode == CreateIfMissing || s.SchemaMode == Recreate }

// Creates reports whether the sink makes any of its tables when they are missing.
func (s *Sink) Creates() bool {
	isDeclared := func(flow chain.Flow) bool { return !flow.Shape.Open() }
	return s.Jdbc != nil && s.Jdbc.mayCreate() && (s.columns != nil || slices.ContainsFunc(s.flows, isDeclared))
}

// HasOpenShape reports whether any of the sink's rows have fields that only their messages tell.
func (s *Sink) HasOpenShape() bool {
	return slices.ContainsFunc(s.flows, func(flow chain.Flow) bool { return flow.Shape.Open() })
}

// readColumns reads what a table is created with when no declared schema says so.
func (l *loader) readColumns(sink *Sink, block *hocon.Node) {
	node := sink.Jdbc.route.Columns
	switch {
	case node == nil:
	case sink.Jdbc.route.query != "":
		l.fail(node.Errorf("cannot apply, because a query creates no table").Suggest("remove it"))
	case !sink.HasOpenShape():
		l.fail(node.Errorf("cannot apply, because the table is created from the declared schema").Suggest("remove it, or use schema = auto"))
	default:
		sink.columns = row.NewSchema(l.fields(node)...)
		l.requireFields(at(block, "primary_keys"), sink.columns, sink.Jdbc.route.keys...)
		l.requireFields(at(block, "version_field"), sink.columns, sink.Jdbc.VersionField)
	}
}

// Blueprint returns the table that the sink creates for a target, or nil if it creates none.
func (s *Sink) Blueprint(source *Source, target Target) *db.Blueprint {
	jdbc := s.Jdbc
	declared := source.Feeds[target.Feed].declared
	shapes := target.Shapes
	if slices.ContainsFunc(shapes, (*row.Schema).Open) {
		if s.columns == nil {
			return nil
		}
		shapes = []*row.Schema{s.columns}
	}
	if !jdbc.mayCreate() {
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
			column := declared.columns[shape.Field(i).Name]
			column.Field = shape.Field(i)
			switch jdbc.route.Case {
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
	if jdbc.noIndexes {
		return b
	}
	b.PrimaryKey = b.Keys
	for _, index := range append([]db.DeclaredIndex{{Unique: true, Columns: declared.primaryKey}}, declared.indexes...) {
		index.Columns = spell(index.Columns)
		if index.Columns != nil && !slices.Equal(index.Columns, b.PrimaryKey) {
			b.Indexes = append(b.Indexes, index)
		}
	}
	return b
}
