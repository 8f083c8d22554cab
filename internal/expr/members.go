package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// document finds, in one pass over a value's JSON, every member that the scope's expressions read of it.
type document struct {
	origin origin
	// isNamed tells a field or a variable, which expressions share, from the result of a function.
	isNamed bool
	source  func() row.Value
	// loaded is the value that the nodes hold the members of.
	loaded row.Value
	root   node
}

// node is a member that is read, or that leads to one.
type node struct {
	expr     *Expr
	t        row.Type
	children []*node
	// isRead means that its own value is needed. isKey means that only its exact name matches.
	isRead, isKey bool

	value row.Value
	match match
	fault *row.Rejection
}

type match uint8

const (
	noMatch match = iota
	nearMatch
	exactMatch
)

func (s *Scope) member(e *Expr) Term {
	if field := s.unqualified(e); field != nil {
		return s.compile(field)
	}
	d, n := s.nodeOf(e)
	n.isRead = true
	return Term{Type: n.t, eval: func() row.Value {
		source := d.source()
		if source.IsMissing() {
			return source
		}
		if source != d.loaded {
			d.load(source)
		}
		switch {
		case n.fault != nil:
			if s.fault == nil {
				own := *n.fault
				s.fault = &own
			}
			return null
		case n.value.Kind() == row.Absent:
			return s.lacking(e, &n.t)
		default:
			return s.read(e, s.typed(e, n.value, &n.t))
		}
	}}
}

// unqualified returns the field of table.field, and otherwise nil.
func (s *Scope) unqualified(e *Expr) *Expr {
	if e.form != memberForm || s.table == "" || !e.args[0].isField(s.table) || s.variable(e.args[0].name) != nil {
		return nil
	}
	if s.shape.Open() {
		s.refuse(
			fmt.Errorf("in %s, %s could be the table or a field; name the field alone, or write FROM dual", e, e.args[0]),
		)
	} else if position, _ := s.shape.Find(e.args[0].name); position >= 0 {
		return nil
	}
	return &Expr{form: fieldForm, name: e.name, text: e.text}
}

func (s *Scope) nodeOf(e *Expr) (*document, *node) {
	if field := s.unqualified(e); field != nil {
		e = field
	}
	if e.form != memberForm {
		d := s.documentOf(e)
		return d, &d.root
	}
	d, parent := s.nodeOf(e.args[0])
	known := slices.IndexFunc(parent.children,
		func(n *node) bool { return n.expr.name == e.name && n.expr.loose == e.loose })
	if known >= 0 {
		return d, parent.children[known]
	}
	child := &node{expr: e, t: s.memberType(e, parent.t), isKey: parent.t.Key != nil && !e.loose}
	parent.children = append(parent.children, child)
	return d, child
}

func (s *Scope) documentOf(e *Expr) *document {
	d := &document{isNamed: e.form == fieldForm}
	var source Term
	if d.isNamed {
		source, d.origin = s.field(e)
		// Fields that the shape lacks have one position, but each must be blamed by its own name.
		same := func(other *document) bool { return other.isNamed && other.origin == d.origin && d.origin.position >= 0 }
		if known := slices.IndexFunc(s.documents, same); known >= 0 {
			return s.documents[known]
		}
	} else {
		source = s.compile(e)
	}
	d.source = source.eval
	d.root = node{expr: e, t: source.Type}
	s.documents = append(s.documents, d)
	return d
}

func (s *Scope) memberType(e *Expr, parent row.Type) row.Type {
	switch {
	case len(parent.Fields) > 0:
		members := row.NewSchema(parent.Fields...)
		position, err := members.Find(e.name)
		if position < 0 && (e.loose || s.shape.Open()) {
			position, err = findLoosely(members, e.name, err)
		}
		if err == nil {
			return members.Field(position).Type
		}
		s.mismatch("in %s, %v", e, err)
	case parent.Kind == row.Object:
		return elementType(parent)
	case parent.Kind > row.Null && parent.Kind != row.String && parent.Kind != row.Bytes:
		s.mismatch("%s is of type %s, which has no members", e.args[0], parent)
	}
	return row.Type{}
}

