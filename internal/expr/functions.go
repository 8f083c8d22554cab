package expr

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/spillway/spillway/row"
)

const many = math.MaxInt

// function is a function or an operator.
type function struct {
	// least and most bound the number of arguments.
	least, most int
	compile     func(*call) Term
	// volatile means that the same arguments may give another result.
	volatile bool
}

// call is one use of a function in one scope.
type call struct {
	*Scope
	expr *Expr
	args []Term
}

// functions has each function under each of its names. Those of operators cannot be written as a call.
var functions = byName(conditions, choices, arithmetic, numberFunctions, textFunctions, patternFunctions, codeFunctions,
	timeFunctions, collections, casts)

func byName(groups ...map[string]function) map[string]function {
	all := map[string]function{}
	for _, group := range groups {
		for names, f := range group {
			for name := range strings.SplitSeq(names, ",") {
				all[name] = f
			}
		}
	}
	return all
}

func unknownFunction(name string) string {
	switch {
	case slices.Contains([]string{"COUNT", "SUM", "MIN", "MAX", "AVG"}, name):
		return name + " is not supported: a query sees one row at a time"
	case name == "EXPLODE":
		return "EXPLODE goes after FROM, as in FROM dual LATERAL VIEW EXPLODE(items) AS item"
	case strings.HasPrefix(name, "DES_"):
		return name + " is not supported; use the FieldEncrypt transform"
	case strings.HasPrefix(name, "VECTOR_") || strings.HasSuffix(name, "_DISTANCE") || name == "INNER_PRODUCT":
		return "vector functions such as " + name + " are not supported"
	}
	nearest := ""
	least := min(3, len(name)-1)
	for _, known := range slices.Sorted(maps.Keys(functions)) {
		if distance := levenshtein.ComputeDistance(shorten(name), known); distance < least {
			nearest = "; did you mean " + known + "?"
			least = distance
		}
	}
	return "there is no function " + shorten(name) + nearest
}

func (f function) arity() string {
	switch {
	case f.most == many:
		return fmt.Sprintf("%d or more arguments", f.least)
	case f.least < f.most:
		return fmt.Sprintf("%d to %d arguments", f.least, f.most)
	case f.least == 1:
		return "1 argument"
	default:
		return fmt.Sprintf("%d arguments", f.least)
	}
}

// plain declares a function with a fixed result type, of whose parameters the last few may be left out.
func plain(result row.Type, least int, body func(c *call, args []row.Value) row.Value, params ...param) function {
	return function{least: least, most: len(params), compile: func(c *call) Term {
		c.take(params...)
		return c.strict(result, c.args, func(args []row.Value) row.Value { return body(c, args) })
	}}
}

// take converts the first arguments to suit their parameters.
func (c *call) take(params ...param) {
	for i := range min(len(params), len(c.args)) {
		c.args[i] = c.as(c.args[i], params[i])
	}
}

// strict returns a term that is missing if one of its operands is, and absent rather than null.
func (c *call) strict(result row.Type, operands []Term, body func(args []row.Value) row.Value) Term {
	evals := evalsOf(operands)
	values := make([]row.Value, len(operands))
	return Term{Type: result, eval: func() (value row.Value) {
		least := row.Bool
		for i, eval := range evals {
			values[i] = eval()
			least = min(least, values[i].Kind())
		}
		switch least {
		case row.Absent:
		case row.Null:
			value = null
		default:
			value = body(values)
		}
		clear(values)
		return value
	}}
}

func evalsOf(terms []Term) []func() row.Value {
	evals := make([]func() row.Value, len(terms))
	for i, term := range terms {
		evals[i] = term.eval
	}
	return evals
}

// missingOf returns what is made of two values of which at least one is missing.
func missingOf(a, b row.Value) row.Value {
	if a.Kind() == row.Absent || b.Kind() == row.Absent {
		return row.Value{}
	}
	return null
}

// setting returns an argument that must be the same for every row, or a fallback if it is left out or null.
func (c *call) setting(index int, fallback string) string {
	if index >= len(c.args) {
		return fallback
	}
	if !c.args[index].constant {
		c.refuse(fmt.Errorf("in %s, %s must be a constant, such as text in quotes", c.expr, c.args[index].expr))
		return fallback
	}
	if value := c.args[index].eval(); !value.IsMissing() {
		return value.Text()
	}
	return fallback
}

// maxPatternBytes bounds a pattern that comes from a row, and so the work of matching it.
const maxPatternBytes = 1000

// prepare returns a function that compiles the text of an argument, such as a pattern. A constant is
// compiled once for all shapes, and stops the start if it is bad. Any other is compiled when it changes.
func prepare[T any](c *call, arg Term, compile func(string) (T, error)) func(row.Value) (T, bool) {
	if arg.constant && !arg.eval().IsMissing() {
		compiled, found := arg.expr.prepared.Load().(T)
		if !found {
			var err error
			compiled, err = compile(arg.eval().Text())
			if err != nil {
				c.refuse(fmt.Errorf("%s %w", arg.expr, err))
				return func(row.Value) (T, bool) { return compiled, false }
			}
			arg.expr.prepared.Store(compiled)
		}
		return func(row.Value) (T, bool) { return compiled, true }
	}
	var last struct {
		text     string
		compiled T
		valid    bool
	}
	return func(value row.Value) (T, bool) {
		text := value.Text()
		if len(text) > maxPatternBytes {
			c.fail(arg.expr, row.TooLarge, fmt.Sprintf("is longer than %d bytes", maxPatternBytes))
			return last.compiled, false
		}
		if !last.valid || last.text != text {
			var err error
			last.text = strings.Clone(text)
			last.compiled, err = compile(last.text)
			last.valid = err == nil
			if err != nil {
				c.reject(arg.expr,
					&row.Rejection{Code: row.RuleError, Message: "is not valid in " + c.expr.name, Detail: "it " + err.Error()})
			}
		}
		return last.compiled, last.valid
	}
}

// lookUp returns the entry of a table that a constant argument names, in any case.
func lookUp[T any](c *call, index int, fallback string, table map[string]T) T {
	name := c.setting(index, fallback)
	entry, found := table[strings.ToUpper(name)]
	if !found {
		c.refuse(
			fmt.Errorf("in %s, %q is not one of %s", c.expr, shorten(name), strings.Join(slices.Sorted(maps.Keys(table)), ", ")),
		)
	}
	return entry
}
