package format

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

type tableShape struct {
	table string
	shape *row.Schema
}

// debeziumShape is a schema's shape with what Debezium means by it.
type debeziumShape struct {
	shape *row.Schema
	// wallClocks are the positions of Connect's Timestamp, in which Debezium puts a time with no zone.
	wallClocks []int
}

// explain adds Debezium's conventions to an image that has a schema. One with no schema stays as it is.
func (d *debeziumValues) explain(image logical.Image, table string) logical.Image {
	if d.named == nil {
		table = "" // all tables are read alike
	}
	explained, known := d.shapes.get(tableShape{table, image.Shape})
	if !known {
		explained = d.explainShape(image.Shape, table)
		d.shapes.put(tableShape{strings.Clone(table), image.Shape}, explained, len(table)+2*shapeBytes(image.Shape))
	}
	image.Shape = explained.shape
	for _, position := range explained.wallClocks {
		image.Values[position] = asWallClock(image.Values[position])
	}
	return image
}

func (d *debeziumValues) explainShape(shape *row.Schema, table string) debeziumShape {
	var explained debeziumShape
	fields := make([]row.Field, shape.Len())
	for i := range fields {
		fields[i] = shape.Field(i)
		t := &fields[i].Type
		part := t
		if t.Kind == row.Array && t.Element != nil {
			t.Element = new(*t.Element)
			part = t.Element
		}
		if part.Kind == row.Instant && part.Wire.Unit != 0 {
			part.Kind = row.Timestamp
			explained.wallClocks = append(explained.wallClocks, i)
		}
		switch part.Kind {
		case row.String:
			if !part.Wire.Document {
				t.Reader = textReader{d.config.Binary.of(table, fields[i].Name).value}
			}
		case row.Decimal, row.Time, row.Timestamp, row.Instant:
			t.Reader = logical.Exact{}
		default:
		}
	}
	explained.shape = shape
	if slices.ContainsFunc(fields, func(f row.Field) bool { return f.Type.Kind != row.Absent && f.Type.Reader != nil }) {
		explained.shape = row.NewOpenSchema(fields...)
	}
	return explained
}

func asWallClock(v row.Value) row.Value {
	switch v.Kind() {
	case row.Instant:
		return row.TimestampValue(v.Time())
	case row.Array: // its only texts are moments in UTC
		return row.ArrayValue(strings.ReplaceAll(v.Text(), `Z"`, `"`))
	default:
		return v
	}
}
