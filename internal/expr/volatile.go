package expr

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// IsVolatile reports whether the expression reads the clock or draws a random value.
func (e *Expr) IsVolatile() bool { return e.dependsOn(func(string) bool { return false }) }

func (e *Expr) dependsOn(isVolatile func(field string) bool) bool {
	return e.contains(func(part *Expr) bool {
		switch {
		case part.form == fieldForm:
			return isVolatile(part.name)
		case part.form != callForm:
			return false
		default:
			isUnseeded := (part.name == "RAND" || part.name == "RANDOM") && len(part.args) == 0
			return isUnseeded || part.name == "UUID" || part.name == "NOW" || strings.HasPrefix(part.name, "CURRENT_")
		}
	})
}

// IsVolatile reports whether a field of the result may differ between two runs on one row, given which fields of the
// input do. With no field it asks the same of the choice of rows.
func (q *Query) IsVolatile(in *row.Schema, field string, input func(field string) bool) bool {
	isInput := func(name string) bool {
		if position, _ := in.Find(name); position >= 0 {
			name = in.Field(position).Name
		}
		return input(name)
	}
	for _, item := range q.items {
		if item.Expr != nil && strings.EqualFold(item.Name, field) {
			return item.Expr.dependsOn(isInput)
		}
	}
	if field != "" {
		return isInput(field)
	}
	// The elements of a volatile array are covered by this too.
	explodesVolatile := slices.ContainsFunc(q.views, func(v view) bool { return v.Expr.dependsOn(isInput) })
	return explodesVolatile || q.where != nil && q.where.dependsOn(isInput)
}

// Condition returns the start of what follows WHERE, or "".
func (q *Query) Condition() string {
	if q.where == nil {
		return ""
	}
	return q.where.String()
}
