package hocon

import (
	"slices"
	"strings"
)

// maxDepth bounds the nesting of objects, lists and includes.
const maxDepth = 64

// Parse reads a job file's text. Includes are found beside file, and vars are the -i variables.
// Each of the root's source, transform and sink is a List of objects that have a plugin_name.
// The error is an *Error.
func Parse(file string, text []byte, vars map[string]string) (*Node, error) {
	root, err := parse(file, text, vars)
	if err != nil {
		return nil, err
	}
	return root, nil
}

func parse(file string, text []byte, vars map[string]string) (*Node, *Error) {
	written := &object{}
	files := &fileSet{log: &fileLog{}}
	if err := (&parser{scanner: scanner{file: file}, files: files}).document(text, written); err != nil {
		return nil, err
	}
	root, err := resolve(site{Position: Position{file, 1}}, written, vars, files.log)
	if err != nil {
		return nil, err
	}
	if err := listPlugins(root); err != nil {
		return nil, err
	}
	root = root.withPaths("", files.log)
	root.Warnings = files.warnings
	return root, nil
}

// parser reads one file.
type parser struct {
	scanner
	files *fileSet
	// keys lead from the root to the value being read; scope is where this file was included.
	keys  []string
	scope string
	depth int
}

// document adds a file's members to an object.
func (p *parser) document(raw []byte, into *object) *Error {
	leave, err := p.files.enter(p.file, len(raw))
	if err != nil {
		return p.errorf("%v", err)
	}
	defer leave()
	p.rest, err = normalize(raw)
	if err != nil {
		return p.errorf("%v", err).Suggest("save it as UTF-8")
	}
	p.line = 1
	p.skipBlank()
	if p.peek() != '{' {
		return p.members(into, nil)
	}
	if err := p.braces(into); err != nil {
		return err
	}
	p.skipBlank()
	if p.peek() != endOfText {
		return p.errorf("there is more after the closing }").Suggest("check that the braces pair up")
	}
	return nil
}

func (p *parser) braces(into *object) *Error {
	opened := p.here()
	p.accept("{")
	return p.members(into, &opened)
}

// members reads up to the brace that matches opened, or to the end of the file if that is nil.
func (p *parser) members(into *object, opened *site) *Error {
	afterPassword := false
	for {
		p.skipBlank()
		switch next := p.peek(); {
		case next == endOfText && opened == nil:
			return nil
		case next == endOfText:
			return opened.errorf("this { is never closed").Suggest("add the missing }")
		case next == '}' && opened == nil:
			return p.errorf("this } closes nothing").Suggest("check that the braces pair up")
		case p.accept("}"):
			return nil
		}
		var err *Error
		if p.atInclude() {
			afterPassword = false
			err = p.include(into)
		} else {
			afterPassword, err = p.member(into, afterPassword)
		}
		if err != nil {
			return err
		}
		// In password = a,b=c the key b is most likely the rest of the password.
		afterPassword = afterPassword && p.peek() == ',' && !strings.HasPrefix(p.rest, ", ")
		p.skipBlank()
		p.accept(",")
	}
}

type key struct{ name, label string }

// member reads one assignment, and reports whether it was of an unquoted password.
func (p *parser) member(into *object, hideKey bool) (barePassword bool, err *Error) {
	start := p.here()
	keys, err := p.keyPath()
	if err != nil {
		return false, err
	}
	p.skipBlank()
	adding := p.accept("+=")
	if !adding && !p.accept("=") && !p.accept(":") && p.peek() != '{' {
		return false, start.errorf("expected = or { after a key").
			Suggest("write key = value, and put a value that has commas or symbols in double quotes")
	}

	outerPath := p.path
	outerKeys := p.keys
	outerDepth := p.depth
	defer func() {
		p.path = outerPath
		p.keys = outerKeys
		p.depth = outerDepth
	}()
	if err := p.descend(len(keys)); err != nil {
		return false, err
	}
	for i := range keys {
		if hideKey || p.inPassword() {
			keys[i].label = hidden
		}
		p.path = joinPath(p.path, keys[i].label)
		p.keys = append(slices.Clip(p.keys), keys[i].name)
	}

	value := located{site: site{start.Position, p.path}}
	value.value, err = p.assignedValue(value.site)
	if err != nil {
		return false, err
	}
	text, isLiteral := value.value.(literal)
	barePassword = (hideKey || p.inPassword()) && isLiteral && !text.quoted
	if adding {
		value.value = addition{value.value}
	}
	for i := len(keys) - 1; i > 0; i-- {
		parent := &object{ofPlugins: holdsPlugins(p.keys[:len(outerKeys)+i])}
		parent.assign(keys[i].name, keys[i].label, value)
		value.value = parent
	}
	into.assign(keys[0].name, keys[0].label, value)
	return barePassword, nil
}

func (p *parser) inPassword() bool { return len(p.keys) > 0 && isPasswordKey(p.keys[len(p.keys)-1]) }

func (p *parser) descend(levels int) *Error {
	p.depth += levels
	if p.depth > maxDepth {
		return p.errorf("values are nested more than %d deep", maxDepth)
	}
	return nil
}

// keyPath reads a key, or several that are joined by ->.
func (p *parser) keyPath() ([]key, *Error) {
	var keys []key
	var pieces []string
	add := func(space, piece string) {
		if len(pieces) > 0 {
			piece = space + piece
		}
		pieces = append(pieces, piece)
	}
	endKey := func() bool {
		if len(pieces) == 0 {
			return false
		}
		label := SafeName(pieces[0])
		if len(pieces) > 1 {
			label = strings.TrimSuffix(label, hidden) + hidden
		}
		keys = append(keys, key{strings.Join(pieces, ""), label})
		pieces = nil
		return true
	}
	for {
		space := p.spaces()
		if p.peek() == '"' {
			text, err := p.quoted()
			if err != nil {
				return nil, err
			}
			add(space, text)
			continue
		}
		text, err := p.unquoted()
		if err != nil {
			return nil, err
		}
		if text == "" {
			if !endKey() {
				return nil, p.errorf("expected a key").Suggest("look for a stray comma, bracket or symbol")
			}
			return keys, nil
		}
		for i, piece := range strings.Split(text, pathSeparator) {
			if i > 0 && !endKey() {
				return nil, p.errorf("expected a key before %s", pathSeparator)
			}
			if piece != "" {
				add(space, piece)
			}
		}
	}
}
