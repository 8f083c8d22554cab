package expr

import (
	"fmt"
	"slices"
	"strings"
)

// reserved words are names only in backticks, or after a dot or AS.
var reserved = strings.Fields(
	`AND AS BETWEEN CASE DISTINCT ELSE FROM HAVING IN IS JOIN LATERAL LIKE NOT OR SELECT THEN UNION WHEN WHERE`,
)

// parser is a position among tokens. After its first error it is at the end, so every loop stops.
type parser struct {
	text      string
	tokens    []token
	at, depth int
	err       error
}

func parse[T any](text string, whole func(*parser) T) (parsed T, err error) {
	tokens, err := tokenize(text)
	if err != nil {
		return parsed, err
	}
	p := &parser{text: text, tokens: tokens}
	result := whole(p)
	if p.peek().kind != endToken {
		p.fail("expected the end")
	}
	if p.err != nil {
		return parsed, p.err
	}
	return result, nil
}

func (p *parser) peek() token { return p.tokens[p.at] }

func (p *parser) next() token {
	taken := p.peek()
	p.at = min(p.at+1, len(p.tokens)-1)
	return taken
}

func (p *parser) fail(format string, args ...any) { p.failAt(p.peek().start, format, args...) }

func (p *parser) failAt(offset int, format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(p.text, offset, fmt.Sprintf(format, args...))
	}
	p.at = len(p.tokens) - 1
}

// sees reports whether these keywords or symbols come next.
func (p *parser) sees(words ...string) bool {
	for i, word := range words {
		if t := p.tokens[p.at+i]; t.kind != wordToken && t.kind != symbolToken || !strings.EqualFold(t.text, word) {
			return false
		}
	}
	return true
}

func (p *parser) take(words ...string) bool {
	seen := p.sees(words...)
	if seen {
		p.at += len(words)
	}
	return seen
}

// takeAny takes one of the words and returns it, or else "".
func (p *parser) takeAny(words ...string) string {
	for _, word := range words {
		if p.take(word) {
			return word
		}
	}
	return ""
}

func (p *parser) expect(words ...string) {
	if !p.take(words...) {
		p.fail("expected %s", strings.Join(words, " "))
	}
}

func (p *parser) seesName() bool {
	t := p.peek()
	return t.kind == quotedNameToken || t.kind == wordToken && !slices.Contains(reserved, strings.ToUpper(t.text))
}

// name takes any word, reserved or not.
func (p *parser) name() string {
	if kind := p.peek().kind; kind != wordToken && kind != quotedNameToken {
		p.fail("expected a name")
	}
	return p.next().text
}

// finish gives an expression the text from start to the last token taken.
func (p *parser) finish(start int, e *Expr) *Expr {
	if p.err == nil {
		e.text = p.text[start:p.tokens[p.at-1].end]
	}
	return e
}

func (p *parser) call(start int, name string, args ...*Expr) *Expr {
	return p.finish(start, &Expr{form: callForm, name: name, args: args})
}

func (p *parser) nested(inner func() *Expr) *Expr {
	p.depth++
	if p.depth > maxDepth {
		p.fail("expressions are nested more than %d deep", maxDepth)
		return &Expr{}
	}
	e := inner()
	p.depth--
	return e
}

func (p *parser) expression() *Expr {
	return p.nested(func() *Expr { return p.chain(p.conjunction, "OR") })
}

func (p *parser) conjunction() *Expr   { return p.chain(p.negation, "AND") }
func (p *parser) concatenation() *Expr { return p.chain(p.sum, "||") }
func (p *parser) sum() *Expr           { return p.chain(p.product, "+", "-") }
func (p *parser) product() *Expr       { return p.chain(p.signed, "*", "/", "%") }

// chain reads operands with operators of one precedence between them.
func (p *parser) chain(operand func() *Expr, operators ...string) *Expr {
	start := p.peek().start
	left := operand()
	for {
		operator := p.takeAny(operators...)
		if operator == "" {
			return left
		}
		left = p.call(start, operator, left, operand())
	}
}

func (p *parser) negation() *Expr {
	start := p.peek().start
	if p.take("NOT") {
		return p.call(start, "NOT", p.nested(p.negation))
	}
	return p.predicate()
}

func (p *parser) predicate() *Expr {
	start := p.peek().start
	args := []*Expr{p.concatenation()}
	if operator := p.takeAny("=", "<>", "!=", "<=", ">=", "<", ">"); operator != "" {
		return p.call(start, operator, args[0], p.concatenation())
	}
	is := p.take("IS")
	not := p.take("NOT")
	var name string
	switch {
	case is:
		name = "IS " + p.takeAny("NULL", "TRUE", "FALSE")
		if name == "IS " {
			p.fail("expected NULL, TRUE or FALSE")
		}
	case p.take("IN"):
		p.expect("(")
		name = "IN"
		args = append(args, p.list()...)
		p.expect(")")
	case p.take("BETWEEN"):
		args = append(args, p.concatenation())
		p.expect("AND")
		name = "BETWEEN"
		args = append(args, p.concatenation())
	case p.take("LIKE"):
		name = "LIKE"
		args = append(args, p.concatenation())
		if p.take("ESCAPE") {
			args = append(args, p.concatenation())
		}
	case not:
		p.fail("expected IN, BETWEEN or LIKE")
	default:
		return args[0]
	}
	if not {
		return p.call(start, "NOT", p.call(start, name, args...))
	}
	return p.call(start, name, args...)
}

func (p *parser) list() []*Expr {
	list := []*Expr{p.expression()}
	for p.take(",") {
		list = append(list, p.expression())
	}
	return list
}

func (p *parser) signed() *Expr {
	start := p.peek().start
	if sign := p.takeAny("-", "+"); sign != "" {
		return p.call(start, sign+"x", p.nested(p.signed))
	}
	e := p.primary()
	for steps := 0; ; steps++ {
		switch {
		case steps > maxDepth:
			p.fail("a path has more than %d steps", maxDepth)
			return e
		case p.sees(".", "*"):
			p.fail("a star cannot follow a dot; name each member")
		case p.take("."):
			e = p.finish(start, &Expr{form: memberForm, name: p.name(), args: []*Expr{e}})
		case p.take("["):
			index := p.expression()
			p.expect("]")
			e = p.call(start, "[]", e, index)
		case p.take("AT", "TIME", "ZONE"):
			e = p.call(start, "AT TIME ZONE", e, p.primary())
		default:
			return e
		}
	}
}
