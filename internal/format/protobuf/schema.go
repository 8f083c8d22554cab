// Package protobuf reads and writes Protocol Buffers straight from and to rows.
package protobuf

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// File is a compiled .proto file. It is immutable.
type File struct {
	descriptor protoreflect.FileDescriptor
	sources    *sources
	messages   map[protoreflect.FullName]*Message
	// declared are the file's own messages, nested ones included.
	declared []*Message
}

// Message is a type of message. It is immutable.
type Message struct {
	descriptor protoreflect.MessageDescriptor
	fields     []field
	positions  map[protoreflect.FieldNumber]int
	shape      *row.Schema
	// scalar is set for a well-known type that stands for one value.
	scalar *wellKnown
}

// field holds what its descriptor would be asked for every message.
type field struct {
	descriptor protoreflect.FieldDescriptor
	name       string
	kind       protoreflect.Kind
	repeated   bool
	isMap      bool
	// rivals are the positions of the other fields of its oneof.
	rivals  []int
	message *Message
	// unset is its value in a message that does not have it.
	unset row.Value
}

// Parse compiles a file. It may import the given files, Google's and Confluent's, and none from the disk.
func Parse(text string, imports map[string]string) (*File, error) {
	texts := &sources{main: text, imports: imports, entries: map[protoreflect.FullName]bool{}}
	compiler := protocompile.Compiler{MaxParallelism: 1, Resolver: protocompile.WithStandardImports(texts)}
	compiled, err := compiler.Compile(context.Background(), mainPath)
	if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), mainPath+":", "line ", 1))
	}
	f := &File{descriptor: compiled[0], sources: texts, messages: map[protoreflect.FullName]*Message{}}
	f.declare(f.descriptor.Messages())
	if len(f.declared) == 0 {
		return nil, errors.New("it declares no message")
	}
	return f, nil
}

func (f *File) declare(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		if descriptor := messages.Get(i); !descriptor.IsMapEntry() {
			f.declared = append(f.declared, f.compile(descriptor))
			f.declare(descriptor.Messages())
		}
	}
}

func (f *File) compile(descriptor protoreflect.MessageDescriptor) *Message {
	if known := f.messages[descriptor.FullName()]; known != nil {
		return known
	}
	count := descriptor.Fields().Len()
	m := &Message{
		descriptor: descriptor,
		fields:     make([]field, count),
		positions:  map[protoreflect.FieldNumber]int{},
		scalar:     wellKnownOf(descriptor),
	}
	f.messages[descriptor.FullName()] = m
	shape := make([]row.Field, count)
	for i := range m.fields {
		d := descriptor.Fields().Get(i)
		compiled := field{
			descriptor: d,
			name:       string(d.Name()),
			kind:       d.Kind(),
			repeated:   d.Cardinality() == protoreflect.Repeated,
		}
		if d.Message() != nil {
			compiled.message = f.compile(d.Message())
			compiled.isMap = compiled.repeated && f.sources.isEntry(d.Message())
		}
		for j := 0; d.ContainingOneof() != nil && j < d.ContainingOneof().Fields().Len(); j++ {
			if rival := d.ContainingOneof().Fields().Get(j).Index(); rival != i {
				compiled.rivals = append(compiled.rivals, rival)
			}
		}
		compiled.unset = compiled.unsetValue(f.sources.isEntry(descriptor))
		m.fields[i] = compiled
		m.positions[d.Number()] = i
		shape[i] = row.Field{Name: compiled.name, Type: compiled.rowType()}
		shape[i].Type.Source = &row.SourceColumn{Name: compiled.name}
	}
	m.shape = row.NewOpenSchema(shape...)
	return m
}

// Names returns the full names of the file's messages.
func (f *File) Names() []string {
	names := make([]string, len(f.declared))
	for i, m := range f.declared {
		names[i] = string(m.descriptor.FullName())
	}
	return names
}

// Message finds a message by its full name, or else by the end of it. No name is the only top-level message.
func (f *File) Message(name string) (*Message, bool) {
	if name == "" {
		return f.declared[0], f.descriptor.Messages().Len() == 1
	}
	names := f.Names()
	for _, full := range []string{name, string(f.descriptor.Package()) + "." + name} {
		if exact := slices.Index(names, full); exact >= 0 {
			return f.declared[exact], true
		}
	}
	var found []*Message
	for i, full := range names {
		if strings.HasSuffix(full, "."+name) {
			found = append(found, f.declared[i])
		}
	}
	if len(found) != 1 {
		return nil, false
	}
	return found[0], true
}

// CutIndexes reads the path to a message's type, which follows a registry's header.
func (f *File) CutIndexes(data string) (*Message, string, *row.Rejection) {
	var message protoreflect.MessageDescriptor
	choices := f.descriptor.Messages()
	body, rejection := cutIndexes(data, func(index int64) bool {
		// A writer does not count the entries of maps, unless its text spells them out.
		for i := range choices.Len() {
			message = choices.Get(i)
			if message.IsMapEntry() {
				continue
			}
			index--
			if index < 0 {
				choices = message.Messages()
				return true
			}
		}
		return false
	})
	if rejection != nil {
		return nil, "", rejection
	}
	return f.messages[message.FullName()], body, nil
}

// SkipIndexes is CutIndexes where the type is known already.
func SkipIndexes(data string) (string, *row.Rejection) {
	return cutIndexes(data, func(int64) bool { return true })
}

// cutIndexes reads a count and as many indexes. A count of zero is short for the first message.
func cutIndexes(data string, descend func(index int64) bool) (string, *row.Rejection) {
	count, size := binary.Varint(bytesOf(data))
	sound := size > 0 && count >= 0 && count <= jsonscan.MaxDepth && (count > 0 || descend(0))
	for ; sound && count > 0; count-- {
		data = data[size:]
		var index int64
		index, size = binary.Varint(bytesOf(data))
		sound = size > 0 && index >= 0 && descend(index)
	}
	if !sound {
		return "", row.Reject(row.Malformed, "", "the message's frame does not name a message of its Protobuf schema")
	}
	return data[size:], nil
}