func (d *document) forget() {
	if d.loaded.Kind() != row.Absent {
		d.loaded = row.Value{}
		d.root.fill(row.Value{}, nil)
	}
}

func (d *document) load(source row.Value) {
	d.forget()
	d.loaded = source
	d.root.set(source)
}

// fill gives everything below a node one value or fault.
func (n *node) fill(value row.Value, rejection *row.Rejection) {
	for _, child := range n.children {
		child.value = value
		child.match = noMatch
		child.fault = rejection
		child.fill(value, rejection)
	}
}

func (n *node) rejection(code row.Code, predicate string) *row.Rejection {
	return &row.Rejection{Code: code, Fields: n.expr.fields(), Message: n.expr.String() + " " + predicate}
}

// set takes a node's whole value. Text may hold an object as JSON.
func (n *node) set(value row.Value) {
	n.value = value
	if len(n.children) == 0 {
		return
	}
	if value.IsMissing() {
		n.fill(value, nil)
		return
	}
	scanner := jsonscan.New(strings.TrimPrefix(value.Text(), "\uFEFF"))
	if scanner.Peek() != '{' {
		n.fill(null, n.rejection(row.BadValue, "is not an object"))
		return
	}
	n.scan(&scanner)
	scanner.End()
	if scanner.Err() != nil {
		n.fill(null, n.rejection(row.BadValue, "is not valid JSON: "+scanner.Err().Error()))
	}
}

func (n *node) scan(scanner *jsonscan.Scanner) {
	for i := 0; scanner.Member(i); i++ {
		name := scanner.Name().Text()
		start := *scanner
		end := *scanner
		found := false
		for _, child := range n.children {
			if child.accepts(name) {
				*scanner = start
				child.read(scanner)
				end = *scanner
				found = true
			}
		}
		*scanner = end
		if !found {
			scanner.Value()
		}
	}
}

func (n *node) read(scanner *jsonscan.Scanner) {
	if !n.isRead && scanner.Peek() == '{' {
		n.scan(scanner)
		return
	}
	token := scanner.Value()
	if scanner.Err() == nil {
		n.set(logical.TokenValue(token))
	}
}

// accepts reports whether a member is this node's. An exact name beats a near one, and of two exact ones the last
// counts.
func (n *node) accepts(name string) bool {
	switch wanted := n.expr.name; {
	case name == wanted:
		if n.match != noMatch {
			n.fault = nil
			n.fill(row.Value{}, nil)
		}
		n.match = exactMatch
		return true
	case n.isKey || n.match == exactMatch:
		return false
	case n.expr.loose && !sameWords(name, wanted), !n.expr.loose && !strings.EqualFold(name, wanted):
		return false
	case n.match == nearMatch:
		n.fault = n.rejection(row.BadValue, "could be either of two members")
		n.fill(null, n.fault)
		return false
	default:
		n.match = nearMatch
		return true
	}
}

// sameWords reports whether two names differ at most in the case of ASCII letters and in _, - and spaces.
func sameWords(a, b string) bool {
	skip := func(name string) string {
		for name != "" && (name[0] == '_' || name[0] == '-' || name[0] == ' ') {
			name = name[1:]
		}
		return name
	}
	for a, b = skip(a), skip(b); a != "" && b != ""; a, b = skip(a[1:]), skip(b[1:]) {
		if lower := a[0] | 0x20; a[0] != b[0] && (lower != b[0]|0x20 || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return a == b
}

// findLoosely returns the field that has a name in another style, or else -1 and the error of the exact search.
func findLoosely(shape *row.Schema, name string, notFound error) (int, error) {
	found := -1
	for i := range shape.Len() {
		if !sameWords(shape.Field(i).Name, name) {
			continue
		}
		if found >= 0 {
			return -1, row.Reject(row.BadValue, name,
				fmt.Sprintf("both %s and %s could be %s", shape.Field(found).Name, shape.Field(i).Name, name))
		}
		found = i
	}
	if found < 0 {
		return -1, notFound
	}
	return found, nil
}
