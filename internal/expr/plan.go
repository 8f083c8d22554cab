package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// maxElements bounds the elements that one row's views go through, whether or not the condition keeps them.
const maxElements = 1_000_000

// Emitter adds a row of a Plan's Output, and returns it to be filled in.
type Emitter interface{ Add() *row.Row }

// Plan is a query bound to one shape. One goroutine uses it at a time.
type Plan struct {
	Output *row.Schema

	scope   *Scope
	fields  []row.Field
	columns []column
	where   func() row.Value
	// conjuncts are the conditions that AND joins in where.
	conjuncts []Term
	// early views run before the condition and the columns, and late ones after them.
	early, late []explosion
	// selected holds the columns' values for the late views.
	selected   []*Variable
	elements   int
	retracting bool
}

// column is where a value of the output comes from: a term, else a variable, else a position of the input.
type column struct {
	term     *Term
	variable *Variable
	position int
	// named is set for an item that is no star.
	named bool
}

type explosion struct {
	array   Term
	element *Variable
	outer   bool
	// position is that of a late view's column.
	position int
}

// Bind compiles the query for a shape. Its errors are those of Scope.Compile.
func (q *Query) Bind(in *row.Schema, options Options) (*Plan, error) {
	s := NewScope(in, options)
	s.table = q.from
	p := &Plan{scope: s}
	if q.explodesFirst {
		p.early = p.bindViews(q.views)
	}
	if q.where != nil {
		p.where = s.decide(s.compile(q.where))
		p.conjuncts = s.compileConjuncts(q.where)
	}
	p.bindItems(q.items)
	if !q.explodesFirst && len(q.views) > 0 {
		for _, field := range p.fields {
			p.selected = append(p.selected, s.Define(field))
		}
		p.late = p.bindViews(q.views)
		for i, x := range p.late {
			p.late[i].position = p.place(x.element.field, in.Open())
		}
	}
	if in.Open() && slices.Contains(q.items, Item{}) {
		p.Output = row.NewOpenSchema(p.fields...)
	} else {
		p.Output = row.NewSchema(p.fields...)
	}
	return p, s.mistake
}

func (p *Plan) bindViews(views []view) (explosions []explosion) {
	for _, v := range views {
		array := p.scope.as(p.scope.compile(v.Expr), anArray)
		element := p.scope.Define(row.Field{Name: v.Name, Type: elementType(array.Type)})
		explosions = append(explosions, explosion{array: array, element: element, outer: v.outer})
	}
	return explosions
}

// sinkTypeOf keeps the column's type of a field that is selected as it is.
func (p *Plan) sinkTypeOf(e *Expr) string {
	if e.form == fieldForm {
		if position, _ := p.scope.shape.Find(e.name); position >= 0 {
			return p.scope.shape.Field(position).SinkType
		}
	}
	return ""
}

// bindItems lets a named item replace the field that a star brings, wherever the star is.
func (p *Plan) bindItems(items []Item) {
	s := p.scope
	folds := s.shape.Open() && slices.Contains(items, Item{})
	put := func(field row.Field, source column, replaces bool) {
		if position := p.find(field.Name, folds); position < 0 {
			p.fields = append(p.fields, field)
			p.columns = append(p.columns, source)
		} else if replaces || !p.columns[position].named {
			p.columns[p.place(field, folds)] = source
		}
	}
	starred := false
	for _, item := range items {
		if item.Expr != nil {
			term := s.compile(item.Expr)
			source := column{position: s.Position(item.Expr), named: true}
			if source.position < 0 {
				source.term = &term
			}
			put(row.Field{Name: item.Name, Type: term.Type, SinkType: p.sinkTypeOf(item.Expr)}, source, true)
			continue
		}
		if starred {
			continue
		}
		starred = true
		named := len(p.fields)
		for position := range s.shape.Len() {
			field := s.shape.Field(position)
			if !slices.ContainsFunc(p.fields[:named], func(f row.Field) bool { return sameName(f.Name, field.Name, folds) }) {
				p.fields = append(p.fields, field)
				p.columns = append(p.columns, column{position: position})
			}
		}
		for _, x := range p.early {
			put(x.element.field, column{variable: x.element}, false)
		}
	}
}

