package datafile

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// kcatEnvelope is a line of kcat -J. Its texts stay raw, because they may hold bytes that are not UTF-8.
type kcatEnvelope struct {
	Topic        string          `json:"topic"`
	Millis       int64           `json:"ts"`
	Headers      json.RawMessage `json:"headers"`
	Key          json.RawMessage `json:"key"`
	Payload      json.RawMessage `json:"payload"`
	KeyError     string          `json:"key_error"`
	PayloadError string          `json:"payload_error"`
}

// longestEscape is the most that JSON makes of one byte.
const longestEscape = len(`\u0000`)

func (r *reader) startKcat() nextMessage {
	topic := ""
	return func() (Message, error) {
		line, err := r.filledLine(longestEscape * (r.limit + 1<<20))
		if err != nil {
			return line, err
		}
		var envelope kcatEnvelope
		if err := json.Unmarshal(line.Value, &envelope); err != nil {
			return line, r.errorf(line.Line, "this is not a line of kcat -J: %v", err)
		}
		if topic != "" && envelope.Topic != "" && envelope.Topic != topic {
			return line, r.errorf(line.Line, "this message is of another topic than those before it; make a file for each topic")
		}
		if topic == "" {
			topic = envelope.Topic
		}
		m, err := envelope.message()
		if err != nil {
			return line, r.errorf(line.Line, "%v", err)
		}
		m.Line = line.Line
		return m, nil
	}
}

func (e kcatEnvelope) message() (Message, error) {
	switch {
	case e.KeyError != "" || e.PayloadError != "":
		return Message{}, errors.New("kcat could not read this message, so it is not in the file; run kcat without -s")
	case e.Payload == nil:
		return Message{}, errors.New(`this line has no "payload"; write "payload": null for a tombstone`)
	}
	headers, err := kcatHeaders(e.Headers)
	m := Message{Key: kcatBytes(e.Key), Value: kcatBytes(e.Payload), Headers: headers}
	if e.Millis > 0 {
		m.Time = time.UnixMilli(e.Millis)
	}
	return m, err
}

// kcatHeaders reads names and values in turn, as kcat prints them, or an object, as its manual has it.
func kcatHeaders(raw json.RawMessage) ([]kgo.RecordHeader, error) {
	if raw == nil {
		return nil, nil
	}
	var headers []kgo.RecordHeader
	var byName map[string]json.RawMessage
	if json.Unmarshal(raw, &byName) == nil {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			headers = append(headers, kgo.RecordHeader{Key: name, Value: kcatBytes(byName[name])})
		}
		return headers, nil
	}
	var inTurn []json.RawMessage
	if json.Unmarshal(raw, &inTurn) != nil || len(inTurn)%2 != 0 {
		return nil, errors.New(`"headers" must be an object, or a list of names and values in turn`)
	}
	for pair := range slices.Chunk(inTurn, 2) {
		headers = append(headers, kgo.RecordHeader{Key: string(kcatBytes(pair[0])), Value: kcatBytes(pair[1])})
	}
	return headers, nil
}

// kcatBytes returns a string's bytes, nil for null, and any other JSON as it is written.
func kcatBytes(raw json.RawMessage) []byte {
	switch {
	case raw == nil || string(raw) == "null":
		return nil
	case raw[0] != '"':
		return raw
	}
	// encoding/json would replace each byte that is not UTF-8, so it gets only what lies between them.
	unquoted := []byte{}
	rest := raw[1 : len(raw)-1]
	for len(rest) > 0 {
		valid := validPrefix(rest)
		if bytes.IndexByte(valid, '\\') < 0 {
			unquoted = append(unquoted, valid...)
		} else {
			var text string
			_ = json.Unmarshal(slices.Concat([]byte{'"'}, valid, []byte{'"'}), &text) // the line has been parsed
			unquoted = append(unquoted, text...)
		}
		rest = rest[len(valid):]
		if len(rest) > 0 {
			unquoted = append(unquoted, rest[0])
			rest = rest[1:]
		}
	}
	return unquoted
}

func validPrefix(text []byte) []byte {
	for end := 0; end < len(text); {
		char, size := utf8.DecodeRune(text[end:])
		if char == utf8.RuneError && size == 1 {
			return text[:end]
		}
		end += size
	}
	return text
}
