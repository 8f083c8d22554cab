// Package avro reads and writes Avro's binary encoding straight from and to rows.
//
// goavro builds a map for every record and union, which costs several times what a JSON row does, and
// it bounds neither recursion nor what a length may allocate. The tests use it as a second opinion.
package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/jsonscan"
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

var kindNames = [...]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "record", "enum", "array", "map", "fixed", "union"}

// node is one type of a schema.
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
	meaning
	// hasLogicalType is set even for one that is unknown.
	hasLogicalType bool
}

type field struct {
	name string
	// key is the name as JSON writes it, with its colon.
	key  string
	node *node
	// fallback is the default in Avro's JSON, or nil.
	fallback json.RawMessage
}

// Schema is a parsed schema. It is immutable.
type Schema struct {
	root *node
	// singleObject has the headers that start a message in the single-object encoding.
	singleObject [2]string
}

// Parse reads a schema. The references define named types that it uses, each after those that it uses.
func Parse(text string, references ...string) (*Schema, error) {
	p := parser{named: map[string]*node{}}
	for _, reference := range references {
		if _, err := p.parseText(reference); err != nil {
			return nil, fmt.Errorf("in a schema that it refers to: %w", err)
		}
	}
	root, err := p.parseText(text)
	if err != nil {
		return nil, err
	}
	for _, record := range p.records {
		fields := make([]row.Field, len(record.fields))
		for i, f := range record.fields {
			fields[i] = row.Field{Name: f.name, Type: f.node.rowType()}
		}
		record.shape = row.NewOpenSchema(fields...)
	}
	return &Schema{root: root, singleObject: [2]string{singleObjectHeader(root, false), singleObjectHeader(root, true)}}, nil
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

type parser struct {
	named   map[string]*node
	records []*node
}

// definition is a type that is written as an object.
type definition struct {
	Type      json.RawMessage
	Name      string
	Namespace *string
	Fields    []struct {
		Name          string
		Type, Default json.RawMessage
	}
	Symbols       []string
	Items, Values json.RawMessage
	Size          *int
	annotations
}

func (p *parser) parseText(text string) (*node, error) {
	if _, err := row.ParseJSON(text); err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	return p.parse(json.RawMessage(strings.TrimSpace(text)), "", 0)
}

func (p *parser) parse(text json.RawMessage, namespace string, depth int) (*node, error) {
	var name string
	var branches []json.RawMessage
	var object definition
	switch {
	case depth > logical.MaxDepth:
		return nil, fmt.Errorf("it has more than %d levels of nesting", logical.MaxDepth)
	case len(text) == 0:
		return nil, errors.New("a type is missing")
	case text[0] == '"' && json.Unmarshal(text, &name) == nil:
		return p.lookUp(name, namespace)
	case text[0] == '[' && json.Unmarshal(text, &branches) == nil:
		return p.parseUnion(branches, namespace, depth)
	case text[0] == '{' && json.Unmarshal(text, &object) == nil:
		return p.parseObject(&object, namespace, depth)
	default:
		return nil, errors.New("a type is not a name, a union or a well-formed definition")
	}
}

func (p *parser) lookUp(name, namespace string) (*node, error) {
	for primitive := nullKind; primitive <= stringKind; primitive++ {
		if name == kindNames[primitive] {
			return &node{kind: primitive}, nil
		}
	}
	for _, candidate := range []string{fullName(name, namespace), name} {
		if found := p.named[candidate]; found != nil {
			return found, nil
		}
	}
	return nil, fmt.Errorf("there is no type %.80q", name)
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (p *parser) parseUnion(branches []json.RawMessage, namespace string, depth int) (*node, error) {
	union := &node{kind: unionKind}
	for _, text := range branches {
		branch, err := p.parse(text, namespace, depth+1)
		if err != nil {
			return nil, err
		}
		if branch.kind == unionKind {
			return nil, errors.New("a union holds a union")
		}
		union.branches = append(union.branches, branch)
	}
	return union, nil
}

func (p *parser) parseObject(d *definition, namespace string, depth int) (n *node, err error) {
	switch string(d.Type) {
	case `"record"`, `"error"`:
		n = &node{kind: recordKind}
		if err = p.define(n, d, namespace); err == nil {
			err = p.parseFields(n, d, depth)
		}
	case `"enum"`:
		n = &node{kind: enumKind, symbols: d.Symbols}
		err = p.define(n, d, namespace)
	case `"fixed"`:
		if d.Size == nil || *d.Size < 0 {
			return nil, errors.New("a fixed has no size")
		}
		n = &node{kind: fixedKind, size: *d.Size}
		err = p.define(n, d, namespace)
	case `"array"`:
		n = &node{kind: arrayKind}
		n.element, err = p.parse(d.Items, namespace, depth+1)
	case `"map"`:
		n = &node{kind: mapKind}
		n.element, err = p.parse(d.Values, namespace, depth+1)
	default:
		if n, err = p.parse(d.Type, namespace, depth+1); err == nil && n.kind > stringKind {
			return n, nil // a named type keeps the meaning that it was defined with
		}
	}
	if err != nil {
		return nil, err
	}
	n.annotate(&d.annotations)
	return n, nil
}

func (p *parser) define(n *node, d *definition, namespace string) error {
	if d.Name == "" {
		return fmt.Errorf("a %s has no name", kindNames[n.kind])
	}
	if d.Namespace != nil {
		namespace = *d.Namespace
	}
	// A later definition wins, as two references may each spell out a type that they share.
	n.name = fullName(d.Name, namespace)
	p.named[n.name] = n
	return nil
}

func (p *parser) parseFields(record *node, d *definition, depth int) error {
	if d.Fields == nil || len(d.Fields) > jsonscan.MaxMembers {
		return fmt.Errorf("the record %.80q must have a list of at most %d fields", d.Name, jsonscan.MaxMembers)
	}
	namespace := record.name[:max(0, strings.LastIndexByte(record.name, '.'))]
	seen := map[string]bool{"": true}
	for _, f := range d.Fields {
		if seen[f.Name] {
			return fmt.Errorf("the record %.80q has a field with no name, or two with the same", d.Name)
		}
		seen[f.Name] = true
		fieldType, err := p.parse(f.Type, namespace, depth+1)
		if err != nil {
			return err
		}
		key := string(jsonscan.AppendQuoted(nil, f.Name)) + ":"
		record.fields = append(record.fields, field{name: f.Name, key: key, node: fieldType, fallback: f.Default})
	}
	p.records = append(p.records, record)
	return nil
}
