package avro

import (
	"fmt"
	"math"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/jsonscan"
	"github.com/spillway/spillway/row"
)

// keptScratch is the largest buffer that a Reader holds on to between messages.
const keptScratch = 1 << 16

var null = &node{kind: nullKind}

// Reader reads messages. One goroutine uses it at a time. Strings share memory with their message.
type Reader struct {
	// Take returns room for a row's values.
	Take func(n int) []row.Value
	// Part, if set, is given each record that is a field of the message's, in place of its JSON.
	Part func(name string, image logical.Image)

	cursor
	// json gathers all the nested values of one message, so that its length measures their expansion.
	json      []byte
	spent     int
	expansion logical.Expansion
	// problem is the first bad value inside the current field.
	problem *row.Rejection
}

// Read returns the record in a message. Any other type of value is one field with a nil Shape.
func (r *Reader) Read(s *Schema, data string) (image logical.Image, failure *row.Rejection) {
	r.cursor, r.json, r.spent, r.expansion = cursor{data: data}, r.json[:0], 0, logical.ExpansionOf(len(data))
	if root := r.branch(s.root); root.kind == recordKind {
		image = r.record(root, r.Part != nil)
	} else {
		image.Values = r.Take(1)
		r.field(&image, 0, root)
	}
	if r.at < len(data) {
		r.fail("more bytes after the last field")
	}
	failure, r.cursor = r.failure, cursor{}
	if cap(r.json) > keptScratch {
		r.json = nil
	}
	return image, failure
}

func (r *Reader) record(n *node, inParts bool) logical.Image {
	r.spend(len(n.fields))
	image := logical.Image{Shape: n.shape, Values: r.Take(len(n.fields))}
	for i := 0; i < len(n.fields) && r.failure == nil; i++ {
		if chosen := r.branch(n.fields[i].node); inParts && chosen.kind == recordKind {
			r.Part(n.fields[i].name, r.record(chosen, false))
		} else {
			r.field(&image, i, chosen)
		}
	}
	return image
}

func (r *Reader) field(image *logical.Image, position int, n *node) {
	r.problem = nil
	value := r.value(n, 0)
	image.Set(position, value, r.problem)
}

// branch unwraps a union.
func (r *Reader) branch(n *node) *node {
	if n.kind != unionKind {
		return n
	}
	if index, ok := r.index(len(n.branches)); ok {
		return n.branches[index]
	}
	return null
}

func (r *Reader) value(n *node, depth int) row.Value {
	raw := r.raw(n, depth)
	if n.logical.Convert == nil || r.failure != nil {
		return raw
	}
	return r.note(n.logical.Apply(raw))
}

func (r *Reader) note(value row.Value, problem *row.Rejection) row.Value {
	if r.problem == nil {
		r.problem = problem
	}
	return value
}

func (r *Reader) raw(n *node, depth int) row.Value {
	switch n.kind {
	case booleanKind:
		b := r.littleEndian(1)
		if b > 1 {
			r.fail("a boolean that is neither 0 nor 1")
		}
		return row.BoolValue(b == 1)
	case intKind, longKind:
		number := r.long()
		if n.kind == intKind && number != int64(int32(number)) {
			r.fail("an int of more than 32 bits")
		}
		return row.IntValue(number)
	case floatKind:
		return logical.Float32(math.Float32frombits(uint32(r.littleEndian(4))))
	case doubleKind:
		return row.FloatValue(math.Float64frombits(r.littleEndian(8)))
	case bytesKind:
		return logical.Bytes(r.take(r.long()))
	case fixedKind:
		return logical.Bytes(r.take(int64(n.size)))
	case stringKind:
		return r.note(logical.Text(r.take(r.long())))
	case enumKind:
		if index, ok := r.index(len(n.symbols)); ok {
			return row.StringValue(n.symbols[index])
		}
	case recordKind, arrayKind, mapKind:
		start := len(r.json)
		if r.appendNested(n, depth); r.failure != nil {
			break
		}
		text := string(r.json[start:])
		if depth > 0 {
			// The caller appends what a logical type makes of it.
			r.json = r.json[:start]
			r.spend(len(text))
		}
		if n.kind == arrayKind {
			return row.ArrayValue(text)
		}
		return row.ObjectValue(text)
	}
	return row.NullValue()
}

func (r *Reader) appendValue(n *node, depth int) {
	n = r.branch(n)
	if n.logical.Convert == nil && (n.kind == recordKind || n.kind == arrayKind || n.kind == mapKind) {
		r.appendNested(n, depth)
	} else {
		value := r.value(n, depth)
		r.json = value.AppendJSON(r.json)
	}
	r.spend(0)
}

// spend counts work that leaves nothing in r.json, and checks the expansion.
func (r *Reader) spend(bytes int) {
	if r.spent += bytes; r.spent+len(r.json) > int(r.expansion) {
		r.stop(r.expansion.Exceeded())
	}
}

func (r *Reader) appendNested(n *node, depth int) {
	switch {
	case depth >= logical.MaxDepth:
		r.stop(logical.TooDeep())
	case n.kind == recordKind:
		r.json = append(r.json, '{')
		for i := 0; i < len(n.fields) && r.failure == nil; i++ {
			r.json = append(appendComma(r.json, i), n.fields[i].key...)
			r.appendValue(n.fields[i].node, depth+1)
		}
		r.json = append(r.json, '}')
	case n.kind == arrayKind:
		r.json = append(r.json, '[')
		r.appendItems(n, depth)
		r.json = append(r.json, ']')
	default:
		r.json = append(r.json, '{')
		r.appendItems(n, depth)
		r.json = append(r.json, '}')
	}
}

// appendItems allocates nothing on the word of a count: items end with the message or the expansion.
func (r *Reader) appendItems(n *node, depth int) {
	items := 0
	for count := r.block(); count > 0; count = r.block() {
		for ; count > 0 && r.failure == nil; count-- {
			r.json = appendComma(r.json, items)
			if items++; n.kind == mapKind {
				if items > jsonscan.MaxMembers {
					r.stop(row.Reject(row.TooLarge, "", fmt.Sprintf("the message has a map of more than %d entries", jsonscan.MaxMembers)))
				}
				r.json = append(r.note(logical.Text(r.take(r.long()))).AppendJSON(r.json), ':')
			}
			r.appendValue(n.element, depth+1)
		}
	}
}
