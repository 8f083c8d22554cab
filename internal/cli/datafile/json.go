package datafile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
)

func (r *reader) startJSON() nextMessage {
	if r.isDocument() {
		return (&document{reader: r}).next
	}
	return r.line
}

// isDocument tells an array or pretty-printed values from JSON Lines, whose first line may be malformed.
func (r *reader) isDocument() bool {
	lines := r.text.peekLines(1)
	if len(lines) == 0 || lines[0][0] != '[' && json.Valid(lines[0]) {
		return false
	}
	lines = r.text.peekLines(2)
	first := lines[0]
	isArray := first[0] == '['
	inside := bytes.TrimLeft(first[1:], padding)
	if len(lines) == 1 {
		// An array of bare values is one row by position.
		return isArray && (len(inside) == 0 || inside[0] == '{' || inside[0] == '[')
	}
	second := lines[1]
	switch {
	case !isArray && first[0] != '{':
		// Under a comment, the lines of a document must not pass for messages.
		return string(second) == "[" || string(second) == "{"
	case json.Valid(first), !isArray && second[0] == '{' && json.Valid(second):
		return false
	case len(inside) == 0, isArray && string(inside) == "{":
		return true
	}
	err := json.NewDecoder(bytes.NewReader(slices.Concat(first, []byte("\n"), second))).Decode(new(json.RawMessage))
	return !json.Valid(second) && err == nil || errors.Is(err, io.ErrUnexpectedEOF)
}

// document reads values that may span lines; those of an array at the top are a message each. After a mistake
// there is no telling where the next value starts, so a mistake ends the file.
type document struct {
	*reader
	// arrayLine is where the open array starts, or zero.
	arrayLine int
}

func (d *document) next() (Message, error) {
	for {
		c, _, err := d.text.in.ReadRune()
		switch {
		case isEnd(err) && d.arrayLine > 0:
			return Message{}, d.errorf(d.arrayLine, "the array that starts here is never closed; the file may be cut short")
		case err != nil:
			return Message{}, err
		case c == '\n':
			d.text.line++
		case c == ',' || strings.ContainsRune(padding, c):
		case c == '[' && d.arrayLine == 0:
			d.arrayLine = d.text.line
		case c == ']' && d.arrayLine > 0:
			d.arrayLine = 0
		default:
			_ = d.text.in.UnreadRune() // it follows a read
			return d.message()
		}
	}
}

func (d *document) message() (Message, error) {
	line := d.text.line
	value, err := d.cutValue()
	if err == nil {
		err = d.checkText(line, value)
	}
	if err != nil {
		return Message{}, err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		// Only Unmarshal says where.
		if mistake, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(value, new(json.RawMessage))); ok {
			line += bytes.Count(value[:max(mistake.Offset-1, 0)], []byte("\n"))
		}
		return Message{}, d.errorf(line,
			"this is not valid JSON: %v; if the file has a message on each line, pass --as lines", err)
	}
	return Message{Line: line, Key: d.keyOf(compact.Bytes()), Value: compact.Bytes()}, nil
}

// cutValue reads as far as the next value must go if it is valid.
func (d *document) cutValue() (value []byte, err error) {
	line := d.text.line
	depth := 0
	quoted := false
	escaped := false
	for len(value) <= d.limit {
		b, err := d.text.in.ReadByte()
		if isEnd(err) {
			return value, nil
		} else if err != nil {
			return nil, err
		}
		if depth == 0 && !quoted && len(value) > 0 && strings.IndexByte(",] \t\n", b) >= 0 {
			return value, d.text.in.UnreadByte()
		}
		value = append(value, b)
		switch {
		case b == '\n' && quoted:
			return value, nil
		case b == '\n':
			d.text.line++
		case quoted:
			quoted = escaped || b != '"'
			escaped = !escaped && b == '\\'
		case b == '"':
			quoted = true
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			depth--
			if depth <= 0 {
				return value, nil
			}
		}
	}
	return nil, d.tooLong(line)
}
