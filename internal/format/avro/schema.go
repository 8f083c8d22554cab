// Package avro turns Avro messages into rows and back. goavro validates the schemas and encodes the messages.
// Reader decodes them itself, because goavro allocates on the word of a count and recurses without a bound.
package avro

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/linkedin/goavro/v2"

	"github.com/spillway/spillway/row"
)

type kind uint8

const (
	nullKind kind = iota
	booleanKind
	intKind
	longKind
	floatKind
	doubleKind
	bytesKind
	stringKind
	recordKind
	enumKind
	arrayKind
	mapKind
	fixedKind
	unionKind
)

var kindNames = [...]string{
	"null",
	"boolean",
	"int",
	"long",
	"float",
	"double",
	"bytes",
	"string",
	"record",
	"enum",
	"array",
	"map",
	"fixed",
	"union",
}

// node is what goavro does not tell about a type: its parts, their order and its meaning.
type node struct {
	kind kind
	// name is the full name of a record, an enum or a fixed.
	name     string
	fields   []field
	shape    *row.Schema
	symbols  []string
	size     int
	element  *node
	branches []*node
	// described are the fields of shape, at addresses that stay the same.
	described []row.Field
	// label is what goavro calls the type in a union.
	label string
	// entryLabel names the record that holds one entry of a map.
	entryLabel string
	meaning
	// hasLogicalType is set even for one that is unknown.
	hasLogicalType bool
	// column is the name that a field of this type has in its source, where the schema gives it.
	column string
	source row.SourceColumn
}

func (n *node) isNested() bool {
	return n.kind == recordKind || n.kind == arrayKind || n.kind == mapKind
}

type field struct {
	name string
	// label is what goavro calls the field.
	label string
	// key is the name as JSON writes it, with its colon.
	key  string
	node *node
	// fallback is the default in Avro's JSON, or nil.
	fallback json.RawMessage
}

// Schema is a parsed schema. It is immutable.
type Schema struct {
	root  *node
	codec *goavro.Codec
	// described is the type of the root.
	described row.Field
	// fingerprints is lazy, as few topics use the single-object encoding.
	fingerprints func() []uint64
}

// Parse reads a schema. The references define named types that it uses, each after those that it uses.
func Parse(text string, references ...string) (*Schema, error) {
	o := outliner{named: map[string]*node{}, labels: newTypeLabels()}
	for _, reference := range references {
		if _, err := o.outlineText(reference); err != nil {
			return nil, fmt.Errorf("in a schema that it refers to: %w", err)
		}
	}
	root, err := o.outlineText(text)
	if err != nil {
		return nil, err
	}
	codec, err := newCodec(wireForm{}.of(root))
	if err != nil {
		return nil, err
	}
	for _, record := range o.records {
		fields := make([]row.Field, len(record.fields))
		for i, f := range record.fields {
			fields[i] = f.rowField()
		}
		record.shape = row.NewOpenSchema(fields...)
		record.described = fields
	}
	described := (&field{node: root}).rowField()
	return &Schema{root: root, codec: codec, described: described, fingerprints: sync.OnceValue(root.fingerprints)}, nil
}

// IsRecord reports whether the schema's values are rows: it is a record, or a union with one.
func (s *Schema) IsRecord() bool {
	for _, branch := range s.root.branches {
		if branch.kind == recordKind {
			return true
		}
	}
	return s.root.kind == recordKind
}
