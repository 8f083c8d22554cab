package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/row"
)

// Options say how expressions are evaluated.
type Options struct {
	Coercer row.Coercer
	// RejectUndecided rejects a row if a null leaves a WHERE or a WHEN neither true nor false.
	RejectUndecided bool
}

// Scope compiles expressions for one shape of row, and holds the row that they are evaluated on.
// One goroutine uses it at a time.
type Scope struct {
	Options
	shape *row.Schema
	// table is the name after FROM.
	table     string
	variables []*Variable
	documents []*document
	// mistake is the first error in compiling.
	mistake error

	current row.Row
	// fault is the first error in evaluating. What failed is null from there on, so no closure has to check.
	fault *row.Rejection
	// missing is the field or member that was last read and had no value.
	missing *Expr
	// leftOut means that a field was read which a change event does not carry.
	leftOut bool
	// readUnavailable and readOther say which kinds of value the last Eval has read.
	readUnavailable, readOther bool
	texts
}

// Variable is a name whose value the caller sets for each row. It hides a field of that name.
type Variable struct {
	field row.Field
	Value row.Value
}

// Term is a compiled expression.
type Term struct {
	// Type is the zero Type if only the row tells.
	Type     row.Type
	eval     func() row.Value
	expr     *Expr
	constant bool
	// zone, unless nil, takes the place of the job's when a clock is read off the value.
	zone func() *time.Location
}

// NewScope returns a scope in which names are the fields of a shape.
func NewScope(shape *row.Schema, options Options) *Scope {
	if options.Coercer.Zone == nil {
		options.Coercer.Zone = time.UTC
	}
	return &Scope{Options: options, shape: shape}
}

// Define adds a variable for the expressions that are compiled from now on.
func (s *Scope) Define(field row.Field) *Variable {
	s.variables = append(s.variables, &Variable{field: field})
	return s.variables[len(s.variables)-1]
}

// Compile resolves an expression's names and checks its types. The error is a *row.Rejection if the shape
// is at fault rather than the expression.
func (s *Scope) Compile(e *Expr) (Term, error) {
	term := s.compile(e)
	return term, s.mistake
}

// Position returns that of the field which an expression is, or -1 if there is more to it than reading a field.
func (s *Scope) Position(e *Expr) int {
	if e.form == fieldForm {
		if _, from := s.field(e); from.variable == nil {
			return from.position
		}
	}
	return -1
}

// Load makes a row the current one, until Release.
func (s *Scope) Load(current row.Row) {
	s.current = current
	s.made = 0
}

// Release lets go of the row, so that the scope of each shape does not hold on to a message.
func (s *Scope) Release() {
	s.current = row.Row{}
	for _, v := range s.variables {
		v.Value = row.Value{}
	}
	for _, d := range s.documents {
		d.forget()
	}
	if cap(s.scratch) > blockBytes {
		s.scratch = nil
	}
}

// Eval returns a term's value for the current row. What is made from a field that a change event leaves
// out is absent, even through COALESCE, since a value in its place would overwrite the stored one.
func (s *Scope) Eval(t *Term) (row.Value, *row.Rejection) {
	s.fault = nil
	s.leftOut = false
	s.readUnavailable = false
	s.readOther = false
	value := t.eval()
	if s.readUnavailable && s.readOther && !s.current.Change.Retracts() { // the stored result may be out of date
		return row.Value{}, row.Reject(row.RuleError, "",
			t.expr.String()+" needs a value that the change event leaves out; "+wholeRows)
	}
	if s.leftOut {
		return row.Value{}, nil
	}
	return value, s.fault
}

func (s *Scope) compile(e *Expr) Term {
	var term Term
	switch e.form {
	case literalForm:
		term = constant(e.value, typeOf(e.value))
	case fieldForm:
		term, _ = s.field(e)
	case memberForm:
		term = s.member(e)
	case callForm:
		term = s.call(e)
	}
	term.expr = e
	return term
}

func constant(value row.Value, t row.Type) Term {
	return Term{Type: t, constant: true, eval: func() row.Value { return value }}
}

func (s *Scope) call(e *Expr) Term {
	f := functions[e.name]
	c := &call{Scope: s, expr: e}
	for _, arg := range e.args {
		c.args = append(c.args, s.compile(arg))
	}
	if s.mistake != nil {
		return constant(null, row.Type{})
	}
	term := f.compile(c)
	if _, passesOn := choices[e.name]; !passesOn {
		term.Type.Reader = nil // a computed value is not the producer's
	}
	if f.volatile || slices.ContainsFunc(c.args, func(arg Term) bool { return !arg.constant }) {
		return term
	}
	return s.fold(term)
}

// fold evaluates a term that is the same for every row.
func (s *Scope) fold(term Term) Term {
	if s.mistake != nil {
		return term
	}
	s.fault = nil
	value := term.eval()
	if s.fault != nil {
		s.refuse(errors.New(s.fault.Message))
	}
	term.constant = true
	term.eval = func() row.Value { return value }
	return term
}

// origin tells fields and variables apart.
type origin struct {
	variable *Variable
	position int
}

func (s *Scope) variable(name string) *Variable {
	var near *Variable
	for _, v := range slices.Backward(s.variables) {
		if v.field.Name == name {
			return v
		}
		if near == nil && s.shape.Open() && strings.EqualFold(v.field.Name, name) {
			near = v
		}
	}
	return near
}

func (s *Scope) field(e *Expr) (Term, origin) {
	if v := s.variable(e.name); v != nil {
		return Term{Type: v.field.Type, expr: e, eval: func() row.Value { return s.read(e, v.Value) }}, origin{variable: v}
	}
	position, err := s.shape.Find(e.name)
	if position < 0 && e.loose {
		position, err = findLoosely(s.shape, e.name, err)
	}
	s.refuse(err)
	term := Term{expr: e, eval: func() row.Value { return s.read(e, s.current.At(position)) }}
	if position >= 0 {
		term.Type = s.shape.Field(position).Type
	}
	return term, origin{position: position}
}

func (s *Scope) read(e *Expr, value row.Value) row.Value {
	if value.IsUnavailable() {
		s.readUnavailable = true
	} else {
		s.readOther = true
	}
	if value.IsMissing() {
		s.missing = e
		omittedByChange := value.Kind() == row.Absent && s.current.Change != row.Insert
		s.leftOut = s.leftOut || value.IsUnavailable() || omittedByChange
	}
	return value
}

func (s *Scope) refuse(err error) {
	if s.mistake == nil {
		s.mistake = err
	}
}

// mismatch refuses types that can never work. An open shape may come long after the start, so its rows
// are left to be rejected one by one.
func (s *Scope) mismatch(format string, args ...any) {
	if !s.shape.Open() {
		s.refuse(fmt.Errorf(format, args...))
	}
}

// fail rejects the row. The predicate must not quote it.
func (s *Scope) fail(e *Expr, code row.Code, predicate string) row.Value {
	return s.reject(e, &row.Rejection{Code: code, Message: predicate})
}

// reject is fail for a rejection from a Coercer.
func (s *Scope) reject(e *Expr, predicate *row.Rejection) row.Value {
	if s.fault == nil {
		s.fault = predicate.About(e.String())
		s.fault.Fields = e.fields()
	}
	return null
}

// convert returns the value of e as a value of type t.
func (s *Scope) convert(e *Expr, value row.Value, t row.Type) row.Value {
	converted, rejection := s.Coercer.To(value, t)
	if rejection != nil {
		return s.reject(e, rejection)
	}
	return converted
}
