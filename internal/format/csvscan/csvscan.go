// Package csvscan reads the fields of RFC 4180, for messages and for files. Unlike encoding/csv it tells "" from
// nothing, takes a delimiter of any length, keeps a CRLF inside quotes, and copies only the fields that it must. It
// allows a quote inside a bare field without also letting an open quote swallow the rest.
package csvscan

import (
	"errors"
	"io"
	"strings"
)

// The ways in which a field can be malformed.
var (
	ErrOpenQuote      = errors.New("a quote that is never closed")
	ErrTextAfterQuote = errors.New("a quoted field with more text after it")
)

// Field is one field of a row, without its quotes.
type Field struct {
	Text   string
	Quoted bool
}

// Scanner cuts fields off a text.
type Scanner struct {
	// Rest is what has not been read. After a row's last field it starts with the line's end, or is empty.
	Rest string
	// Delimiter must not be empty.
	Delimiter string
	// Padding, unless empty, allows spaces around a quoted field, and these characters after the last one in Rest.
	Padding string
	// NextLine is for a Rest that holds one line at a time. It returns the next line when a quoted field goes on
	// there, or io.EOF.
	NextLine func() (string, error)
}

// Next returns the next field, and whether its row has another.
func (s *Scanner) Next() (field Field, more bool, err error) {
	if inside, quoted := strings.CutPrefix(s.skipSpaces(s.Rest), `"`); quoted {
		s.Rest = inside
		field.Quoted = true
		field.Text, err = s.quoted()
		if err != nil {
			return Field{}, false, err
		}
	} else {
		field.Text = s.bare()
	}
	s.Rest, more = strings.CutPrefix(s.Rest, s.Delimiter)
	return field, more, nil
}

func (s *Scanner) bare() string {
	text := s.Rest
	end := 0
	for !s.endsField(text[end:]) {
		end++
	}
	s.Rest = text[end:]
	return text[:end]
}

// quoted starts after the opening quote.
func (s *Scanner) quoted() (string, error) {
	var earlier strings.Builder // stays empty for a field that is on one line and has no doubled quote
	for {
		part, rest, closed := strings.Cut(s.Rest, `"`)
		after := s.skipSpaces(rest)
		switch {
		case !closed:
			earlier.WriteString(part)
			earlier.WriteByte('\n')
			if err := s.continueLine(); err != nil {
				return "", err
			}
		case s.endsField(after) || strings.TrimLeft(after, s.Padding) == "":
			s.Rest = after
			if earlier.Len() == 0 {
				return part, nil
			}
			earlier.WriteString(part)
			return earlier.String(), nil
		case rest[0] == '"':
			earlier.WriteString(part)
			earlier.WriteByte('"')
			s.Rest = rest[1:]
		default:
			return "", ErrTextAfterQuote
		}
	}
}

func (s *Scanner) continueLine() (err error) {
	if s.NextLine == nil {
		return ErrOpenQuote
	}
	s.Rest, err = s.NextLine()
	if err == io.EOF { //nolint:errorlint // a wrapped one is a failure to read
		return ErrOpenQuote
	}
	return err
}

func (s *Scanner) skipSpaces(text string) string {
	for s.Padding != "" && strings.HasPrefix(text, " ") && !strings.HasPrefix(text, s.Delimiter) {
		text = text[1:]
	}
	return text
}

func (s *Scanner) endsField(rest string) bool {
	if rest == "" || rest[0] == '\n' || rest[0] == '\r' {
		return true
	}
	return rest[0] == s.Delimiter[0] && strings.HasPrefix(rest, s.Delimiter)
}
