package kafkaconnect

import (
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

var carrierTypes = map[*row.Field]string{int32Field: "integer", int64Field: "bigint", stringField: "text"}

// ShapeOf returns the shape of rows with some columns, of which the first are keys. It depends only on their names and
// on their Fields.
func (s *Settings) ShapeOf(columns []logical.Datum, keys int) (*row.Schema, *row.Rejection) {
	fields := make([]row.Field, len(columns))
	seen := make(map[string]bool, len(columns))
	for i := range columns {
		name := strings.Clone(columns[i].Name)
		if seen[name] {
			return nil, refuse(name, "the row has two fields named "+name)
		}
		seen[name] = true
		fields[i] = s.fieldFor(name, columns[i].Type())
		fields[i].Type.Source.InRecordKey = i < keys
	}
	return row.NewOpenSchema(fields...), nil
}

// fieldFor describes a column so that one which is made for it is like the sink's own.
func (s *Settings) fieldFor(name string, t row.Type) row.Field {
	field := row.Field{Name: name, Type: t}
	var source row.SourceColumn
	if t.Source != nil {
		source = *t.Source
	}
	source.Name = name
	field.Type.Source = &source
	switch carrier := carrierOf(t); {
	case carrier != nil && (s.Vendor == Confluent || !isDebeziums(t)):
		// The value keeps its meaning, as a column of numbers or of text gets what was sent in any case.
		field.SinkType = carrierTypes[carrier]
	case t.Kind == row.Instant && !isDebeziums(t):
		field.Type.Kind = row.Timestamp
	}
	return field
}
