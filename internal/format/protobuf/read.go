package protobuf

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// Reader reads messages. One goroutine uses it at a time. Strings share memory with their message.
//
// It does without dynamicpb, which takes hundreds of bytes for each two-byte empty message in a list.
type Reader struct {
	// Take returns room for a row's values.
	Take func(n int) []row.Value

	failure *row.Rejection
	// spent counts the JSON that is made, once at each level that holds it.
	spent     int
	expansion logical.Expansion
	// levels has room for the fields of one message at each depth.
	levels [logical.MaxDepth][]slot
}

// slot gathers a field, whose occurrences may be anywhere in its message.
type slot struct {
	seen    bool
	value   row.Value
	problem *row.Rejection
	// encoded is a nested message. Its occurrences merge as if they were one.
	encoded []byte
	// json is a list's elements, each after a comma.
	json    []byte
	entries *entries
}

// entries is a map in the order of its keys' first occurrences.
type entries struct {
	keys   []string
	values map[string]row.Value
}

// Read returns the fields of a message.
func (r *Reader) Read(m *Message, data string) (logical.Image, *row.Rejection) {
	r.failure = nil
	r.spent = 0
	r.expansion = logical.ExpansionOf(len(data))
	image := logical.Image{Shape: m.shape, Values: r.Take(len(m.fields))}
	slots := r.gather(m, bytesOf(data), 0)
	for i := range slots {
		value, rejection := r.finish(&m.fields[i], &slots[i], 0)
		image.Set(i, value, rejection)
	}
	clear(slots)
	return image, r.failure
}

func (r *Reader) stop(rejection *row.Rejection) {
	if r.failure == nil {
		r.failure = rejection
	}
}

func (r *Reader) fail(problem string) {
	r.stop(row.Reject(row.Malformed, "", "the message does not match its Protobuf schema: "+problem))
}

func (r *Reader) spend(bytes int) {
	r.spent += bytes
	if r.spent > int(r.expansion) && r.failure == nil {
		r.stop(r.expansion.Exceeded())
	}
}

// gather returns a slot for each field, which the caller clears.
func (r *Reader) gather(m *Message, data []byte, depth int) []slot {
	if cap(r.levels[depth]) < len(m.fields) {
		r.levels[depth] = make([]slot, len(m.fields))
	}
	slots := r.levels[depth][:len(m.fields)]
	for len(data) > 0 && r.failure == nil {
		number, wire, size := protowire.ConsumeTag(data)
		if size < 0 || !number.IsValid() {
			r.fail("a bad tag")
			break
		}
		data = data[size:]
		if position, known := m.positions[number]; known {
			f := &m.fields[position]
			for _, rival := range f.rivals {
				slots[rival] = slot{}
			}
			size = r.occurrence(f, &slots[position], wire, data, depth)
		} else {
			size = protowire.ConsumeFieldValue(number, wire, data)
		}
		if size < 0 {
			r.fail("a value that is cut short or badly written")
			break
		}
		data = data[size:]
	}
	return slots
}

// occurrence returns the bytes that it has read, or a negative number.
func (r *Reader) occurrence(f *field, s *slot, wire protowire.Type, data []byte, depth int) int {
	s.seen = true
	switch expected := kinds[f.kind].wire; {
	case wire == expected:
		return r.element(f, s, data, depth)
	case wire == protowire.BytesType && f.repeated && f.message == nil:
		packed, size := protowire.ConsumeBytes(data)
		for len(packed) > 0 && r.failure == nil {
			read := r.element(f, s, packed, depth)
			if read < 0 {
				return read
			}
			packed = packed[read:]
		}
		return size
	default:
		// Other readers skip it as unknown, which would store a zero in place of the value.
		r.fail("the field " + f.name + " is written as another type")
		return 0
	}
}

