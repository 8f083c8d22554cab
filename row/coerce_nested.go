package row

import (
	"slices"

	"github.com/spillway/spillway/row/jsonscan"
)

// toNested checks an array, a map or a nested row as far as its first fault, and rewrites it as compact
// JSON of its declared types.
func (c Coercer) toNested(v Value, t Type) (Value, *Rejection) {
	nested := v
	if v.kind == String {
		// JSON columns often arrive as text. Text that does not parse is Absent, and is refused below.
		nested, _ = ParseJSON(v.text)
	}
	isRow := t.Kind == Object && len(t.Fields) > 0
	byPosition := isRow && nested.kind == Array
	if nested.kind != t.Kind && !byPosition {
		return refuse(v, BadValue, "is not an "+t.Kind.String())
	}
	if !isRow && t.Key == nil && t.Element == nil {
		return Value{kind: t.Kind, text: jsonscan.Compact(nested.text)}, nil
	}

	scanner := jsonscan.New(nested.text)
	scanner.Peek()
	json := make([]byte, 0, len(nested.text))
	var rejection *Rejection
	switch {
	case isRow:
		json, rejection = c.appendRow(json, &scanner, t.Fields)
	case t.Kind == Array:
		json, rejection = c.appendArray(json, &scanner, orAny(t.Element))
	default:
		json, rejection = c.appendMap(json, &scanner, orAny(t.Key), orAny(t.Element))
	}
	switch err := scanner.Err(); {
	case err != nil && err.OverLimit:
		return refuse(v, TooLarge, "has "+err.Error())
	case err != nil:
		return refuse(v, BadValue, "is not valid JSON: "+err.Error())
	case rejection != nil:
		return Value{}, rejection
	default:
		return Value{kind: t.Kind, text: string(json)}, nil
	}
}

func (c Coercer) appendArray(dst []byte, scanner *jsonscan.Scanner, elementType Type) ([]byte, *Rejection) {
	dst = append(dst, '[')
	for i := 0; scanner.Element(i); i++ {
		element, rejection := c.To(tokenValue(scanner.Value()), elementType)
		if rejection != nil {
			return nil, within("an element", rejection)
		}
		dst = element.AppendJSON(appendComma(dst, i))
	}
	return append(dst, ']'), nil
}

func (c Coercer) appendMap(dst []byte, scanner *jsonscan.Scanner, keyType, valueType Type) ([]byte, *Rejection) {
	dst = append(dst, '{')
	seen := map[Value]bool{}
	for i := 0; scanner.Member(i); i++ {
		key, rejection := c.To(StringValue(scanner.Name().Text()), keyType)
		if rejection == nil && seen[key] {
			_, rejection = refuse(key, BadValue, "appears twice")
		}
		if rejection != nil {
			return nil, within("a key", rejection)
		}
		seen[key] = true
		value, rejection := c.To(tokenValue(scanner.Value()), valueType)
		if rejection != nil {
			return nil, within("a value", rejection)
		}
		dst = value.AppendJSON(append(appendKey(appendComma(dst, i), key), ':'))
	}
	return append(dst, '}'), nil
}

func (c Coercer) appendRow(dst []byte, scanner *jsonscan.Scanner, fields []Field) ([]byte, *Rejection) {
	values, rejection := readRow(scanner, fields)
	if rejection != nil {
		return nil, rejection
	}
	dst = append(dst, '{')
	for i, field := range fields {
		value, rejection := c.To(values[i], field.Type)
		if rejection != nil {
			return nil, within("a field "+field.Name, rejection)
		}
		dst = value.AppendJSON(append(jsonscan.AppendQuoted(appendComma(dst, i), field.Name), ':'))
	}
	return append(dst, '}'), nil
}

// readRow reads the fields of an object by name, or those of an array by position.
func readRow(scanner *jsonscan.Scanner, fields []Field) ([]Value, *Rejection) {
	values := make([]Value, len(fields))
	if scanner.Peek() == '[' {
		for i := 0; i < len(values) && scanner.Element(i); i++ {
			values[i] = tokenValue(scanner.Value())
		}
		return values, nil
	}
	for i := 0; scanner.Member(i); i++ {
		name := scanner.Name().Text()
		token := scanner.Value()
		position := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
		if position < 0 {
			continue
		}
		if values[position].kind != Absent {
			return nil, within("a field "+name, Reject(BadValue, "", "appears twice"))
		}
		values[position] = tokenValue(token)
	}
	return values, nil
}

// within turns a predicate about a part into one about the whole.
func within(part string, r *Rejection) *Rejection {
	r.Message = "has " + part + " that " + r.Message
	return r
}

func appendKey(dst []byte, key Value) []byte {
	switch key.kind {
	case Bool, Int, Float, Decimal:
		return append(key.AppendText(append(dst, '"')), '"')
	default:
		return key.AppendJSON(dst)
	}
}

func appendComma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ',')
}
