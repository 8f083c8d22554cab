// Package hocon reads SeaTunnel's dialect of HOCON, and its JSON form, and decodes it into structs.
//
// Any value may be a password, so no error of this package quotes one.
package hocon

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Kind says what a Node holds.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Object
)

// Position is a line of a file. Line is 0 for the file as a whole.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Node is a value with its includes, variables and duplicate keys resolved.
type Node struct {
	Position
	Kind Kind
	// Key is the node's name in the object that holds it.
	Key string
	// Path names the node in messages, such as sink.Jdbc.url. Unlike Key, it is safe to print.
	Path string
	// Text is a String's content, or a Number or Bool as it was written.
	Text string
	// Children are a List's items or an Object's members, in the file's order.
	Children []*Node
	// Warnings, on the root alone, are the optional includes that were not found.
	Warnings []*Error
	// Referenced marks a member of the root that a ${variable} reads.
	Referenced bool

	// label is Key, less what might be part of a password.
	label string
	// fromVariable lets a text such as [a,b] stand for a list.
	fromVariable bool
	// log is shared by all the nodes of a file.
	log *fileLog
}

// IsScalar reports whether n is a String, a Number or a Bool.
func (n *Node) IsScalar() bool { return n.Kind == String || n.Kind == Number || n.Kind == Bool }

// IsObject reports whether the node is a block of keys.
func (n *Node) IsObject() bool { return n.Kind == Object }

// Get returns the value of the first of the keys that is set and not null, else nil. A key is tried as
// it is written, and then as a path through nested objects. Get on a nil node returns nil.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if found := n.find(key); found != nil && found.Kind != Null {
			return found
		}
	}
	return nil
}

func (n *Node) find(path string) *Node {
	if n == nil || n.Kind != Object {
		return nil
	}
	for _, child := range n.Children {
		if child.Key == path {
			return child
		}
	}
	for _, child := range n.Children {
		if rest, ok := cutKey(path, child.Key); ok {
			if found := child.find(rest); found != nil {
				return found
			}
		}
	}
	return nil
}

// cutKey returns what follows key and a separator at the start of path.
func cutKey(path, key string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, key)
	if !ok {
		return "", false
	}
	if after, ok := strings.CutPrefix(rest, "."); ok {
		return after, true
	}
	return strings.CutPrefix(rest, pathSeparator)
}

// Locate returns the node that is closest to a path such as rules[1].name: that node if it exists, else
// the deepest one on the way. It is for pointing an error at a line.
func (n *Node) Locate(path string) *Node {
	path = strings.TrimPrefix(path, ".")
	if found := n.find(path); found != nil {
		return found
	}
	for i, child := range n.Children {
		step := child.Key
		if n.Kind == List {
			step = "[" + strconv.Itoa(i) + "]"
		}
		if rest, ok := strings.CutPrefix(path, step); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return child.Locate(rest)
		}
	}
	return n
}

// Leaves yields each value under an object that is neither an object nor null, with its dotted key.
func (n *Node) Leaves() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if n != nil && n.Kind == Object {
			n.walkLeaves("", yield)
		}
	}
}

func (n *Node) walkLeaves(prefix string, yield func(string, *Node) bool) bool {
	for _, child := range n.Children {
		if child.Kind == Object {
			if !child.walkLeaves(prefix+child.Key+".", yield) {
				return false
			}
		} else if child.Kind != Null && !yield(prefix+child.Key, child) {
			return false
		}
	}
	return true
}

// Without returns an object that lacks the members with these keys.
func (n *Node) Without(keys ...string) *Node {
	rest := *n
	rest.Children = slices.DeleteFunc(slices.Clone(n.Children), func(child *Node) bool {
		return slices.Contains(keys, child.Key)
	})
	return &rest
}

// Merge lays over on base as a repeated key would: objects merge key by key, and anything else replaces.
// Either may be nil, and neither is changed.
func Merge(base, over *Node) *Node {
	if over == nil {
		return base
	}
	if base == nil || base.Kind != Object || over.Kind != Object {
		return over
	}
	merged := *over
	merged.Children = slices.Clone(base.Children)
	index := make(map[string]int, len(base.Children))
	for i, child := range base.Children {
		index[child.Key] = i
	}
	for _, child := range over.Children {
		if i, ok := index[child.Key]; ok {
			merged.Children[i] = Merge(merged.Children[i], child)
		} else {
			merged.Children = append(merged.Children, child)
		}
	}
	return &merged
}

// Errorf returns an error at n's line and path.
func (n *Node) Errorf(format string, args ...any) *Error {
	return &Error{Position: n.Position, Key: n.Path, Message: fmt.Sprintf(format, args...)}
}

// Missing returns the error for a required key that the object n lacks.
func (n *Node) Missing(key string) *Error {
	return &Error{Position: n.Position, Key: joinPath(n.Path, key), Message: "is required"}
}

func joinPath(parent, label string) string {
	if parent == "" {
		return label
	}
	return parent + "." + label
}

// withPaths returns a copy of the tree in which every node knows its path, and has the log.
func (n *Node) withPaths(path string, log *fileLog) *Node {
	named := *n
	named.log = log
	named.Path = path
	named.Children = make([]*Node, len(n.Children))
	for i, child := range n.Children {
		switch {
		case isPasswordKey(n.Key):
			named.Children[i] = child.withPaths(joinPath(path, hidden), log)
		case n.Kind == List && child.label == "":
			named.Children[i] = child.withPaths(path+"["+strconv.Itoa(i)+"]", log)
		default:
			named.Children[i] = child.withPaths(joinPath(path, child.label), log)
		}
	}
	return &named
}
