package avro

import (
	"unsafe"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// keptScratch is the largest buffer that a Reader holds on to between messages.
const keptScratch = 1 << 16

var null = &node{kind: nullKind}

// Reader reads messages. One goroutine uses it at a time.
type Reader struct {
	// Take returns room for a row's values.
	Take func(n int) []row.Value
	// Part, if set, is given each record that is a field of the message's, in place of its JSON.
	Part func(name string, image logical.Image)
	// Placeholder, if set, is the text that Debezium sends for a field's value that it does not have.
	Placeholder string

	failure *row.Rejection
	// json gathers all the nested values of one message, so that its length measures their expansion.
	json      []byte
	spent     int
	expansion logical.Expansion
	// problem is the first bad value inside the current field.
	problem *row.Rejection
}

// Read returns the record in a message. Any other type of value is one field with a nil Shape.
func (r *Reader) Read(s *Schema, data string) (image logical.Image, rejection *row.Rejection) {
	native, rejection := s.decode(data, r.Part != nil)
	if rejection != nil {
		return image, rejection
	}
	r.failure = nil
	r.json = r.json[:0]
	r.spent = 0
	r.expansion = logical.ExpansionOf(len(data))
	if root, native := unwrap(s.root, native); root.kind == recordKind {
		image = r.record(root, native, r.Part != nil)
	} else {
		image.Values = r.Take(1)
		r.field(&image, 0, root, native)
	}
	if cap(r.json) > keptScratch {
		r.json = nil
	}
	return image, r.failure
}

func (s *Schema) decode(data string, inParts bool) (any, *row.Rejection) {
	message := unsafe.Slice(unsafe.StringData(data), len(data)) // goavro only reads it
	if rejection := screen(s.root, message, inParts); rejection != nil {
		return nil, rejection
	}
	native, _, err := s.codec.NativeFromBinary(message)
	if err != nil {
		return nil, &row.Rejection{Code: row.Malformed, Message: mismatch, Cause: err}
	}
	return native, nil
}

// unwrap returns the branch that a union's value is of.
func unwrap(n *node, native any) (*node, any) {
	if n.kind != unionKind {
		return n, native
	}
	wrapper, _ := native.(object)
	for label, value := range wrapper {
		return n.branchOf[label], value
	}
	return null, nil
}

func (r *Reader) record(n *node, native any, inParts bool) logical.Image {
	r.spend(len(n.fields))
	members, _ := native.(object)
	image := logical.Image{Shape: n.shape, Values: r.Take(len(n.fields))}
	for i := 0; i < len(n.fields) && r.failure == nil; i++ {
		f := &n.fields[i]
		if chosen, member := unwrap(f.node, members[f.label]); inParts && chosen.kind == recordKind {
			r.Part(f.name, r.record(chosen, member, false))
		} else {
			r.field(&image, i, chosen, member)
		}
	}
	return image
}

func (r *Reader) field(image *logical.Image, position int, n *node, native any) {
	if r.Placeholder != "" && isPlaceholder(native, r.Placeholder) {
		image.Values[position] = row.UnavailableValue()
		return
	}
	r.problem = nil
	value := r.value(n, native, false)
	image.Set(position, value, r.problem)
}

func (r *Reader) value(n *node, native any, nested bool) row.Value {
	raw := r.raw(n, native, nested)
	if n.logical.Convert == nil || r.failure != nil {
		return raw
	}
	return r.note(n.logical.Apply(raw))
}

func (r *Reader) note(value row.Value, rejection *row.Rejection) row.Value {
	if r.problem == nil {
		r.problem = rejection
	}
	return value
}

func (r *Reader) raw(n *node, native any, nested bool) row.Value {
	switch v := native.(type) {
	case nil:
		return row.NullValue()
	case bool:
		return row.BoolValue(v)
	case int32:
		return row.IntValue(int64(v))
	case int64:
		return row.IntValue(v)
	case float32:
		return logical.Float32(v)
	case float64:
		return row.FloatValue(v)
	case []byte:
		return row.BytesValue(v)
	case string:
		if n.kind == enumKind {
			return row.StringValue(n.symbolOf[v])
		}
		return r.note(logical.Text(v))
	}
	start := len(r.json)
	r.appendNested(n, native)
	if r.failure != nil {
		return row.NullValue()
	}
	text := string(r.json[start:])
	if nested {
		// The caller appends what a logical type makes of it.
		r.json = r.json[:start]
		r.spend(len(text))
	}
	if n.kind == arrayKind {
		return row.ArrayValue(text)
	}
	return row.ObjectValue(text)
}

func (r *Reader) appendValue(n *node, native any) {
	n, native = unwrap(n, native)
	if n.logical.Convert == nil && n.isNested() {
		r.appendNested(n, native)
	} else {
		value := r.value(n, native, true)
		r.json = value.AppendJSON(r.json)
	}
	r.spend(0)
}

// spend counts work that leaves nothing in r.json, and checks the expansion.
func (r *Reader) spend(bytes int) {
	r.spent += bytes
	if r.failure == nil && r.spent+len(r.json) > int(r.expansion) {
		r.failure = r.expansion.Exceeded()
	}
}

func (r *Reader) appendNested(n *node, native any) {
	members, _ := native.(object)
	switch n.kind {
	case recordKind:
		r.json = append(r.json, '{')
		for i := 0; i < len(n.fields) && r.failure == nil; i++ {
			r.json = append(appendComma(r.json, i), n.fields[i].key...)
			r.appendValue(n.fields[i].node, members[n.fields[i].label])
		}
		r.json = append(r.json, '}')
	case arrayKind:
		items, _ := native.([]any)
		r.json = append(r.json, '[')
		for i := 0; i < len(items) && r.failure == nil; i++ {
			r.json = appendComma(r.json, i)
			r.appendValue(n.element, items[i])
		}
		r.json = append(r.json, ']')
	default:
		entries, _ := members[entriesLabel].([]any)
		r.json = append(r.json, '{')
		for i := 0; i < len(entries) && r.failure == nil; i++ {
			entry, _ := entries[i].(object)
			key, _ := entry[keyLabel].(string)
			r.json = append(r.note(logical.Text(key)).AppendJSON(appendComma(r.json, i)), ':')
			r.appendValue(n.element, entry[valueLabel])
		}
		r.json = append(r.json, '}')
	}
}

func appendComma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ',')
}