func (r *Reader) element(f *field, s *slot, data []byte, depth int) (size int) {
	var bits uint64
	var content []byte
	switch kinds[f.kind].wire {
	case protowire.VarintType:
		bits, size = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type:
		var low uint32
		low, size = protowire.ConsumeFixed32(data)
		bits = uint64(low)
	case protowire.Fixed64Type:
		bits, size = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		content, size = protowire.ConsumeBytes(data)
	default:
		content, size = protowire.ConsumeGroup(f.descriptor.Number(), data)
	}
	var value row.Value
	var rejection *row.Rejection
	switch {
	case size < 0:
		return size
	case f.isMap:
		r.entry(f, s, content, depth+1)
		return size
	case f.message != nil && !f.repeated:
		if s.encoded == nil {
			s.encoded = content[:len(content):len(content)]
		} else {
			s.encoded = append(s.encoded, content...)
		}
		return size
	case f.message != nil:
		value, rejection = r.nested(f.message, content, depth+1)
	case f.kind == protoreflect.StringKind:
		value, rejection = logical.Text(textOf(content))
	case f.kind == protoreflect.BytesKind:
		value = row.BytesValue(content)
	default:
		value = f.number(bits)
	}
	s.note(rejection)
	if f.repeated {
		before := len(s.json)
		s.json = value.AppendJSON(append(s.json, ','))
		r.spend(len(s.json) - before)
	} else {
		s.value = value
	}
	return size
}

func (s *slot) note(rejection *row.Rejection) {
	if s.problem == nil {
		s.problem = rejection
	}
}

func (r *Reader) entry(f *field, s *slot, data []byte, depth int) {
	var pair [2]row.Value
	s.note(r.fields(f.message, data, depth, func(i int, value row.Value) { pair[i] = value }))
	if s.entries == nil {
		s.entries = &entries{values: map[string]row.Value{}}
	}
	key := pair[0].Text()
	if _, repeated := s.entries.values[key]; !repeated {
		s.entries.keys = append(s.entries.keys, key)
	}
	s.entries.values[key] = pair[1]
	if len(s.entries.keys) > jsonscan.MaxMembers {
		r.stop(
			row.Reject(row.TooLarge, "", fmt.Sprintf("the message has a map of more than %d entries", jsonscan.MaxMembers)),
		)
	}
}

func (r *Reader) finish(f *field, s *slot, depth int) (row.Value, *row.Rejection) {
	switch {
	case r.failure != nil:
		return row.Value{}, nil //nolint:nilerr // the failure is the message's, and Read returns it
	case !s.seen && f.descriptor.Cardinality() == protoreflect.Required:
		return row.Value{}, row.Reject(row.Malformed, "", "is required and missing")
	case !s.seen, f.repeated && s.json == nil && s.entries == nil:
		return f.unset, nil
	case f.isMap:
		var json []byte
		for _, key := range s.entries.keys {
			json = s.entries.values[key].AppendJSON(append(jsonscan.AppendQuoted(append(json, ','), key), ':'))
		}
		r.spend(len(json))
		return row.ObjectValue(enclose(json, '{', '}')), s.problem
	case f.repeated:
		return row.ArrayValue(enclose(s.json, '[', ']')), s.problem
	case f.message != nil:
		return r.nested(f.message, s.encoded, depth+1)
	default:
		return s.value, s.problem
	}
}

// fields gives each field of a nested message to visit, and returns the first problem among them.
func (r *Reader) fields(
	m *Message, data []byte, depth int, visit func(position int, value row.Value),
) (first *row.Rejection) {
	if depth >= logical.MaxDepth {
		r.stop(logical.TooDeep())
		return nil
	}
	slots := r.gather(m, data, depth)
	for i := range slots {
		value, rejection := r.finish(&m.fields[i], &slots[i], depth)
		visit(i, value)
		if first == nil && rejection != nil {
			first = logical.Within("a field "+m.fields[i].name, rejection)
		}
	}
	clear(slots)
	return first
}

func (r *Reader) nested(m *Message, data []byte, depth int) (row.Value, *row.Rejection) {
	if m.scalar != nil {
		parts := r.Take(len(m.fields))
		if rejection := r.fields(m, data, depth, func(i int, value row.Value) { parts[i] = value }); rejection != nil ||
			r.failure != nil {
			return row.Value{}, rejection
		}
		return m.scalar.join(parts)
	}
	json := make([]byte, 0, 16*len(m.fields)+2)
	rejection := r.fields(m, data, depth, func(i int, value row.Value) {
		json = value.AppendJSON(append(append(append(json, `,"`...), m.fields[i].name...), `":`...))
	})
	r.spend(len(json))
	return row.ObjectValue(enclose(json, '{', '}')), rejection
}

// enclose takes over a list in which each item follows a comma.
func enclose(items []byte, opener, closer byte) string {
	if len(items) == 0 {
		items = append(items, opener)
	}
	items[0] = opener
	return textOf(append(items, closer))
}
