package hocon

import (
	"os"
	"slices"
	"strings"
)

const (
	// maxExpansion bounds the bytes that references and variables add, since each can double a value.
	maxExpansion = 16 << 20
	// nodeCost is what a node counts for against maxExpansion, besides its text.
	nodeCost = 64
	// maxChain bounds how many values may wait on one another.
	maxChain = 1000
)

type resolver struct {
	root  *object
	vars  map[string]string
	log   *fileLog
	spent int
	chain int
}

func resolve(at site, root *object, vars map[string]string, log *fileLog) (*Node, *Error) {
	node, err := (&resolver{root: root, vars: vars, log: log}).object(at, root)
	if err != nil {
		return nil, err
	}
	for _, child := range node.Children {
		child.Referenced = root.byKey[child.Key].referenced
	}
	return node, nil
}

// evaluate returns nil for an optional reference that is not set.
func (r *resolver) evaluate(at site, written expression) (*Node, *Error) {
	switch written := written.(type) {
	case literal:
		node := &Node{Position: at.Position, Kind: written.kind, Text: written.text}
		if written.quoted {
			return node, r.fillVariables(at, node)
		}
		return node, nil
	case reference:
		return r.substitute(at, written)
	case concatenation:
		return r.concatenate(at, written)
	case list:
		return r.list(at, written)
	case addition:
		return r.list(at, list{{at, written.item}})
	case *object:
		return r.object(at, written)
	}
	return nil, at.errorf("expected a value")
}

func (r *resolver) list(at site, items list) (*Node, *Error) {
	node := &Node{Position: at.Position, Kind: List}
	for _, item := range items {
		child, err := r.evaluate(item.site, item.value)
		if err != nil {
			return nil, err
		}
		if child != nil {
			node.Children = append(node.Children, child)
		}
	}
	return node, nil
}

func (r *resolver) object(at site, written *object) (*Node, *Error) {
	node := &Node{Position: at.Position, Kind: Object}
	for _, m := range written.members {
		value, err := r.member(m)
		if err != nil {
			return nil, err
		}
		if value != nil {
			child := *value
			child.Key = m.key
			child.label = m.label
			node.Children = append(node.Children, &child)
		}
	}
	return node, nil
}

func (r *resolver) member(m *member) (*Node, *Error) {
	if m.busy {
		return r.layers(m, m.visible)
	}
	return r.layers(m, len(m.layers))
}

// layers returns the value that the first count assignments give a key.
func (r *resolver) layers(m *member, count int) (*Node, *Error) {
	if value, done := m.resolved[count]; done || count == 0 {
		return value, nil
	}
	layer := m.layers[count-1]
	wasBusy := m.busy
	wasVisible := m.visible
	m.busy = true
	m.visible = count - 1
	r.chain++
	defer func() {
		m.busy = wasBusy
		m.visible = wasVisible
		r.chain--
	}()
	if r.chain > maxChain {
		return nil, layer.errorf("more than %d values depend on one another", maxChain)
	}

	value, err := r.evaluate(layer.site, layer.value)
	if err != nil {
		return nil, err
	}
	_, adding := layer.value.(addition)
	if adding || value == nil || value.Kind == Object {
		under, err := r.layers(m, count-1)
		switch {
		case err != nil:
			return nil, err
		case !adding || under == nil:
			value = Merge(under, value)
		case under.Kind == List:
			value.Children = slices.Concat(under.Children, value.Children)
		default:
			return nil, layer.errorf("+= adds to a list, and this is not one")
		}
	}
	if m.resolved == nil {
		m.resolved = map[int]*Node{}
	}
	m.resolved[count] = value
	return value, nil
}

