package avro

import (
	"cmp"
	"fmt"
	"math"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// keptScratch is the largest buffer that a Reader holds on to between messages.
const keptScratch = 1 << 16

// Reader reads messages, each in one pass. One goroutine uses it at a time.
//
// A message can be at fault in three ways, and the first of these that applies is the one reported: it cannot be
// followed to its end (cursor.failure); a boolean or an enum is out of range (invalid); or its nested values are too
// large as JSON (oversize). After either of the last two the Reader walks on, building nothing, to rule out the first.
type Reader struct {
	// Take returns room for a row's values.
	Take func(n int) []row.Value
	// Part, if set, is given each record that is a field of the message's, in place of its JSON. The message may
	// still be rejected afterwards.
	Part func(name string, image logical.Image)
	// Placeholder, if set, is the text that Debezium sends for a field's value that it does not have.
	Placeholder string

	cursor
	invalid, oversize *row.Rejection
	// json gathers all the nested values of one message, so that its length measures their expansion.
	json      []byte
	spent     int
	expansion logical.Expansion
	// problem is the first bad value inside the current field. It rejects only that field.
	problem *row.Rejection
}

// Read returns the record in a message. Any other type of value is one field with a nil Shape. Strings share the
// message's memory.
func (r *Reader) Read(s *Schema, data string) (image logical.Image, rejection *row.Rejection) {
	r.begin(data)
	root := r.branch(s.root)
	r.charge(valueBytes)
	// A record that becomes a row is no level of nesting, so the row's own fields are at depth 0.
	switch {
	case root.kind != recordKind:
		image.Values = r.Take(1)
		r.field(&image, 0, root, 0)
	case r.Part != nil:
		image = r.record(root, -2, true)
	default:
		image = r.record(root, -1, false)
	}
	if rejection = r.finish(); rejection != nil {
		return logical.Image{}, rejection
	}
	return image, nil
}

func (r *Reader) begin(data string) {
	r.cursor = newCursor(data)
	r.invalid = nil
	r.oversize = nil
	r.json = r.json[:0]
	r.spent = 0
	r.expansion = logical.ExpansionOf(len(data))
}

// finish returns what is wrong with the message as a whole.
func (r *Reader) finish() *row.Rejection {
	if r.at < len(r.message) {
		r.fail("more bytes after the last field")
	}
	r.message = "" // so that an idle Reader does not keep its last batch alive
	if cap(r.json) > keptScratch {
		r.json = nil
	}
	return cmp.Or(r.failure, r.invalid, r.oversize)
}

// rejected reports whether the message is known to be at fault, so that nothing more need be built of it.
func (r *Reader) rejected() bool { return r.failure != nil || r.invalid != nil || r.oversize != nil }

// record reads a record that becomes a row.
func (r *Reader) record(n *node, depth int, inParts bool) logical.Image {
	r.charge(wrapperBytes + valueBytes*len(n.fields))
	r.spend(len(n.fields))
	image := logical.Image{Shape: n.shape, Values: r.Take(len(n.fields))}
	for i := 0; i < len(n.fields) && r.failure == nil; i++ {
		chosen := r.enter(n.fields[i].node, depth+1)
		if !inParts || chosen.kind != recordKind {
			r.field(&image, i, chosen, depth+1)
			continue
		}
		part := r.record(chosen, depth+1, false)
		if !r.rejected() {
			r.Part(n.fields[i].name, part)
		}
	}
	return image
}

func (r *Reader) field(image *logical.Image, position int, n *node, depth int) {
	if r.Placeholder != "" && r.skipPlaceholder(n, r.Placeholder) {
		image.Values[position] = row.UnavailableValue()
		return
	}
	r.problem = nil
	value := r.value(n, depth, false)
	image.Set(position, value, r.problem)
}

// value reads a value that has been entered, and applies its logical type.
func (r *Reader) value(n *node, depth int, insideJSON bool) row.Value {
	var raw row.Value
	if n.isNested() {
		raw = r.nested(n, depth, insideJSON)
	} else {
		raw = r.scalar(n)
	}
	if n.logical.Convert == nil || r.rejected() {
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

func (r *Reader) scalar(n *node) row.Value {
	switch n.kind {
	case booleanKind:
		return row.BoolValue(r.index(int64(r.littleEndian(1)), 2, "a boolean") == 1)
	case intKind:
		return row.IntValue(r.int())
	case longKind:
		return row.IntValue(r.long())
	case floatKind:
		return logical.Float32(math.Float32frombits(uint32(r.littleEndian(4))))
	case doubleKind:
		return row.FloatValue(math.Float64frombits(r.littleEndian(8)))
	case bytesKind:
		return logical.Bytes(r.bytes(r.long()))
	case fixedKind:
		return logical.Bytes(r.bytes(int64(n.size)))
	case stringKind:
		return r.note(logical.Text(r.bytes(r.long())))
	case enumKind:
		if index := r.index(r.long(), len(n.symbols), "an enum"); index >= 0 {
			return row.StringValue(n.symbols[index])
		}
	}
	return row.NullValue()
}

// index returns a number that must be one of a count of choices, or else -1. The number is the message's data, so
// only the rejection's Cause quotes it.
func (r *Reader) index(number int64, choices int, of string) int {
	if number >= 0 && number < int64(choices) {
		return int(number)
	}
	if r.invalid == nil {
		cause := fmt.Errorf("%s is encoded as %d, and must be from 0 to %d", of, number, choices-1)
		r.invalid = &row.Rejection{Code: row.Malformed, Message: mismatch, Cause: cause}
	}
	return -1
}

// nested reads a record, an array or a map as a value that holds its JSON.
func (r *Reader) nested(n *node, depth int, insideJSON bool) row.Value {
	start := len(r.json)
	r.appendNested(n, depth)
	if r.rejected() {
		return row.NullValue()
	}
	text := string(r.json[start:])
	if insideJSON {
		// The caller appends what the logical type makes of the value, in place of this text.
		r.json = r.json[:start]
		r.spend(len(text))
	}
	if n.kind == arrayKind {
		return row.ArrayValue(text)
	}
	return row.ObjectValue(text)
}

// spend counts work that leaves nothing in r.json, and checks the expansion.
func (r *Reader) spend(bytes int) {
	r.spent += bytes
	if r.spent+len(r.json) > int(r.expansion) && !r.rejected() {
		r.oversize = r.expansion.Exceeded()
	}
}

func (r *Reader) appendText(text string) {
	if !r.rejected() {
		r.json = append(r.json, text...)
	}
}

func (r *Reader) appendJSON(value row.Value) {
	if !r.rejected() {
		r.json = value.AppendJSON(r.json)
	}
}

// appendValue reads a member of a nested value.
func (r *Reader) appendValue(n *node, depth int) {
	n = r.enter(n, depth)
	if n.logical.Convert == nil && n.isNested() {
		r.appendNested(n, depth)
	} else {
		r.appendJSON(r.value(n, depth, true))
	}
	r.spend(0)
}

func (r *Reader) appendNested(n *node, depth int) {
	switch n.kind {
	case recordKind:
		r.charge(wrapperBytes + valueBytes*len(n.fields))
		r.appendText("{")
		r.appendFields(n, depth)
		r.appendText("}")
	case mapKind:
		r.charge(wrapperBytes)
		r.appendText("{")
		r.appendItems(n, depth)
		r.appendText("}")
	default:
		r.appendText("[")
		r.appendItems(n, depth)
		r.appendText("]")
	}
}

func (r *Reader) appendFields(n *node, depth int) {
	for i := 0; i < len(n.fields) && r.failure == nil; i++ {
		if i > 0 {
			r.appendText(",")
		}
		r.appendText(n.fields[i].key)
		r.appendValue(n.fields[i].node, depth+1)
	}
}

// appendItems reads the blocks of an array or a map.
func (r *Reader) appendItems(n *node, depth int) {
	items := 0
	for count := r.block(); count > 0; count = r.block() {
		if !r.affords(count) && !r.rejected() {
			// The message is lost either way. Walking on only tells whether it is too large or cut short.
			r.oversize = r.overAllowance()
		}
		for ; count > 0 && r.failure == nil; count-- {
			if items > 0 {
				r.appendText(",")
			}
			items++
			if n.kind == mapKind {
				r.appendKey(items)
			}
			r.appendValue(n.element, depth+1)
		}
	}
}

// appendKey reads the key of a map's entry, which counts from 1.
func (r *Reader) appendKey(entry int) {
	if entry > jsonscan.MaxMembers {
		r.stop(row.Reject(row.TooLarge, "",
			fmt.Sprintf("the message has a map of more than %d entries", jsonscan.MaxMembers)))
	}
	r.charge(wrapperBytes + valueBytes)
	r.appendJSON(r.note(logical.Text(r.bytes(r.long()))))
	r.appendText(":")
}
