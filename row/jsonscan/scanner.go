// Package jsonscan reads strict JSON (RFC 8259, in UTF-8) in one pass and without copying it.
//
// No library is both strict and fast enough. fastjson and jsonparser accept bad escapes, bad numbers
// and invalid UTF-8. jsontext is strict, but takes as long just to read an order's tokens as this
// scanner and its caller take to make a typed row of it.
package jsonscan

import (
	"fmt"
	"strings"
)

// The limits that bound the stack and the work that one text can ask for.
const (
	MaxDepth   = 512
	MaxMembers = 10_000
)

// Error says what is wrong with a text and where. It never quotes the text.
type Error struct {
	Problem string
	// Offset counts bytes from 0.
	Offset int
	// OverLimit means that the text is too deep or too wide, rather than invalid.
	OverLimit bool
}

func (e *Error) Error() string { return fmt.Sprintf("%s at byte %d", e.Problem, e.Offset) }

// Scanner is a position in a text; a copy of it looks ahead. After the first error it is at the end
// and its tokens mean nothing, so a caller may check Err once, when it is done.
type Scanner struct {
	text  string
	pos   int
	depth int
	err   *Error
}

// New returns a Scanner at the start of text.
func New(text string) Scanner { return Scanner{text: text} }

// NewAt returns a Scanner at an offset in text.
func NewAt(text string, offset int) Scanner { return Scanner{text: text, pos: offset} }

// Err returns the first error, or nil.
func (s *Scanner) Err() *Error { return s.err }

// Peek skips white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.pos < len(s.text); s.pos++ {
		if c := s.text[s.pos]; c > ' ' || !isSpace(c) {
			return c
		}
	}
	return 0
}

// AtEnd skips white space and reports whether nothing else is left.
func (s *Scanner) AtEnd() bool {
	s.Peek()
	return s.pos == len(s.text)
}

// End fails unless only white space is left.
func (s *Scanner) End() {
	if !s.AtEnd() {
		s.fail(s.pos, "unexpected text after the value")
	}
}

// NextLine reports whether more text follows the value just read. It fails if that is on the same line.
func (s *Scanner) NextLine() bool {
	from := s.pos
	if !s.AtEnd() && strings.ContainsAny(s.text[from:s.pos], "\r\n") {
		return true
	}
	s.End()
	return false
}

// Value reads a whole value, with all that is nested in it.
func (s *Scanner) Value() Token {
	first := s.Peek()
	start := s.pos
	switch first {
	case '"':
		return s.quoted()
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return s.number()
	case 't':
		return s.literal("true", True)
	case 'f':
		return s.literal("false", False)
	case 'n':
		return s.literal("null", Null)
	case '[':
		for i := 0; s.Element(i); i++ {
			s.Value()
		}
		return Token{Kind: Array, raw: s.text[start:s.pos]}
	case '{':
		for i := 0; s.Member(i); i++ {
			s.Name()
			s.Value()
		}
		return Token{Kind: Object, raw: s.text[start:s.pos]}
	default:
		return s.fail(start, "expected a value")
	}
}

// Element reports whether an array has an element at index, which must count up from 0, where Peek
// must be '['. The caller then reads the element.
func (s *Scanner) Element(index int) bool {
	return s.more(index, ']', "expected a comma or a closing bracket")
}

// Member is Element for an object. The caller then reads the Name and the value.
func (s *Scanner) Member(index int) bool {
	if !s.more(index, '}', "expected a comma or a closing brace") {
		return false
	}
	if index == MaxMembers {
		s.exceed("more than %d fields in one object", MaxMembers)
		return false
	}
	return true
}

// Name reads a member's name and its colon.
func (s *Scanner) Name() Token {
	if s.Peek() != '"' {
		return s.fail(s.pos, "expected a name in double quotes")
	}
	name := s.quoted()
	if s.Peek() != ':' {
		return s.fail(s.pos, "expected a colon")
	}
	s.pos++
	return name
}

// SkipName reads a member's name and its colon, if they are spelled exactly so.
func (s *Scanner) SkipName(spelled string) bool {
	s.Peek()
	found := strings.HasPrefix(s.text[s.pos:], spelled)
	if found {
		s.pos += len(spelled)
	}
	return found
}

// SkipObject passes over the next value if it is spelled as a known one. That must be a whole, valid object.
func (s *Scanner) SkipObject(known string) bool {
	if known == "" || s.Peek() != '{' || !strings.HasPrefix(s.text[s.pos:], known) {
		return false
	}
	s.pos += len(known)
	return true
}

func (s *Scanner) more(index int, closer byte, problem string) bool {
	if index == 0 && !s.open() {
		return false
	}
	switch next := s.Peek(); {
	case next == closer:
		s.pos++
		s.depth--
		return false
	case index == 0:
		return true
	case next == ',':
		s.pos++
		return true
	default:
		s.fail(s.pos, problem)
		return false
	}
}

func (s *Scanner) open() bool {
	if s.AtEnd() {
		s.fail(s.pos, "expected a value")
		return false
	}
	if s.depth == MaxDepth {
		s.exceed("more than %d levels of nesting", MaxDepth)
		return false
	}
	s.pos++
	s.depth++
	return true
}

func (s *Scanner) literal(word string, kind Kind) Token {
	if !strings.HasPrefix(s.text[s.pos:], word) {
		return s.fail(s.pos, "expected a value")
	}
	s.pos += len(word)
	return Token{Kind: kind, raw: word}
}

func (s *Scanner) number() Token {
	text := s.text
	from := s.pos
	if text[from] == '-' {
		from++
	}
	end := skipDigits(text, from)
	valid := end == from+1 || end > from && text[from] != '0'
	if valid && end < len(text) && text[end] == '.' {
		from = end + 1
		end = skipDigits(text, from)
		valid = end > from
	}
	if valid && end < len(text) && (text[end] == 'e' || text[end] == 'E') {
		from = end + 1
		if from < len(text) && (text[from] == '+' || text[from] == '-') {
			from++
		}
		end = skipDigits(text, from)
		valid = end > from
	}
	if !valid {
		return s.fail(s.pos, "a bad number")
	}
	raw := text[s.pos:end]
	s.pos = end
	return Token{Kind: Number, raw: raw}
}

func (s *Scanner) fail(offset int, problem string) Token {
	if s.err == nil {
		if offset == len(s.text) {
			problem = "an unexpected end"
		}
		s.err = &Error{Problem: problem, Offset: offset}
	}
	s.pos = len(s.text)
	return Token{}
}

func (s *Scanner) exceed(problem string, limit int) {
	s.err = &Error{Problem: fmt.Sprintf(problem, limit), Offset: s.pos, OverLimit: true}
	s.pos = len(s.text)
}

func skipDigits(text string, i int) int {
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
