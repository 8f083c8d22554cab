// Package expr is the SQL that works on one row at a time: the Sql transform's queries, Extract's paths and
// flags, and a replay's patch. docs/sql-transform.md describes the language.
//
// A text is parsed once, and may then be shared. A Scope compiles it, for one shape of row, to closures that
// read by position.
package expr

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spillway/spillway/row"
)

type form uint8

const (
	literalForm form = iota
	fieldForm
	memberForm
	// callForm is a function or an operator.
	callForm
)

// Expr is a parsed expression.
type Expr struct {
	form form
	// name is that of a field, of a member of args[0], or of a function in capitals.
	name  string
	args  []*Expr
	value row.Value
	// target is the type of a CAST. The Precision of a string is its longest length.
	target row.Type
	// loose lets a name match in any naming style.
	loose bool
	text  string
	// prepared is what a constant argument compiles to, such as a regular expression, for every shape.
	prepared atomic.Value
}

// String returns the start of the expression as it was written.
func (e *Expr) String() string { return shorten(e.text) }

func shorten(text string) string {
	if start := fmt.Sprintf("%.80s", text); start != text {
		return start + "…"
	}
	return text
}

func (e *Expr) contains(match func(*Expr) bool) bool {
	return match(e) || slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.contains(match) })
}

func (e *Expr) isField(name string) bool {
	return e.form == fieldForm && strings.EqualFold(e.name, name)
}

func (e *Expr) reads(field string) bool {
	return e.contains(func(part *Expr) bool { return part.isField(field) })
}

// fields returns the names of the first few fields that the expression reads.
func (e *Expr) fields() (names []string) {
	const most = 8
	e.contains(func(part *Expr) bool {
		if part.form == fieldForm && !slices.Contains(names, part.name) {
			names = append(names, part.name)
		}
		return len(names) == most
	})
	return names
}

// Item is a named expression. In a query, one with no Expr is a star.
type Item struct {
	Name string
	Expr *Expr
}

// view is one LATERAL VIEW.
type view struct {
	Item
	outer bool
}

// Query is a parsed SELECT.
type Query struct {
	items []Item
	from  string
	views []view
	where *Expr
	// explodesFirst means that the items or the condition read what a view yields.
	explodesFirst bool
}
