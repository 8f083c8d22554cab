package expr

import (
	"fmt"
	"iter"
	"slices"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

var collections = map[string]function{
	"ARRAY":     {most: many, compile: makeArray},
	"MAP":       {most: many, compile: makeMap},
	"ARRAY_MAX": extreme(1),
	"ARRAY_MIN": extreme(-1),
	"[]":        {compile: subscript},
}

func elementsOf(array row.Value) iter.Seq[row.Value] {
	return func(yield func(row.Value) bool) {
		scanner := jsonscan.New(array.Text())
		scanner.Peek()
		for i := 0; scanner.Element(i) && yield(logical.TokenValue(scanner.Value())); {
			i++
		}
	}
}

// typed gives a value that was read out of JSON its declared type. An array or an object was checked with its parent.
func (s *Scope) typed(e *Expr, value row.Value, t *row.Type) row.Value {
	if t.Kind == row.Absent || t.Kind == value.Kind() {
		return value
	}
	return s.convert(e, value, *t)
}

// lacking is the value of a member or an element that is not there. An update that carries the parent has
// removed it, so the stored value must go. Otherwise only JSON that has no declared type can leave it out.
func (s *Scope) lacking(e *Expr, t *row.Type) row.Value {
	s.missing = e
	if s.current.Change == row.Insert && t.Kind == row.Absent {
		return row.Value{}
	}
	return null
}

// gather returns a term that evaluates all its parts, missing or not, and then builds JSON of them.
func (c *call) gather(t row.Type, parts []Term, build func(values []row.Value) row.Value) Term {
	evals := evalsOf(parts)
	values := make([]row.Value, len(parts))
	return Term{Type: t, eval: func() row.Value {
		for i, eval := range evals {
			values[i] = eval()
		}
		defer clear(values)
		return build(values)
	}}
}

// declared returns nil for the types that say nothing.
func declared(t row.Type) *row.Type {
	if t.Kind <= row.Null {
		return nil
	}
	return &t
}

func makeArray(c *call) Term {
	elements, t := c.unify(c.args)
	return c.gather(row.Type{Kind: row.Array, Element: declared(t)}, elements, func(values []row.Value) row.Value {
		built := c.opening('[')
		lead := ""
		for _, value := range values {
			built = value.AppendJSON(append(built, lead...))
			lead = ","
			if !c.hasRoom(len(built)) {
				return null
			}
		}
		return c.keep(append(built, ']'), row.ArrayValue)
	})
}

func makeMap(c *call) Term {
	if len(c.args)%2 != 0 {
		c.refuse(fmt.Errorf("%s needs pairs of a key and a value", c.expr))
	}
	var keys, members []Term
	for pair := range slices.Chunk(c.args, 2) {
		keys = append(keys, c.as(pair[0], aText))
		members = append(members, pair[len(pair)-1])
	}
	members, t := c.unify(members)
	return c.gather(
		row.Type{Kind: row.Object, Key: &stringType, Element: declared(t)},
		slices.Concat(keys, members),
		func(values []row.Value) row.Value {
			built := c.opening('{')
			lead := ""
			for i, key := range values[:len(keys)] {
				if key.IsMissing() || slices.Contains(values[:i], key) {
					return c.fail(c.expr, row.RuleError, "has a key that is null or appears twice")
				}
				built = append(jsonscan.AppendQuoted(append(built, lead...), key.Text()), ':')
				lead = ","
				built = values[len(keys)+i].AppendJSON(built)
				if !c.hasRoom(len(built)) {
					return null
				}
			}
			return c.keep(append(built, '}'), row.ObjectValue)
		},
	)
}

func extreme(sign int) function {
	return function{least: 1, most: 1, compile: func(c *call) Term {
		c.take(anArray)
		t := elementType(c.args[0].Type)
		return c.strict(t, c.args, func(args []row.Value) row.Value {
			best := null
			for element := range elementsOf(args[0]) {
				element = c.typed(c.expr, element, &t)
				if best.IsMissing() || isTrue(c.isOrdered(element, best, sign, sign)) {
					best = element
				}
			}
			return best
		})
	}}
}

// subscript takes a member by its exact name, or an element counted from 0, or from the end if negative.
func subscript(c *call) Term {
	parent := c.args[0]
	if kind := parent.Type.Kind; kind > row.Null && kind != row.String && !isNested(kind) {
		c.mismatch("%s is of type %s, which has no elements", parent.expr, parent.Type)
	}
	t := elementType(parent.Type)
	return c.strict(t, c.args, func(args []row.Value) row.Value {
		container := args[0]
		found := row.Value{}
		if container.Kind() == row.String {
			container, _ = row.ParseJSON(container.Text())
		}
		switch container.Kind() {
		case row.Array:
			if index := c.convert(c.args[1].expr, args[1], bigintType); !index.IsMissing() {
				found = elementAt(container, index.Int())
			}
		case row.Object:
			scanner := jsonscan.New(container.Text())
			wanted := args[1].Text()
			scanner.Peek()
			for i := 0; scanner.Member(i); i++ {
				name := scanner.Name()
				member := scanner.Value()
				if name.Text() == wanted {
					found = logical.TokenValue(member)
				}
			}
		default:
			return c.fail(parent.expr, row.BadValue, "is neither an array nor an object")
		}
		if found.Kind() == row.Absent {
			return c.lacking(c.expr, &t)
		}
		return c.read(c.expr, c.typed(c.expr, found, &t))
	})
}

func elementAt(array row.Value, index int64) row.Value {
	if index < 0 {
		for range elementsOf(array) {
			index++
		}
	}
	for element := range elementsOf(array) {
		if index == 0 {
			return element
		}
		index--
	}
	return row.Value{}
}
