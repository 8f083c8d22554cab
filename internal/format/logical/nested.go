package logical

import (
	"iter"
	"math"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// TokenValue agrees with row.ParseJSON, without scanning the token again.
func TokenValue(token jsonscan.Token) row.Value {
	switch token.Kind {
	case jsonscan.String:
		return row.StringValue(token.Text())
	case jsonscan.Number:
		if n, ok := token.Int(); ok {
			return row.IntValue(n)
		}
		return row.DecimalValue(token.Text())
	case jsonscan.True, jsonscan.False:
		return row.BoolValue(token.Kind == jsonscan.True)
	case jsonscan.Array:
		return row.ArrayValue(token.Text())
	case jsonscan.Object:
		return row.ObjectValue(token.Text())
	default:
		return row.NullValue()
	}
}

// Members yields an Object's members in order, and nothing for any other value.
func Members(object row.Value) iter.Seq2[string, row.Value] {
	return func(yield func(string, row.Value) bool) {
		if object.Kind() != row.Object {
			return
		}
		scanner := jsonscan.New(object.Text())
		for i := 0; scanner.Member(i); i++ {
			if !yield(scanner.Name().Text(), TokenValue(scanner.Value())) {
				return
			}
		}
	}
}

// Elements yields an Array's elements, and nothing for any other value.
func Elements(array row.Value) iter.Seq2[int, row.Value] {
	return func(yield func(int, row.Value) bool) {
		if array.Kind() != row.Array {
			return
		}
		scanner := jsonscan.New(array.Text())
		for i := 0; scanner.Element(i); i++ {
			if !yield(i, TokenValue(scanner.Value())) {
				return
			}
		}
	}
}

// Member returns an Object's first member of a name, else Absent.
func Member(object row.Value, name string) row.Value {
	for key, value := range Members(object) {
		if key == name {
			return value
		}
	}
	return row.Value{}
}

// Within turns a predicate about a part into one about the whole. It returns nil for nil.
func Within(part string, rejection *row.Rejection) *row.Rejection {
	if rejection == nil {
		return nil
	}
	whole := *rejection
	whole.Message = "has " + part + " that " + rejection.Message
	return &whole
}

// Convert is Coercer.To for an encoder: binary formats hold NaN and infinity, and text that was
// declared as text is not base64.
func Convert(v row.Value, from, to row.Type, coercer row.Coercer) (row.Value, *row.Rejection) {
	switch {
	case v.Kind() == row.Float && to.Kind == row.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return v, nil
	case v.Kind() == row.String && from.Kind == row.String && to.Kind == row.Bytes:
		return Bytes(v.Text()), nil
	default:
		return coercer.To(v, to)
	}
}

// Find returns a row's field by name, with its type. One that the row lacks is Absent.
func Find(r row.Row, name string, likely int) (row.Value, row.Type) {
	if likely >= r.Schema.Len() || r.Schema.Field(likely).Name != name {
		likely, _ = r.Schema.Find(name)
		if likely < 0 {
			return row.Value{}, row.Type{}
		}
	}
	return r.Values[likely], r.Schema.Field(likely).Type
}
