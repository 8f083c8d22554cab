package protobuf

import (
	"math"
	"strconv"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

var (
	int32Type  = row.Type{Kind: row.Int, Bits: 32}
	int64Type  = row.Type{Kind: row.Int, Bits: 64}
	uint64Type = row.Type{Kind: row.Decimal, Precision: 20}
)

var kinds = [...]struct {
	wire protowire.Type
	row  row.Type
}{
	protoreflect.BoolKind:     {protowire.VarintType, row.Type{Kind: row.Bool}},
	protoreflect.EnumKind:     {protowire.VarintType, row.Type{Kind: row.String}},
	protoreflect.Int32Kind:    {protowire.VarintType, int32Type},
	protoreflect.Sint32Kind:   {protowire.VarintType, int32Type},
	protoreflect.Uint32Kind:   {protowire.VarintType, int64Type},
	protoreflect.Int64Kind:    {protowire.VarintType, int64Type},
	protoreflect.Sint64Kind:   {protowire.VarintType, int64Type},
	protoreflect.Uint64Kind:   {protowire.VarintType, uint64Type},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, int32Type},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, int64Type},
	protoreflect.FloatKind:    {protowire.Fixed32Type, row.Type{Kind: row.Float, Bits: 32}},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, int64Type},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, uint64Type},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, row.Type{Kind: row.Float, Bits: 64}},
	protoreflect.StringKind:   {protowire.BytesType, row.Type{Kind: row.String}},
	protoreflect.BytesKind:    {protowire.BytesType, row.Type{Kind: row.Bytes}},
	protoreflect.MessageKind:  {protowire.BytesType, row.Type{Kind: row.Object}},
	protoreflect.GroupKind:    {protowire.StartGroupType, row.Type{Kind: row.Object}},
}

func (f *field) rowType() row.Type {
	element := kinds[f.kind].row
	if f.message != nil && f.message.scalar != nil {
		element = f.message.scalar.row
	}
	if enum := f.descriptor.Enum(); enum != nil {
		element.Wire.Numbers = map[string]int64{}
		for i := range enum.Values().Len() {
			element.Wire.Numbers[string(enum.Values().Get(i).Name())] = int64(enum.Values().Get(i).Number())
		}
	}
	if f.repeated && !f.isMap {
		return row.Type{Kind: row.Array, Element: &element}
	}
	return element
}

// unsetValue is null for a field that can tell being unset from being zero, unless it names a default.
func (f *field) unsetValue(inEntry bool) row.Value {
	d := f.descriptor
	switch {
	case f.isMap:
		return row.ObjectValue("{}")
	case f.repeated:
		return row.ArrayValue("[]")
	case f.message != nil, d.HasPresence() && !d.HasDefault() && !inEntry:
		return row.NullValue()
	}
	switch fallback := d.Default().Interface().(type) {
	case bool:
		return row.BoolValue(fallback)
	case protoreflect.EnumNumber:
		return f.symbol(fallback)
	case int32, int64:
		return row.IntValue(d.Default().Int())
	case uint32:
		return row.IntValue(int64(fallback))
	case uint64:
		return row.DecimalValue(strconv.FormatUint(fallback, 10))
	case float32:
		return logical.Float32(fallback)
	case float64:
		return row.FloatValue(fallback)
	case []byte:
		return row.BytesValue(fallback)
	default:
		return row.StringValue(d.Default().String())
	}
}

// symbol is the digits of a number that the schema has no name for.
func (f *field) symbol(number protoreflect.EnumNumber) row.Value {
	if known := f.descriptor.Enum().Values().ByNumber(number); known != nil {
		return row.StringValue(string(known.Name()))
	}
	return row.StringValue(strconv.Itoa(int(number)))
}

// number reads the bits of a varint or of a fixed field.
func (f *field) number(bits uint64) row.Value {
	switch f.kind {
	case protoreflect.BoolKind:
		return row.BoolValue(bits != 0)
	case protoreflect.EnumKind:
		return f.symbol(protoreflect.EnumNumber(bits))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return row.IntValue(int64(int32(bits)))
	case protoreflect.Sint32Kind:
		return row.IntValue(protowire.DecodeZigZag(bits & math.MaxUint32))
	case protoreflect.Sint64Kind:
		return row.IntValue(protowire.DecodeZigZag(bits))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return row.IntValue(int64(uint32(bits)))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return row.DecimalValue(strconv.FormatUint(bits, 10))
	case protoreflect.FloatKind:
		return logical.Float32(math.Float32frombits(uint32(bits)))
	case protoreflect.DoubleKind:
		return row.FloatValue(math.Float64frombits(bits))
	default:
		return row.IntValue(int64(bits))
	}
}

// bytesOf and textOf change the view of memory that nothing writes to.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func textOf(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }
