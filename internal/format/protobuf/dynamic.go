package protobuf

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spillway/spillway/row"
)

// dynamicValue is google.protobuf.Value, which is any JSON value. Its fields are a oneof of these, in order.
var dynamicValue = &wellKnown{
	row: row.Type{Wire: row.Wire{JSONValue: true}},
	kinds: []protoreflect.Kind{
		protoreflect.EnumKind, protoreflect.DoubleKind, protoreflect.StringKind, protoreflect.BoolKind,
		protoreflect.MessageKind, protoreflect.MessageKind,
	},
	join:  joinDynamic,
	split: splitDynamic,
}

const (
	nullField = iota
	numberField
	stringField
	boolField
	structField
	listField
)

// dynamicTypes stand for JSON. A Struct is its one map, and a ListValue its one list.
var dynamicTypes = map[protoreflect.FullName]*wellKnown{
	"google.protobuf.Value":     dynamicValue,
	"google.protobuf.Struct":    wrapperOf(row.Type{Kind: row.Object}, protoreflect.MessageKind),
	"google.protobuf.ListValue": wrapperOf(row.Type{Kind: row.Array}, protoreflect.MessageKind),
}

func joinDynamic(fields []row.Value) (row.Value, *row.Rejection) {
	for _, v := range fields[numberField:] {
		if !v.IsMissing() {
			return v, nil
		}
	}
	return row.NullValue(), nil
}

func splitDynamic(v row.Value) ([]row.Value, *row.Rejection) {
	fields := make([]row.Value, listField+1)
	switch v.Kind() {
	case row.Absent, row.Null:
		fields[nullField] = row.IntValue(0)
	case row.Int, row.Decimal, row.Float:
		fields[numberField] = v
	case row.Bool:
		fields[boolField] = v
	case row.Object:
		fields[structField] = v
	case row.Array:
		fields[listField] = v
	default:
		fields[stringField] = v
	}
	return fields, nil
}

// holdsNull reports whether a field's type has a null of its own.
func (f *field) holdsNull() bool { return f.message != nil && f.message.scalar == dynamicValue }
