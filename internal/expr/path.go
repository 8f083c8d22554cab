package expr

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
)

var pathStep = regexp.MustCompile("^(?:\\.([^.\\[\\]`*]+)|\\.`([^`]+)`|\\[(-?\\d{1,9})\\])")

// Path is a way into a row, such as data.items[0].unit-price. Its names match in any naming style.
type Path struct {
	Expr *Expr
	// Field is the first name. Leaf is the last, with the indexes that follow it.
	Field, Leaf string
}

// ParsePath reads a Path. A name with a dot in it goes in backticks.
func ParsePath(text string) (Path, error) {
	var path Path
	dotted := "." + strings.TrimPrefix(text, "$.")
	for rest, steps := dotted, 0; rest != ""; steps++ {
		step := pathStep.FindStringSubmatch(rest)
		if step == nil || steps > maxDepth {
			return Path{}, fmt.Errorf("%q is not a path such as order.items[0].price, of at most %d steps", shorten(text),
				maxDepth)
		}
		rest = rest[len(step[0]):]
		e := &Expr{name: step[1] + step[2], loose: true, text: dotted[1 : len(dotted)-len(rest)]}
		switch index, err := strconv.ParseInt(step[3], 10, 64); {
		case err == nil:
			e.form = callForm
			e.name = "[]"
			e.args = []*Expr{path.Expr, {value: row.IntValue(index), text: step[3]}}
			path.Leaf += step[0]
		case path.Expr == nil:
			e.form = fieldForm
			path.Field = e.name
			path.Leaf = e.name
		default:
			e.form = memberForm
			e.args = []*Expr{path.Expr}
			path.Leaf = e.name
		}
		path.Expr = e
	}
	return path, nil
}

// StartsAt reports whether the path leads into a field.
func (p Path) StartsAt(field string) bool { return sameWords(p.Field, field) }