// lookup finds a path in an object that may be only partly resolved, so a value can name its neighbour.
func (r *resolver) lookup(in *object, path string) (*Node, *Error) {
	if m := in.byKey[path]; m != nil {
		m.referenced = true
		return r.member(m)
	}
	for end := range len(path) {
		rest, ok := cutKey(path[end:], "")
		if !ok || in.byKey[path[:end]] == nil {
			continue
		}
		if found, err := r.lookupUnder(in.byKey[path[:end]], rest); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

func (r *resolver) lookupUnder(m *member, path string) (*Node, *Error) {
	m.referenced = true
	if inner, ok := m.top().(*object); ok && (m.busy || len(m.layers) == 1) {
		if found, err := r.lookup(inner, path); found != nil || err != nil || !m.busy {
			return found, err
		}
	}
	value, err := r.member(m)
	return value.find(path), err
}

func (r *resolver) substitute(at site, ref reference) (*Node, *Error) {
	if ref.name == fileVariable && ref.fallback != nil {
		text, err := r.readVariable(at, *ref.fallback)
		if err != nil {
			return nil, err
		}
		return &Node{Position: at.Position, Kind: String, Text: text, fromVariable: true}, r.spend(at, len(text))
	}
	found, err := r.fromFile(ref)
	if err != nil {
		return nil, err
	}
	if found == nil {
		text, ok := r.fromOutside(ref)
		if !ok && ref.optional {
			return nil, nil
		}
		if !ok {
			return nil, unresolved(at, ref)
		}
		found = &Node{Kind: String, Text: text, fromVariable: true}
	}
	value := *found
	value.Position = at.Position
	value.Key = ""
	value.label = ""
	return &value, r.spend(at, weight(found))
}

func (r *resolver) fromFile(ref reference) (*Node, *Error) {
	if ref.scope != "" {
		if found, err := r.lookup(r.root, ref.scope+pathSeparator+ref.name); found != nil || err != nil {
			return found, err
		}
	}
	return r.lookup(r.root, ref.name)
}

func (r *resolver) fromOutside(ref reference) (string, bool) {
	if IsPlaceholder(ref.name) {
		if ref.fallback != nil {
			return "${" + ref.name + ":" + *ref.fallback + "}", true
		}
		return "${" + ref.name + "}", true
	}
	text, ok := os.LookupEnv(ref.name)
	if !ok {
		text, ok = r.vars[ref.name]
	}
	if text == "" && ref.fallback != nil {
		return *ref.fallback, true
	}
	return text, ok
}

func unresolved(at site, ref reference) *Error {
	if ref.mayBePassword {
		return at.errorf("has a variable that is not set").Suggest("set it, or " + useQuotes)
	}
	name := SafeName(ref.name)
	return at.errorf("the variable %s is not set, or depends on itself", name).
		Suggest("set it in the environment, or pass -i %s=...", name)
}

func (r *resolver) spend(at site, cost int) *Error {
	r.spent += cost
	if r.spent > maxExpansion {
		return at.errorf("variables expand to more than %d MiB", maxExpansion>>20)
	}
	return nil
}

func weight(n *Node) int {
	total := nodeCost + len(n.Key) + len(n.Text)
	for _, child := range n.Children {
		total += weight(child)
	}
	return total
}

// concatenate joins texts, appends lists or merges objects.
func (r *resolver) concatenate(at site, parts concatenation) (*Node, *Error) {
	var text strings.Builder
	var values []*Node
	for _, part := range parts {
		if space, ok := part.(gap); ok {
			text.WriteString(string(space))
			continue
		}
		value, err := r.evaluate(at, part)
		if err != nil {
			return nil, err
		}
		if value != nil {
			values = append(values, value)
			text.WriteString(value.Text)
		}
	}
	if len(values) == 0 {
		return nil, nil
	}
	joined := &Node{Position: at.Position, Kind: max(values[0].Kind, String)}
	for _, value := range values {
		switch {
		case max(value.Kind, String) != joined.Kind:
			return nil, at.errorf("text, lists and blocks cannot be joined to one another").
				Suggest("put a comma between them, or " + useQuotes)
		case joined.Kind == List:
			joined.Children = append(joined.Children, value.Children...)
		case joined.Kind == Object:
			if err := r.spend(at, nodeCost*len(joined.Children)); err != nil {
				return nil, err
			}
			joined = Merge(joined, value)
		default:
			joined.Text = text.String()
		}
	}
	return joined, nil
}
