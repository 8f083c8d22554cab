package hocon

// expression is a value as it is written: a literal, a gap, a reference, a concatenation, a list,
// an *object or an addition.
type expression interface{ isExpression() }

type literal struct {
	kind   Kind
	text   string
	quoted bool
}

// gap is the white space between two parts of a concatenation.
type gap string

// reference is an unquoted ${name}, ${?name} or ${name:fallback}.
type reference struct {
	name     string
	optional bool
	fallback *string
	// scope is the path of the object into which the reference's file was included.
	scope string
	// mayBePassword is set where the reference could be an accident of an unquoted password.
	mayBePassword bool
}

type concatenation []expression

type list []located

// addition is the item of a += assignment.
type addition struct{ item expression }

func (literal) isExpression()       {}
func (gap) isExpression()           {}
func (reference) isExpression()     {}
func (concatenation) isExpression() {}
func (list) isExpression()          {}
func (addition) isExpression()      {}
func (*object) isExpression()       {}

// site is where a value is written.
type site struct {
	Position
	path string
}

func (s site) errorf(format string, args ...any) *Error {
	return (&Node{Position: s.Position, Path: s.path}).Errorf(format, args...)
}

type located struct {
	site
	value expression
}

// object holds members in the order of their first mention.
type object struct {
	members []*member
	byKey   map[string]*member
	// ofPlugins keeps members of the same name apart.
	ofPlugins bool
}

// member is a key with each value that it is given, oldest first. Which of them count is known only
// once references are resolved.
type member struct {
	key, label string
	layers     []located
	referenced bool

	// resolved[n] is the value of the first n layers.
	resolved map[int]*Node
	// While a layer is being resolved, a reference to its own key sees only the layers under it.
	busy    bool
	visible int
}

func (o *object) assign(key, label string, value located) {
	existing := o.byKey[key]
	if existing == nil || o.ofPlugins {
		added := &member{key: key, label: label, layers: []located{value}}
		o.members = append(o.members, added)
		if o.byKey == nil {
			o.byKey = map[string]*member{}
		}
		o.byKey[key] = added
		return
	}
	earlier, wasObject := existing.top().(*object)
	later, isObject := value.value.(*object)
	if !wasObject || !isObject {
		existing.layers = append(existing.layers, value)
		return
	}
	for _, m := range later.members {
		for _, layer := range m.layers {
			earlier.assign(m.key, m.label, layer)
		}
	}
}

func (m *member) top() expression { return m.layers[len(m.layers)-1].value }
