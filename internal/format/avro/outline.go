package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// outliner resolves a schema's names into nodes. It leaves to goavro whatever goavro checks.
type outliner struct {
	labels  typeLabels
	named   map[string]*node
	records []*node
}

const noSize = -1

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
	Size          int
	annotations
}

func (o *outliner) outlineText(text string) (*node, error) {
	if _, err := row.ParseJSON(text); err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	return o.outline(json.RawMessage(strings.TrimSpace(text)), "", 0)
}

func (o *outliner) outline(text json.RawMessage, namespace string, depth int) (*node, error) {
	var name string
	var branches []json.RawMessage
	object := definition{Size: noSize}
	switch {
	case depth > logical.MaxDepth:
		return nil, fmt.Errorf("it has more than %d levels of nesting", logical.MaxDepth)
	case len(text) == 0:
		return nil, errors.New("a type is missing")
	case text[0] == '"' && json.Unmarshal(text, &name) == nil:
		return o.lookUp(name, namespace)
	case text[0] == '[' && json.Unmarshal(text, &branches) == nil:
		return o.union(branches, namespace, depth)
	case text[0] == '{' && json.Unmarshal(text, &object) == nil:
		return o.object(&object, namespace, depth)
	default:
		return nil, errors.New("a type is not a name, a union or a well-formed definition")
	}
}

func (o *outliner) lookUp(name, namespace string) (*node, error) {
	for primitive := nullKind; primitive <= stringKind; primitive++ {
		if name == kindNames[primitive] {
			return &node{kind: primitive, label: name}, nil
		}
	}
	for _, candidate := range []string{fullName(name, namespace), name} {
		if found := o.named[candidate]; found != nil {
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

func (o *outliner) union(branches []json.RawMessage, namespace string, depth int) (*node, error) {
	union := &node{kind: unionKind}
	for _, text := range branches {
		branch, err := o.outline(text, namespace, depth+1)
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

func (o *outliner) object(d *definition, namespace string, depth int) (n *node, err error) {
	switch string(d.Type) {
	case `"record"`, `"error"`:
		n = &node{kind: recordKind}
		o.define(n, d, namespace)
		err = o.fields(n, d, depth)
	case `"enum"`:
		n = &node{kind: enumKind, symbols: d.Symbols}
		o.define(n, d, namespace)
	case `"fixed"`:
		n = &node{kind: fixedKind, size: d.Size}
		o.define(n, d, namespace)
	case `"array"`:
		n = &node{kind: arrayKind, label: "array"}
		n.element, err = o.outline(d.Items, namespace, depth+1)
	case `"map"`:
		n = &node{kind: mapKind, label: o.labels.take("map"), entryLabel: o.labels.take("map")}
		n.element, err = o.outline(d.Values, namespace, depth+1)
	default:
		n, err = o.outline(d.Type, namespace, depth+1)
		if err == nil && n.kind > stringKind {
			return n, nil // a named type keeps the meaning that it was defined with
		}
	}
	if err != nil {
		return nil, err
	}
	n.annotate(&d.annotations)
	return n, nil
}

func (o *outliner) define(n *node, d *definition, namespace string) {
	if d.Name == "" {
		return // goavro refuses the empty label
	}
	if d.Namespace != nil {
		namespace = *d.Namespace
	}
	// A later definition wins, as two references may each spell out a type that they share.
	n.name = fullName(d.Name, namespace)
	n.label = o.labels.take(n.name)
	o.named[n.name] = n
}

func (o *outliner) fields(record *node, d *definition, depth int) error {
	if len(d.Fields) > jsonscan.MaxMembers {
		return fmt.Errorf("the record %.80q must have a list of at most %d fields", d.Name, jsonscan.MaxMembers)
	}
	namespace := record.name[:max(0, strings.LastIndexByte(record.name, '.'))]
	if d.Fields != nil {
		record.fields = make([]field, 0, len(d.Fields))
	}
	for _, f := range d.Fields {
		fieldType, err := o.outline(f.Type, namespace, depth+1)
		if err != nil {
			return err
		}
		key := string(jsonscan.AppendQuoted(nil, f.Name)) + ":"
		record.fields = append(record.fields,
			field{name: f.Name, label: labelOf(f.Name), key: key, node: fieldType, fallback: f.Default})
	}
	o.records = append(o.records, record)
	return nil
}
