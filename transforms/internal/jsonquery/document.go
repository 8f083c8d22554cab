package jsonquery

import (
	"encoding/json"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// Document is a JSON text that paths select from. It is taken apart only as far as they reach, and
// each part only once. The zero Document is ready to Load, and one goroutine uses it at a time.
type Document struct {
	// nodes starts with the root. The children of a node are next to each other.
	nodes []node
}

type node struct {
	// name is that of an object's member.
	name string
	kind jsonscan.Kind
	// text is a string's content, or any other value as it was written.
	text string
	// Once it is opened, a node's children are nodes[first:end].
	opened     bool
	first, end int
	// decoded caches the form in which filters see an array or object.
	decoded any
}

const root = 0

// Reset lets go of the text.
func (d *Document) Reset() {
	const keepUpTo = 1024
	if cap(d.nodes) > keepUpTo {
		d.nodes = nil
	}
	clear(d.nodes)
	d.nodes = d.nodes[:0]
}

// Load replaces the document's text. The error never quotes it.
func (d *Document) Load(text string) *jsonscan.Error {
	d.Reset()
	text = strings.TrimPrefix(text, "\uFEFF")
	d.nodes = append(d.nodes, node{text: text})

	scanner := jsonscan.New(text)
	switch scanner.Peek() {
	case '{':
		d.nodes[root].kind = jsonscan.Object
		d.open(root, &scanner)
	case '[':
		d.nodes[root].kind = jsonscan.Array
		d.open(root, &scanner)
	default:
		d.nodes[root] = nodeOf("", scanner.Value())
	}
	scanner.End()
	return scanner.Err()
}

func nodeOf(name string, token jsonscan.Token) node {
	return node{name: name, kind: token.Kind, text: token.Text()}
}

func (d *Document) open(parent int, scanner *jsonscan.Scanner) {
	first := len(d.nodes)
	switch d.nodes[parent].kind {
	case jsonscan.Object:
		for i := 0; scanner.Member(i); i++ {
			name := scanner.Name().Text()
			d.nodes = append(d.nodes, nodeOf(name, scanner.Value()))
		}
	case jsonscan.Array:
		for i := 0; scanner.Element(i); i++ {
			d.nodes = append(d.nodes, nodeOf("", scanner.Value()))
		}
	}
	opened := &d.nodes[parent]
	opened.opened = true
	opened.first = first
	opened.end = len(d.nodes)
}

// children returns the range of a node's members or elements, which is empty for a scalar.
func (d *Document) children(parent int) (first, end int) {
	if !d.nodes[parent].opened {
		scanner := jsonscan.New(d.nodes[parent].text)
		d.open(parent, &scanner)
	}
	return d.nodes[parent].first, d.nodes[parent].end
}

// member finds an object's member. Of two with one name, the last counts.
func (d *Document) member(parent int, name string) (int, bool) {
	if d.nodes[parent].kind == jsonscan.Object {
		first, end := d.children(parent)
		for child := end - 1; child >= first; child-- {
			if d.nodes[child].name == name {
				return child, true
			}
		}
	}
	return 0, false
}

// element finds an array's element, counting from the end if index is negative.
func (d *Document) element(parent, index int) (int, bool) {
	if d.nodes[parent].kind != jsonscan.Array {
		return 0, false
	}
	first, end := d.children(parent)
	if index < 0 {
		index += end - first
	}
	return first + index, 0 <= index && index < end-first
}

func (d *Document) value(at int) row.Value {
	switch n := &d.nodes[at]; n.kind {
	case jsonscan.String:
		return row.StringValue(n.text)
	case jsonscan.Array:
		return row.ArrayValue(strings.TrimSpace(n.text))
	case jsonscan.Object:
		return row.ObjectValue(strings.TrimSpace(n.text))
	default:
		scalar, _ := row.ParseJSON(n.text) // Load has checked it.
		return scalar
	}
}

// decode returns a node as encoding/json would with UseNumber.
func (d *Document) decode(at int) any {
	n := d.nodes[at]
	switch {
	case n.kind == jsonscan.Null:
		return nil
	case n.kind == jsonscan.True || n.kind == jsonscan.False:
		return n.kind == jsonscan.True
	case n.kind == jsonscan.Number:
		return json.Number(n.text)
	case n.kind == jsonscan.String:
		return n.text
	case n.decoded != nil:
		return n.decoded
	}
	first, end := d.children(at)
	if n.kind == jsonscan.Array {
		elements := make([]any, end-first)
		for i := range elements {
			elements[i] = d.decode(first + i)
		}
		d.nodes[at].decoded = elements
		return elements
	}
	members := make(map[string]any, end-first)
	for child := first; child < end; child++ {
		member := d.decode(child)
		members[d.nodes[child].name] = member
	}
	d.nodes[at].decoded = members
	return members
}
