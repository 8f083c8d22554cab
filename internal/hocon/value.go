package hocon

import (
	"slices"
	"strings"
)

// assignedValue reads what follows a key's = sign, which may be on a later line.
func (p *parser) assignedValue(at site) (expression, *Error) {
	p.skipBlank()
	onLaterLine := p.line > at.Line && !strings.ContainsRune(`{["$`, p.peek())
	// Without this, the next line's key would be taken for the value.
	if strings.ContainsRune(",}]", p.peek()) || p.peek() == endOfText ||
		onLaterLine && strings.ContainsAny(p.restOfLine(), "={") {
		return nil, at.errorf("has no value").
			Suggest(`write "" for an empty one, and put one that starts with # or // in double quotes`)
	}
	return p.value()
}

// value reads the parts that stand side by side up to a comma, a closing bracket or the line's end.
func (p *parser) value() (expression, *Error) {
	var parts concatenation
	for {
		space := p.spaces()
		if p.atComment() && space == "" && p.cutsText(parts) {
			return nil, p.errorf("# and // start a comment, which would cut this value short").Suggest(useQuotes)
		}
		if p.atComment() || p.peek() == endOfText || strings.ContainsRune("\n,}]", p.peek()) {
			return p.finishValue(parts)
		}
		if len(parts) > 0 && isStructure(parts[len(parts)-1]) && !strings.ContainsRune("{[$", p.peek()) {
			return nil, p.errorf("there is more after the closing bracket").
				Suggest("put a comma or a new line before the next key, or quote a value that has brackets")
		}
		part, err := p.part()
		if err != nil {
			return nil, err
		}
		if space != "" && len(parts) > 0 {
			parts = append(parts, gap(space))
		}
		parts = append(parts, part)
	}
}

func isStructure(e expression) bool {
	switch e.(type) {
	case list, *object:
		return true
	}
	return false
}

// cutsText reports whether the comment ahead looks like the middle of an unquoted word.
func (p *parser) cutsText(parts concatenation) bool {
	if len(parts) == 0 {
		return false
	}
	switch last := parts[len(parts)-1].(type) {
	case literal:
		after := strings.TrimLeft(p.restOfLine(), "#/")
		spaced := after == "" || strings.IndexFunc(after, isSpace) == 0
		return !last.quoted && (p.inPassword() || last.kind == String && !spaced)
	case reference:
		return strings.HasPrefix(p.rest, "//") && !strings.HasPrefix(p.rest, "// ")
	}
	return false
}

func (p *parser) finishValue(parts concatenation) (expression, *Error) {
	if len(parts) == 0 {
		return nil, p.errorf("expected a value").Suggest("look for a stray comma or bracket")
	}
	first, _ := parts[0].(literal)
	last, _ := parts[len(parts)-1].(literal)
	if !first.quoted && !last.quoted && strings.HasPrefix(first.text, "'") && strings.HasSuffix(last.text, "'") {
		return nil, p.errorf("single quotes cannot enclose a text").Suggest("use double quotes")
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	for i, part := range parts {
		if variable, ok := part.(reference); ok && p.inPassword() {
			variable.mayBePassword = true
			parts[i] = variable
		}
	}
	return parts, nil
}

func (p *parser) part() (expression, *Error) {
	switch {
	case p.peek() == '{':
		members := &object{ofPlugins: holdsPlugins(p.keys)}
		return members, p.braces(members)
	case p.peek() == '[':
		return p.list()
	case p.peek() == '"':
		text, err := p.quoted()
		return literal{kind: String, text: text, quoted: true}, err
	case p.accept("${"):
		return p.reference()
	}
	text, err := p.unquoted()
	switch {
	case err != nil:
		return nil, err
	case text == "":
		return nil, p.unexpectedSymbol()
	case text == "null":
		return literal{kind: Null, text: text}, nil
	case text == "true" || text == "false":
		return literal{kind: Bool, text: text}, nil
	case number.FindString(text) == text:
		return literal{kind: Number, text: text}, nil
	}
	return literal{kind: String, text: text}, nil
}

func (p *parser) unexpectedSymbol() *Error {
	const orSeparate = useQuotes + ", or a comma before the next key"
	switch {
	case p.inPassword():
		return p.errorf("an unquoted value cannot have symbols in it").Suggest(orSeparate)
	case p.peek() == '=' || p.peek() == ':':
		return p.errorf("an unquoted value cannot have %c in it", p.peek()).Suggest(orSeparate)
	}
	return p.errorf("an unquoted value cannot have %c in it", p.peek()).Suggest(useQuotes)
}

func (p *parser) list() (expression, *Error) {
	opened := p.here()
	outerKeys := p.keys
	p.accept("[")
	defer func() {
		p.depth--
		p.keys = outerKeys
	}()
	if err := p.descend(1); err != nil {
		return nil, err
	}
	if holdsPlugins(p.keys) {
		// In the JSON form it is the list that holds the plugins, and not its items.
		p.keys = append(slices.Clip(p.keys), "")
	}
	items := list{}
	for {
		p.skipBlank()
		if p.accept("]") {
			return items, nil
		}
		if p.peek() == endOfText || p.peek() == '}' {
			return nil, opened.errorf("this [ is never closed").Suggest("add the missing ]")
		}
		at := p.here()
		value, err := p.value()
		if err != nil {
			return nil, err
		}
		items = append(items, located{at, value})
		p.skipBlank()
		p.accept(",")
	}
}

// reference reads what follows "${".
func (p *parser) reference() (expression, *Error) {
	end := strings.IndexAny(p.rest, "}\n")
	if end < 0 || p.rest[end] != '}' {
		return nil, p.errorf("this ${ is never closed").Suggest("add the missing }, or " + useQuotes)
	}
	inside, err := p.takeText(end)
	if err != nil {
		return nil, err
	}
	p.accept("}")
	found := reference{scope: p.scope}
	inside, found.optional = strings.CutPrefix(strings.TrimSpace(inside), "?")
	name, fallback, hasFallback := strings.Cut(inside, ":")
	found.name = strings.ReplaceAll(strings.TrimSpace(name), `"`, "")
	if hasFallback {
		found.fallback = new(strings.TrimSpace(fallback))
	}
	if found.name == "" {
		return nil, p.errorf("a variable needs a name").Suggest("write ${name}, or " + useQuotes)
	}
	return found, nil
}