func sameName(a, b string, folds bool) bool { return a == b || folds && strings.EqualFold(a, b) }

func (p *Plan) find(name string, folds bool) int {
	if exact := slices.IndexFunc(p.fields, func(f row.Field) bool { return f.Name == name }); exact >= 0 {
		return exact
	}
	return slices.IndexFunc(p.fields, func(f row.Field) bool { return sameName(f.Name, name, folds) })
}

// place puts a field in the place of its namesake, or at the end.
func (p *Plan) place(field row.Field, folds bool) int {
	position := p.find(field.Name, folds)
	if position < 0 {
		p.fields = append(p.fields, field)
		return len(p.fields) - 1
	}
	field.Alias = p.fields[position].Alias
	p.fields[position] = field
	return position
}

// Run emits the rows that the query makes of one. After a rejection they must be thrown away.
func (p *Plan) Run(in row.Row, out Emitter) *row.Rejection {
	p.scope.Load(in)
	p.elements = 0
	rejection := p.explode(p.early, out, (*Plan).project)
	p.scope.Release()
	return rejection
}

// Retract is Run for a delete that must reach its row whatever its values. It ignores WHERE, and leaves absent
// what cannot be computed.
func (p *Plan) Retract(in row.Row, out Emitter) *row.Rejection {
	p.retracting = true
	defer func() { p.retracting = false }()
	return p.Run(in, out)
}

func (p *Plan) explode(views []explosion, out Emitter, then func(*Plan, Emitter) *row.Rejection) *row.Rejection {
	if len(views) == 0 {
		return then(p, out)
	}
	s := p.scope
	x := &views[0]
	array, rejection := s.Eval(&x.array)
	if rejection != nil {
		return rejection
	}
	if array.IsMissing() && s.current.Change.Retracts() { // It may hold only its key, and must still arrive.
		x.element.Value = array
		return p.explode(views[1:], out, then)
	}
	empty := true
	if !array.IsMissing() {
		for element := range elementsOf(array) {
			p.elements++
			if p.elements > maxElements {
				return row.Reject(row.TooLarge, "", fmt.Sprintf("the row explodes to more than %d elements", maxElements))
			}
			empty = false
			if element.IsMissing() && !x.outer {
				continue
			}
			s.fault = nil
			x.element.Value = s.typed(x.array.expr, element, &x.element.field.Type)
			if s.fault != nil {
				return s.fault
			}
			if rejection := p.explode(views[1:], out, then); rejection != nil {
				return rejection
			}
		}
	}
	if empty && x.outer {
		x.element.Value = null
		return p.explode(views[1:], out, then)
	}
	return nil
}

func (p *Plan) project(out Emitter) *row.Rejection {
	s := p.scope
	if p.where != nil && !p.retracting {
		if passes, rejection := p.passes(); !passes {
			return rejection
		}
	}
	var values []row.Value
	if p.late == nil {
		values = out.Add().Values
	}
	for i := range p.columns {
		var value row.Value
		switch c := &p.columns[i]; {
		case c.term != nil:
			computed, rejection := s.Eval(c.term)
			if rejection == nil {
				value = computed
			} else if !p.retracting {
				return rejection
			}
		case c.variable != nil:
			value = c.variable.Value
		default:
			value = s.current.Values[c.position]
		}
		if p.late == nil {
			values[i] = value
		} else {
			p.selected[i].Value = value
		}
	}
	if p.late == nil {
		return nil
	}
	return p.explode(p.late, out, (*Plan).emitExploded)
}

func (p *Plan) emitExploded(out Emitter) *row.Rejection {
	values := out.Add().Values
	for i, selected := range p.selected {
		values[i] = selected.Value
	}
	for i := range p.late {
		values[p.late[i].position] = p.late[i].element.Value
	}
	return nil
}
