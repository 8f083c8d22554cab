package hocon

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	pathSeparator = "->"
	endOfText     = rune(-1)
	// reservedCharacters cannot be part of unquoted text.
	reservedCharacters = "$\"{}[]:=,+#`^?!@*&\\"
	curlyQuotes        = "“”„‘’＂"
	useQuotes          = `put the whole value in double quotes`
	useStraightQuotes  = `retype the curly quotes as plain " characters`
)

var number = regexp.MustCompile(`^-?\d+(\.\d*)?([eE][+-]?\d+)?`)

// scanner reads the words of one file.
type scanner struct {
	file string
	rest string
	line int
	// path names the value being read, for errors.
	path string
}

func (s *scanner) here() site { return site{Position{s.file, s.line}, s.path} }

func (s *scanner) errorf(format string, args ...any) *Error { return s.here().errorf(format, args...) }

func (s *scanner) peek() rune {
	if s.rest == "" {
		return endOfText
	}
	r, _ := utf8.DecodeRuneInString(s.rest)
	return r
}

func (s *scanner) take(length int) string {
	taken := s.rest[:length]
	s.rest = s.rest[length:]
	s.line += strings.Count(taken, "\n")
	return taken
}

func (s *scanner) accept(prefix string) bool {
	found := strings.HasPrefix(s.rest, prefix)
	if found {
		s.take(len(prefix))
	}
	return found
}

// isSpace covers the invisible characters that come with text copied from a web page.
func isSpace(r rune) bool { return r != '\n' && (unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b') }

func (s *scanner) spaces() string {
	return s.take(len(s.rest) - len(strings.TrimLeftFunc(s.rest, isSpace)))
}

func (s *scanner) atComment() bool {
	return strings.HasPrefix(s.rest, "#") || strings.HasPrefix(s.rest, "//")
}

func (s *scanner) restOfLine() string {
	line, _, _ := strings.Cut(s.rest, "\n")
	return line
}

// skipBlank passes over spaces, comments and line ends.
func (s *scanner) skipBlank() {
	for {
		s.spaces()
		if s.atComment() {
			s.take(len(s.restOfLine()))
		}
		if !s.accept("\n") {
			return
		}
	}
}

// unquoted reads a run of unquoted text, which is empty at a reserved character.
func (s *scanner) unquoted() (string, *Error) {
	end := len(number.FindString(s.rest))
	for end < len(s.rest) && !strings.HasPrefix(s.rest[end:], "//") {
		r, size := utf8.DecodeRuneInString(s.rest[end:])
		if r == '\n' || isSpace(r) || strings.ContainsRune(reservedCharacters, r) {
			break
		}
		if strings.ContainsRune(curlyQuotes, r) {
			return "", s.errorf("curly quotes cannot enclose a text").Suggest(useStraightQuotes)
		}
		end += size
	}
	return s.takeText(end)
}

// takeText is take for text that will be used. Comments may be in any encoding.
func (s *scanner) takeText(length int) (string, *Error) {
	if !utf8.ValidString(s.rest[:length]) {
		return "", s.errorf("the text is not UTF-8").Suggest("save the file as UTF-8")
	}
	return s.take(length), nil
}

// quoted reads a string that starts at the next character.
func (s *scanner) quoted() (string, *Error) {
	if strings.HasPrefix(s.rest, `"""`) {
		return s.tripleQuoted()
	}
	for end := 1; end < len(s.rest) && s.rest[end] != '\n'; end++ {
		switch s.rest[end] {
		case '\\':
			if !strings.HasPrefix(s.rest[end+1:], "\n") {
				end++
			}
		case '"':
			written, err := s.takeText(end + 1)
			if err != nil {
				return "", err
			}
			return s.unescape(written)
		}
	}
	unclosed := s.errorf("a quote is not closed on its line")
	if strings.ContainsAny(s.restOfLine(), curlyQuotes) {
		return "", unclosed.Suggest(useStraightQuotes)
	}
	return "", unclosed.Suggest(`close it, or use """triple quotes""" for several lines`)
}

func (s *scanner) unescape(written string) (string, *Error) {
	if !strings.Contains(written, `\`) {
		return written[1 : len(written)-1], nil
	}
	var text string
	if json.Unmarshal([]byte(strings.ReplaceAll(written, "\t", `\t`)), &text) != nil {
		return "", s.errorf("a backslash in quotes starts an escape, and this is not a valid escape").
			Suggest(`write \\ for a backslash, or use """triple quotes"""`)
	}
	return text, nil
}

func (s *scanner) tripleQuoted() (string, *Error) {
	length := strings.Index(s.rest[3:], `"""`)
	if length < 0 {
		return "", s.errorf("triple quotes are never closed").Suggest(`end the text with """`)
	}
	// Of a longer run of quotes, the last three close the string.
	end := len(s.rest) - len(strings.TrimLeft(s.rest[3+length:], `"`))
	written, err := s.takeText(end)
	if err != nil {
		return "", err
	}
	return written[3 : end-3], nil
}
