package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/spillway/spillway/row"
)

type object = map[string]any

var validName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// Derive returns the schema that SeaTunnel writes a declared shape with: all is nullable but a nested row.
// It adds time and timestamp_tz, which SeaTunnel lacks.
func Derive(shape *row.Schema) (string, error) {
	if shape == nil || shape.Open() {
		return "", errors.New("the fields are not declared")
	}
	fields := make([]row.Field, shape.Len())
	for i := range fields {
		fields[i] = shape.Field(i)
	}
	record, err := deriver{}.record("SeaTunnelRecord", fields)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(record)
	return string(text), err
}

// deriver holds the names that records have taken.
type deriver map[string]bool

func (d deriver) record(name string, fields []row.Field) (object, error) {
	for d[name] {
		name += "_"
	}
	d[name] = true
	derived := make([]object, len(fields))
	for i, f := range fields {
		if !validName.MatchString(f.Name) {
			return nil, fmt.Errorf("the field %q has a name that Avro does not allow", f.Name)
		}
		fieldType, err := d.nullable(f.Name, f.Type)
		if err != nil {
			return nil, err
		}
		derived[i] = object{"name": f.Name, "type": fieldType}
	}
	return object{"type": "record", "name": name, "fields": derived}, nil
}

func (d deriver) nullable(name string, t row.Type) (any, error) {
	switch {
	case t.Kind == row.Null:
		return "null", nil
	case len(t.Fields) > 0:
		return d.record(name, t.Fields)
	case t.Element != nil:
		element, err := d.nullable(name, *t.Element)
		if t.Kind == row.Array {
			return []any{"null", object{"type": "array", "items": element}}, err
		}
		return []any{"null", object{"type": "map", "values": element}}, err
	}
	if scalar := scalarType(t); scalar != nil {
		return []any{"null", scalar}, nil
	}
	return nil, fmt.Errorf("the field %s has no definite type", name)
}

func scalarType(t row.Type) any {
	switch {
	case t.Kind == row.Int && t.Bits > 0 && t.Bits <= 32:
		return "int"
	case t.Kind == row.Float && t.Bits == 32:
		return "float"
	case t.Kind == row.Decimal && t.Precision > 0:
		return object{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	}
	return map[row.Kind]any{
		row.Bool: "boolean", row.Int: "long", row.Float: "double", row.String: "string", row.Bytes: "bytes",
		row.Date:      object{"type": "int", "logicalType": "date"},
		row.Time:      object{"type": "long", "logicalType": "time-micros"},
		row.Timestamp: object{"type": "long", "logicalType": "local-timestamp-millis"},
		row.Instant:   object{"type": "long", "logicalType": "timestamp-micros"},
	}[t.Kind]
}
