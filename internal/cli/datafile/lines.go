package datafile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// filledLine returns the next line that is not blank.
func (r *reader) filledLine(limit int) (Message, error) {
	for {
		number := r.text.line
		line, err := r.text.readLine(limit)
		if errors.Is(err, errTooLong) {
			return Message{}, r.tooLong(number)
		} else if err != nil || !isBlank(line) {
			return Message{Line: number, Value: bytes.TrimPrefix(line, []byte(byteOrderMark))}, err
		}
	}
}

// line makes a message of the next line, whatever it holds: judging it is the job's part.
func (r *reader) line() (Message, error) {
	m, err := r.filledLine(r.limit + len(byteOrderMark))
	if err != nil {
		return m, err
	}
	if !utf8.Valid(m.Value) {
		r.notice(m.Line, notUTF8+"; its bytes are taken as they are")
	} else if err := r.checkText(m.Line, m.Value); err != nil {
		return m, err
	}
	m.Key = r.keyOf(m.Value)
	return m, nil
}

func (r *reader) base64Line() (Message, error) {
	m, err := r.filledLine(base64.StdEncoding.EncodedLen(r.limit) + len(padding))
	if err != nil {
		return m, err
	}
	m.Value, err = base64.RawStdEncoding.AppendDecode([]byte{}, bytes.Trim(m.Value, padding+"="))
	if err != nil {
		return m, r.errorf(m.Line, "this line is not base64: %v", err)
	}
	return m, nil
}

func (r *reader) whole(input io.Reader) nextMessage {
	done := false
	return func() (Message, error) {
		if done {
			return Message{}, io.EOF
		}
		done = true
		value, err := io.ReadAll(io.LimitReader(input, int64(r.limit)+1))
		return Message{Line: 1, Value: value}, err
	}
}

// keyOf returns nil for a message that has no value for the key's field.
func (r *reader) keyOf(message []byte) []byte {
	if r.Key == "" {
		return nil
	}
	if r.isDelimited() {
		fields := bytes.Split(message, []byte(r.Format.FieldDelimiter))
		if at := findName(r.Format.Schema.Names(), r.Key); at >= 0 && at < len(fields) && len(fields[at]) > 0 {
			return fields[at]
		}
		return nil
	}
	value := member(message, r.Key)
	if value == nil || string(value) == "null" {
		return nil
	}
	// A string gives its text, so that 7 in JSON and in CSV is one key.
	var text string
	if json.Unmarshal(value, &text) == nil {
		return []byte(text)
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // it has been parsed
	return compact.Bytes()
}

// member finds a name in a JSON object, or else a path such as after.id.
func member(object []byte, path string) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return nil
	}
	if value, found := members[path]; found {
		return value
	}
	var alike []json.RawMessage
	for name, value := range members {
		if strings.EqualFold(name, path) {
			alike = append(alike, value)
		}
	}
	if len(alike) == 1 {
		return alike[0]
	}
	if outer, inner, nested := strings.Cut(path, "."); nested {
		return member(members[outer], inner)
	}
	return nil
}
