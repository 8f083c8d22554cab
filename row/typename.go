package row

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var simpleTypes = map[string]Type{
	"string":       {Kind: String},
	"boolean":      {Kind: Bool},
	"tinyint":      {Kind: Int, Bits: 8},
	"byte":         {Kind: Int, Bits: 8},
	"smallint":     {Kind: Int, Bits: 16},
	"short":        {Kind: Int, Bits: 16},
	"int":          {Kind: Int, Bits: 32},
	"bigint":       {Kind: Int, Bits: 64},
	"long":         {Kind: Int, Bits: 64},
	"float":        {Kind: Float, Bits: 32},
	"double":       {Kind: Float, Bits: 64},
	"bytes":        {Kind: Bytes},
	"date":         {Kind: Date},
	"time":         {Kind: Time},
	"timestamp":    {Kind: Timestamp},
	"timestamp_tz": {Kind: Instant},
	"null":         {Kind: Null},
}

const typeNames = "string, boolean, tinyint, smallint, int, bigint, float, double, decimal(p,s), bytes, " +
	"date, time, timestamp, timestamp_tz, array<T>, map<K,V> and null"

// ParseType reads one of SeaTunnel's type names in any case, such as bigint, decimal(10,2) or
// map<string,array<int>>.
func ParseType(name string) (Type, error) {
	name = strings.TrimSpace(name)
	lower := strings.ToLower(name)
	if simple, ok := simpleTypes[lower]; ok {
		return simple, nil
	}
	head := lower
	arguments := ""
	if i := strings.IndexAny(lower, "(<"); i >= 0 {
		head = strings.TrimSpace(lower[:i])
		arguments = lower[i:]
	}
	switch {
	case head == "decimal":
		return parseDecimalType(splitArguments(arguments, '(', ')'))
	case head == "array":
		return parseArrayType(splitArguments(arguments, '<', '>'))
	case head == "map":
		return parseMapType(splitArguments(arguments, '<', '>'))
	case strings.HasSuffix(head, "_vector"):
		return Type{}, fmt.Errorf("vector types such as %s are not supported; use array<float> or bytes", head)
	default:
		return Type{}, fmt.Errorf("there is no type %q; the types are %s", name, typeNames)
	}
}

// splitArguments splits a bracketed list at its own commas. It returns nil if the brackets are missing.
func splitArguments(list string, opener, closer byte) []string {
	if len(list) < 2 || list[0] != opener || list[len(list)-1] != closer {
		return nil
	}
	var arguments []string
	start := 1
	depth := 0
	for i := 1; i < len(list)-1; i++ {
		switch list[i] {
		case '(', '<':
			depth++
		case ')', '>':
			depth--
		case ',':
			if depth == 0 {
				arguments = append(arguments, strings.TrimSpace(list[start:i]))
				start = i + 1
			}
		}
	}
	return append(arguments, strings.TrimSpace(list[start:len(list)-1]))
}

func parseDecimalType(arguments []string) (Type, error) {
	if len(arguments) != 2 {
		return Type{}, errors.New(`a decimal needs a precision and a scale, as in "decimal(10,2)"`)
	}
	precision, precisionErr := strconv.Atoi(arguments[0])
	scale, scaleErr := strconv.Atoi(arguments[1])
	if precisionErr != nil || scaleErr != nil || precision < 1 || scale < 0 || scale > precision {
		return Type{}, errors.New("a decimal needs a precision of at least 1 and a scale from 0 to that precision")
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
}

func parseArrayType(arguments []string) (Type, error) {
	if len(arguments) != 1 {
		return Type{}, errors.New(`an array needs one type for its elements, as in "array<string>"`)
	}
	element, err := ParseType(arguments[0])
	if err != nil {
		return Type{}, err
	}
	return Type{Kind: Array, Element: &element}, nil
}

func parseMapType(arguments []string) (Type, error) {
	if len(arguments) != 2 {
		return Type{}, errors.New(`a map needs types for its keys and its values, as in "map<string,int>"`)
	}
	key, err := ParseType(arguments[0])
	if err != nil {
		return Type{}, err
	}
	if key.Kind == Array || key.Kind == Object || key.Kind == Null {
		return Type{}, fmt.Errorf("a map's keys cannot be of type %s", key)
	}
	element, err := ParseType(arguments[1])
	if err != nil {
		return Type{}, err
	}
	return Type{Kind: Object, Key: &key, Element: &element}, nil
}

// UnmarshalText sets t as ParseType reads it.
func (t *Type) UnmarshalText(text []byte) error {
	parsed, err := ParseType(string(text))
	if err != nil {
		return err
	}
	*t = parsed
	return nil
}

// String returns t's name. ParseType reads back the name of every type that it can make.
func (t Type) String() string {
	switch {
	case t.Kind == Absent:
		return "any"
	case t.Kind == Int:
		return intName(t.Bits)
	case t.Kind == Float && t.Bits != 32:
		return "double"
	case t.Kind == Decimal && t.Precision > 0:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Array && t.Element != nil:
		return fmt.Sprintf("array<%s>", *t.Element)
	case t.Kind == Object && len(t.Fields) > 0:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = field.Name + " " + field.Type.String()
		}
		return "row<" + strings.Join(fields, ",") + ">"
	case t.Kind == Object && (t.Key != nil || t.Element != nil):
		return fmt.Sprintf("map<%s,%s>", orAny(t.Key), orAny(t.Element))
	default:
		return t.Kind.String()
	}
}

func intName(bits int) string {
	switch bits {
	case 8:
		return "tinyint"
	case 16:
		return "smallint"
	case 32:
		return "int"
	case 0, 64:
		return "bigint"
	default:
		return "int" + strconv.Itoa(bits)
	}
}

func orAny(t *Type) Type {
	if t == nil {
		return Type{}
	}
	return *t
}
