package format

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// objectReader appends the source rows of the object that a scanner is at, at least one. If the scanner
// fails, they are thrown away.
type objectReader interface {
	readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded
}

// jsonFormat splits a message into source rows.
type jsonFormat struct {
	objects objectReader
	// positional is nil with schema = auto, where positions have no names.
	positional *declaredReader
	maxRows    int
	// scanner is a field so that passing it to objects does not allocate one for each message.
	scanner jsonscan.Scanner
}

func (f *jsonFormat) decode(message string, out []Decoded) []Decoded {
	f.scanner = jsonscan.NewAt(message, len(message)-len(strings.TrimPrefix(message, byteOrderMark)))
	first := len(out)
	out = f.readMessage(out)
	err := f.scanner.Err()
	f.scanner = jsonscan.Scanner{}

	switch rows := len(out) - first; {
	case err != nil && err.OverLimit:
		return replace(out, first, rejected(row.TooLarge, "the message has "+err.Error()))
	case err != nil:
		return replace(out, first, rejected(row.Malformed, "the message is not valid JSON: "+err.Error()))
	case rows > f.maxRows:
		return replace(out, first, tooManyRows(f.maxRows))
	case rows == 0:
		return append(out, Decoded{Filtered: true})
	default:
		return out
	}
}

// readMessage appends nothing for a message that holds no row, and stops at the first row too many.
func (f *jsonFormat) readMessage(out []Decoded) []Decoded {
	scanner := &f.scanner
	first := len(out)
	if scanner.AtEnd() {
		return out
	}
	switch scanner.Peek() {
	case '[':
		out = f.readArray(out)
		if len(out)-first > f.maxRows || !scanner.NextLine() {
			return out
		}
		// The array was not the whole message after all, but the first of several lines.
		out = replace(out, first, notAnObject(jsonscan.Array))
	case 'n':
		scanner.Value()
		if !scanner.NextLine() {
			return append(out, nullValue)
		}
		out = append(out, notAnObject(jsonscan.Null))
	}
	for {
		out = f.readRows(out)
		if len(out)-first > f.maxRows || !scanner.NextLine() {
			return out
		}
	}
}

func (f *jsonFormat) readArray(out []Decoded) []Decoded {
	if f.positional != nil && isPositional(f.scanner) {
		return append(out, f.positional.readArray(&f.scanner))
	}
	for i, first := 0, len(out); len(out)-first <= f.maxRows && f.scanner.Element(i); i++ {
		out = f.readRows(out)
	}
	return out
}

// isPositional looks ahead for an array that has elements, none of them an object.
func isPositional(scanner jsonscan.Scanner) bool {
	elements := 0
	for ; scanner.Element(elements); elements++ {
		if scanner.Peek() == '{' {
			return false
		}
		scanner.Value()
	}
	return elements > 0
}

func (f *jsonFormat) readRows(out []Decoded) []Decoded {
	if f.scanner.Peek() == '{' {
		return f.objects.readObject(&f.scanner, out)
	}
	return append(out, notAnObject(f.scanner.Value().Kind))
}

func notAnObject(kind jsonscan.Kind) Decoded {
	return rejected(row.Malformed, "a row must be a JSON object, not "+kind.String())
}

// repeatedKey rejects a row that gives a field twice, since keeping either value would lose the other.
func repeatedKey(name string) *row.Rejection {
	return row.Reject(row.Malformed, "", "appears twice in the object").About(name)
}

// replace puts one row in place of all those from first on.
func replace(out []Decoded, first int, only Decoded) []Decoded {
	clear(out[first:])
	return append(out[:first], only)
}

func tooManyRows(limit int) Decoded {
	return rejected(row.TooLarge, fmt.Sprintf("the message has more than %d rows", limit))
}
