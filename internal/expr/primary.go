package expr

import (
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
)

// ParseExpression reads one expression.
func ParseExpression(text string) (*Expr, error) { return parse(text, (*parser).expression) }

func (p *parser) primary() *Expr {
	first := p.peek()
	literal := func(value row.Value) *Expr { return p.finish(first.start, &Expr{value: value}) }
	switch {
	case first.kind == stringToken:
		return literal(row.StringValue(p.next().text))
	case first.kind == numberToken:
		if whole, err := strconv.ParseInt(p.next().text, 10, 64); err == nil {
			return literal(row.IntValue(whole))
		}
		number, _ := row.Coercer{}.To(row.StringValue(first.text), decimalType)
		return literal(number)
	case p.take("NULL"):
		return literal(row.NullValue())
	case p.take("TRUE"):
		return literal(row.BoolValue(true))
	case p.take("FALSE"):
		return literal(row.BoolValue(false))
	case p.take("CASE"):
		return p.choice(first.start)
	case p.take("("):
		inner := p.expression()
		p.expect(")")
		return p.call(first.start, "()", inner)
	case p.sees("SELECT"):
		p.fail("subqueries are not supported")
	case !p.seesName():
		p.fail("expected a value, a field or a function")
	case first.kind == wordToken:
		return p.word()
	}
	return p.finish(first.start, &Expr{form: fieldForm, name: p.next().text})
}

// word reads what starts with a bare word: a function, a literal such as DATE '2024-03-01', or a field.
func (p *parser) word() *Expr {
	first := p.next()
	name := strings.ToUpper(first.text)
	target, isType := typeNamed(name)
	switch {
	case p.take("("):
		e := p.arguments(first.start, name)
		p.expect(")")
		return p.finish(first.start, e)
	case isType && isTemporal(target.Kind) && p.peek().kind == stringToken:
		e := p.call(first.start, "CAST", p.primary())
		e.target = target
		return e
	case name == "CURRENT_DATE" || name == "CURRENT_TIME" || name == "CURRENT_TIMESTAMP":
		return p.call(first.start, name)
	default:
		return p.finish(first.start, &Expr{form: fieldForm, name: first.text})
	}
}

func (p *parser) arguments(start int, name string) *Expr {
	e := &Expr{form: callForm, name: name}
	switch {
	case name == "CAST" || name == "TRY_CAST":
		e.args = []*Expr{p.expression()}
		p.expect("AS")
		e.target = p.typeName()
	case name == "EXTRACT":
		part := p.next()
		p.expect("FROM")
		e.args = []*Expr{p.expression(), {value: row.StringValue(part.text), text: part.text}}
	case name == "POSITION":
		e.args = []*Expr{p.nested(p.concatenation)}
		if p.takeAny("IN", ",") != "" {
			e.args = append(e.args, p.list()...)
		}
	case functions[name].compile == nil:
		p.failAt(start, "%s", unknownFunction(name))
	case !p.sees(")"):
		e.args = p.list()
	}
	if f := functions[name]; len(e.args) < f.least || len(e.args) > f.most {
		p.failAt(start, "%s takes %s, not %d", name, f.arity(), len(e.args))
	}
	return e
}

// choice reads the rest of a CASE. Its last argument is always the ELSE.
func (p *parser) choice(start int) *Expr {
	name := "MULTI_IF"
	args := []*Expr(nil)
	if !p.sees("WHEN") {
		name = "CASE"
		args = append(args, p.expression())
	}
	p.expect("WHEN")
	for more := true; more; more = p.take("WHEN") {
		args = append(args, p.expression())
		p.expect("THEN")
		args = append(args, p.expression())
	}
	otherwise := &Expr{value: row.NullValue(), text: "NULL"}
	if p.take("ELSE") {
		otherwise = p.expression()
	}
	p.expect("END")
	return p.call(start, name, append(args, otherwise)...)
}

var typeSynonyms = map[string]string{
	"VARCHAR":     "string",
	"CHAR":        "string",
	"TEXT":        "string",
	"BINARY":      "bytes",
	"INTEGER":     "int",
	"DATETIME":    "timestamp",
	"TIMESTAMPTZ": "timestamp_tz",
}

func typeNamed(name string) (row.Type, bool) {
	if name == "DECIMAL" || name == "NUMERIC" {
		return decimalType, true
	}
	if synonym, found := typeSynonyms[name]; found {
		name = synonym
	}
	t, err := row.ParseType(name)
	return t, err == nil && t.Kind != row.Null && t.Kind < row.Array
}

func (p *parser) typeName() row.Type {
	start := p.peek().start
	t, known := typeNamed(strings.ToUpper(p.name()))
	switch {
	case !known:
		p.failAt(
			start,
			"expected STRING, BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p,s), BYTES, DATE, TIME, "+
				"TIMESTAMP or TIMESTAMP_TZ",
		)
	case t.Kind == row.Timestamp && p.take("WITH", "TIME", "ZONE"):
		t.Kind = row.Instant
	case (t.Kind == row.Decimal || t.Kind == row.String) && p.take("("):
		t.Precision = p.size()
		if t.Kind == row.Decimal && p.take(",") {
			t.Scale = p.size()
		}
		p.expect(")")
		if t.Precision < max(1, t.Scale) || t.Kind == row.Decimal && t.Precision > maxDigits {
			p.failAt(start, "a size must be at least 1; a decimal's is at most %d, and no less than its scale", maxDigits)
		}
	}
	return t
}

func (p *parser) size() int {
	size, err := strconv.Atoi(p.peek().text)
	if err != nil || p.peek().kind != numberToken {
		p.fail("expected a whole number")
	}
	p.next()
	return size
}
