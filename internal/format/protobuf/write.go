package protobuf

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// Writer writes rows as bare messages. It may be shared among goroutines.
type Writer struct {
	Message *Message
	Coercer row.Coercer
}

// Append takes the message's fields from a row by name, and leaves unset those that are missing.
// It writes zeros too, so that a row of zeros is not an empty message.
func (w Writer) Append(dst []byte, r row.Row) ([]byte, *row.Rejection) {
	var rejections *row.Rejection
	get := func(i int) (row.Value, row.Type) { return logical.Find(r, w.Message.fields[i].name, i) }
	for i := range w.Message.fields {
		if grown, rejection := w.appendField(dst, w.Message, i, get, 0); rejection != nil {
			rejections = rejections.And(rejection.About(w.Message.fields[i].name))
		} else {
			dst = grown
		}
	}
	return dst, rejections
}

// getter returns the value for a message's field, and the type that it was declared with.
type getter func(position int) (row.Value, row.Type)

func (w Writer) appendField(dst []byte, m *Message, position int, get getter, depth int) ([]byte, *row.Rejection) {
	f := &m.fields[position]
	v, from := get(position)
	isNestedNull := v.Kind() == row.Null && depth > 0 && f.holdsNull() && !f.repeated
	if v.IsMissing() && !isNestedNull {
		if f.descriptor.Cardinality() == protoreflect.Required {
			return nil, row.Reject(row.NullNotAllowed, "", "is null, and its Protobuf field is required")
		}
		return dst, nil
	}
	for _, rival := range f.rivals {
		if other, _ := get(rival); rival < position && !other.IsMissing() {
			return nil, row.Reject(row.BadValue, "", "is set together with "+m.fields[rival].name+", of the same oneof")
		}
	}
	if !f.repeated {
		return w.appendOne(dst, f, v, from, depth)
	}
	collection := row.Type{Kind: row.Array}
	if f.isMap {
		collection.Kind = row.Object
	}
	v, rejection := w.Coercer.To(v, collection)
	if rejection != nil {
		return nil, rejection
	}
	for _, element := range logical.Elements(v) {
		if element.IsMissing() && !f.holdsNull() {
			return nil, row.Reject(row.NullNotAllowed, "", "has a null element, which Protobuf cannot hold")
		}
		dst, rejection = w.appendOne(dst, f, element, row.Type{}, depth)
		if rejection != nil {
			return nil, logical.Within("an element", rejection)
		}
	}
	for key, value := range logical.Members(v) {
		if value.IsMissing() && f.message.fields[1].message == nil {
			return nil, row.Reject(row.NullNotAllowed, "", "has a null value, which Protobuf cannot hold")
		}
		dst, rejection = w.appendMessage(dst, f, positional(row.StringValue(key), value), depth)
		if rejection != nil {
			return nil, logical.Within("an entry", rejection)
		}
	}
	return dst, nil
}

func positional(values ...row.Value) getter {
	return func(i int) (row.Value, row.Type) { return values[i], row.Type{} }
}

func (w Writer) appendOne(dst []byte, f *field, v row.Value, from row.Type, depth int) ([]byte, *row.Rejection) {
	target := kinds[f.kind].row
	if f.message != nil && f.message.scalar != nil {
		target = f.message.scalar.row
	}
	v, rejection := logical.Convert(v, from, target, w.Coercer)
	switch {
	case rejection != nil:
		return nil, rejection
	case f.message != nil && f.message.scalar != nil:
		parts, rejection := f.message.scalar.split(v)
		if rejection != nil {
			return nil, rejection
		}
		return w.appendMessage(dst, f, positional(parts...), depth)
	case f.message != nil:
		return w.appendMessage(dst, f,
			func(i int) (row.Value, row.Type) { return logical.Member(v, f.message.fields[i].name), row.Type{} }, depth)
	}
	wire := kinds[f.kind].wire
	dst = protowire.AppendTag(dst, f.descriptor.Number(), wire)
	if wire == protowire.BytesType {
		return protowire.AppendString(dst, v.Text()), nil
	}
	bits, rejection := f.bits(v)
	switch wire {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(bits)), rejection
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, bits), rejection
	default:
		return protowire.AppendVarint(dst, bits), rejection
	}
}

func (w Writer) appendMessage(dst []byte, f *field, get getter, depth int) ([]byte, *row.Rejection) {
	if depth+1 >= logical.MaxDepth {
		return nil, row.Reject(row.TooLarge, "", "is nested too deeply")
	}
	dst = protowire.AppendTag(dst, f.descriptor.Number(), kinds[f.kind].wire)
	start := len(dst)
	for i := range f.message.fields {
		var rejection *row.Rejection
		dst, rejection = w.appendField(dst, f.message, i, get, depth+1)
		if rejection != nil {
			return nil, logical.Within("a field "+f.message.fields[i].name, rejection)
		}
	}
	if f.kind == protoreflect.GroupKind {
		return protowire.AppendTag(dst, f.descriptor.Number(), protowire.EndGroupType), nil
	}
	var buf [10]byte
	return slices.Insert(dst, start, protowire.AppendVarint(buf[:0], uint64(len(dst)-start))...), nil
}

// bits is the reverse of number, for a value of the field's row type.
func (f *field) bits(v row.Value) (uint64, *row.Rejection) {
	switch f.kind {
	case protoreflect.EnumKind:
		if known := f.descriptor.Enum().Values().ByName(protoreflect.Name(v.Text())); known != nil {
			return uint64(known.Number()), nil
		}
		if number, err := strconv.ParseInt(v.Text(), 10, 32); err == nil {
			return uint64(number), nil
		}
		return 0, row.Reject(row.BadValue, "", "is not a value of its Protobuf enum")
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return protowire.EncodeZigZag(v.Int()), nil
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		if v.Int() < 0 || v.Int() > math.MaxUint32 {
			return 0, row.Reject(row.OutOfRange, "", "is not between 0 and 4294967295")
		}
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if whole, rejection := (row.Coercer{}).To(v, int64Type); rejection == nil && whole.Int() >= 0 {
			return uint64(whole.Int()), nil
		}
		digits, fraction, _ := strings.Cut(v.Text(), ".")
		if number, err := strconv.ParseUint(digits, 10, 64); err == nil && strings.Trim(fraction, "0") == "" {
			return number, nil
		}
		return 0, row.Reject(row.OutOfRange, "", "is not a whole number between 0 and 18446744073709551615")
	case protoreflect.FloatKind:
		return uint64(math.Float32bits(float32(v.Float()))), nil
	case protoreflect.DoubleKind:
		return math.Float64bits(v.Float()), nil
	}
	return uint64(v.Int()), nil
}
