package expr

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// KeepsFields reports whether every field of a shape surely comes out of the query with its value.
func (q *Query) KeepsFields(in *row.Schema) bool {
	selected := func(name string) bool {
		return slices.ContainsFunc(q.items, func(item Item) bool { return item.isField(name) })
	}
	starred := slices.Contains(q.items, Item{})
	if in.Open() {
		return starred && !slices.ContainsFunc(q.items, Item.mayMask)
	}
	for _, name := range in.Names() {
		replaced := slices.ContainsFunc(q.items, func(item Item) bool { return strings.EqualFold(item.Name, name) })
		if !selected(name) && (replaced || !starred) {
			return false
		}
	}
	return true
}

func (item Item) isField(name string) bool { return item.Expr != nil && item.Expr.isField(name) }

// mayMask reports whether an item changes the field of its own name, or may put a constant in its place.
func (item Item) mayMask() bool {
	if item.Expr == nil || item.isField(item.Name) {
		return false
	}
	return item.Expr.reads(item.Name) || len(item.Expr.fields()) == 0
}
