package sqlsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"

	"github.com/spillway/spillway/internal/db"
)

// MayCreate reports whether the schema save mode allows making a table.
func (s *Settings) MayCreate() bool {
	return s.SchemaMode == CreateIfMissing || s.SchemaMode == Recreate
}

// Creates reports whether the sink makes any of its tables when they are missing.
func (s *Settings) Creates(source *pipeline.SourceSettings) bool {
	isDescribed := func(flow chain.Flow) bool { return !flow.Shape.Open() || s.goesByMessages(&source.Feeds[flow.Feed]) }
	return s.MayCreate() && (s.Columns != nil || slices.ContainsFunc(s.Route.Flows, isDescribed))
}

// goesByMessages reports whether a feed's tables are described by its messages, and not by the job file.
func (s *Settings) goesByMessages(feed *pipeline.Feed) bool {
	return s.QueryAt == "" && s.Columns == nil && feed.Format.Schema == nil && feed.Format.DescribesTables()
}

func (t *target) isDescribedByMessages() bool {
	isDiverted := slices.ContainsFunc(t.Flows, chain.Flow.IsDiverted)
	return t.owner.goesByMessages(&t.sink.options.Source.Feeds[t.Feed]) && !isDiverted
}

// isMadeFromRows reports whether a missing table is made when its first rows come.
func (t *target) isMadeFromRows() bool {
	return t.isDescribedByMessages() && t.owner.MayCreate() && !t.sink.options.AllOrNothing
}

// definition returns the table to make if it is missing, or nil.
func (t *target) definition() *db.TableDef {
	if t.isMadeFromRows() && t.owner.SchemaMode != Recreate {
		return t.draft
	}
	return t.owner.TableDef(t.sink.options.Source, t.Target)
}

// HasOpenShape reports whether any of the sink's rows have fields that only their messages tell.
func (s *Settings) HasOpenShape() bool {
	return slices.ContainsFunc(s.Route.Flows, func(flow chain.Flow) bool { return flow.Shape.Open() })
}

// TableDef returns the table that the sink creates for a target, or nil if it creates none.
func (s *Settings) TableDef(source *pipeline.SourceSettings, target Target) *db.TableDef {
	shapes := target.Shapes
	if slices.ContainsFunc(shapes, (*row.Schema).Open) {
		if s.Columns == nil {
			return nil
		}
		shapes = target.Hidden.Shapes([]*row.Schema{s.Columns})
	}
	if !s.MayCreate() {
		return nil
	}
	declared := source.Feeds[target.Feed].Declaration
	def := &db.TableDef{Name: target.Table}
	for _, shape := range shapes {
		for i := range shape.Len() {
			field := shape.Field(i)
			column := s.columnFor(field, declared.Columns[field.Name])
			if columnNames(def, column.Name) == nil && !source.Ignores(column.Name) {
				def.Columns = append(def.Columns, column)
			}
		}
	}
	matched := columnNames(def, target.Keys...)
	if !s.NoIndexes {
		def.PrimaryKey = matched
		addIndexes(def, append([]db.IndexDef{{Unique: true, Columns: declared.PrimaryKey}}, declared.Indexes...))
	}
	for i := range def.Columns {
		column := &def.Columns[i]
		isInIndex := func(index db.IndexDef) bool { return slices.Contains(index.Columns, column.Name) }
		isInPrimaryKey := slices.Contains(def.PrimaryKey, column.Name)
		column.Nullable = column.Nullable && !isInPrimaryKey
		column.Hints.Indexed = isInPrimaryKey || slices.ContainsFunc(def.Indexes, isInIndex)
		column.Hints.Matched = slices.Contains(matched, column.Name)
	}
	adaptToMode(def, target.WriteMode)
	return def
}

func (s *Settings) columnFor(field row.Field, options pipeline.ColumnOptions) db.Column {
	column := db.ColumnFor(field, options.Length, options.Scale)
	column.Nullable = !options.NotNull
	column.Hints.Comment = options.Comment
	column.Name = s.Route.inCase(column.Name)
	return column
}

// addIndexes leaves out an index that repeats the primary key, or that has lost one of its fields.
func addIndexes(def *db.TableDef, declared []db.IndexDef) {
	for _, index := range declared {
		index.Columns = columnNames(def, index.Columns...)
		if index.Columns != nil && !slices.Equal(index.Columns, def.PrimaryKey) {
			index.Suffix = fmt.Sprint("key", len(def.Indexes)+1)
			def.Indexes = append(def.Indexes, index)
		}
	}
}

// columnNames returns the names of the columns for some fields, or nil if a transform has taken any of them away.
func columnNames(def *db.TableDef, fields ...string) (names []string) {
	for _, field := range fields {
		found := slices.IndexFunc(def.Columns, func(c db.Column) bool { return strings.EqualFold(c.Name, field) })
		if found < 0 {
			return nil
		}
		names = append(names, def.Columns[found].Name)
	}
	return names
}
