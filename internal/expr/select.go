package expr

import (
	"fmt"
	"slices"
	"strings"
)

// ParseQuery reads a SELECT.
func ParseQuery(text string) (*Query, error) {
	q, err := parse(text, (*parser).query)
	if err != nil {
		return nil, err
	}
	q.explodesFirst = slices.ContainsFunc(q.views, q.readsElementsOf)
	for _, v := range q.views {
		for _, item := range q.items {
			if q.explodesFirst && item.Expr != nil && v.Expr.reads(item.Name) && !item.Expr.reads(item.Name) {
				return nil, fmt.Errorf(
					"EXPLODE(%s) runs before the columns are selected, since they read its elements, so it cannot use the column %s",
					v.Expr, item.Name)
			}
		}
	}
	return q, nil
}

// ParseAssignments reads a list of "expression AS field". A field may be a dotted path.
func ParseAssignments(text string) ([]Item, error) {
	return parse(text, func(p *parser) (items []Item) {
		for more := true; more; more = p.take(",") {
			items = p.item(items, true)
		}
		return items
	})
}

// readsElementsOf reports whether the items or the condition need a view to have run. In EXPLODE(x) AS x,
// a bare x is the array, as in SeaTunnel, but only an element has members.
func (q *Query) readsElementsOf(v view) bool {
	shadows := v.Expr.reads(v.Name)
	isElement := func(e *Expr) bool {
		if shadows {
			return e.form == memberForm && e.args[0].isField(v.Name)
		}
		return e.isField(v.Name)
	}
	return q.where != nil && q.where.contains(isElement) ||
		slices.ContainsFunc(q.items, func(item Item) bool { return item.Expr != nil && item.Expr.contains(isElement) })
}

func (p *parser) query() *Query {
	q := &Query{}
	p.expect("SELECT")
	p.refuse("DISTINCT")
	for more := true; more; more = p.take(",") {
		if p.take("*") {
			q.items = append(q.items, Item{})
		} else {
			q.items = p.item(q.items, false)
		}
	}
	if p.take("FROM") {
		if p.sees("(") {
			p.fail("subqueries are not supported")
		}
		for more := true; more; more = p.take(".") {
			q.from = p.name()
		}
	} else if p.peek().kind != endToken && !p.sees("WHERE") {
		p.fail("expected a comma or FROM")
	}
	for p.take("LATERAL") {
		q.views = append(q.views, p.view())
	}
	if p.take("WHERE") {
		q.where = p.expression()
	}
	p.refuse("GROUP BY", "ORDER BY", "HAVING", "LIMIT", "UNION", "JOIN", "INNER JOIN", "LEFT JOIN", "RIGHT JOIN",
		"FULL JOIN", "CROSS JOIN")
	followsTable := q.where == nil && len(q.views) == 0
	if followsTable && (p.seesName() || p.sees("AS") || p.sees(",")) {
		p.fail("table aliases and joins are not supported")
	}
	p.take(";")
	return q
}

func (p *parser) refuse(clauses ...string) {
	for _, clause := range clauses {
		if p.sees(strings.Fields(clause)...) {
			p.fail("%s is not supported: a query sees one row at a time", clause)
		}
	}
}

func (p *parser) view() (v view) {
	p.expect("VIEW")
	v.outer = p.take("OUTER")
	p.expect("EXPLODE", "(")
	v.Expr = p.expression()
	p.expect(")")
	if p.seesName() { // Hive names the view too.
		p.next()
	}
	p.expect("AS")
	v.Name = p.name()
	return v
}

// item reads one more item.
func (p *parser) item(earlier []Item, needsName bool) []Item {
	start := p.peek().start
	item := Item{Expr: p.expression()}
	switch {
	case p.take("AS") || p.seesName():
		for item.Name = p.name(); needsName && p.take("."); {
			item.Name += "." + p.name()
		}
	case needsName:
		p.fail("expected AS and the name of a field")
	case item.Expr.form == fieldForm || item.Expr.form == memberForm:
		item.Name = item.Expr.name
	default:
		item.Name = item.Expr.text
	}
	if slices.ContainsFunc(earlier, func(other Item) bool { return other.Name == item.Name }) {
		p.failAt(start, "the field %q is made twice", item.Name)
	}
	return append(earlier, item)
}
