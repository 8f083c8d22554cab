package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const verticalSpace = `\n-\r\x{85}\x{2028}\x{2029}`

// spaceClasses are the escapes that Go lacks or defines otherwise, as the insides of classes.
var spaceClasses = map[rune]string{
	's': `\t-\r `,
	'h': `\t \x{a0}\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}`,
	'v': verticalSpace,
}

// properties are Java's own names in \p{...}. Its POSIX names cover ASCII alone.
var properties = map[string]string{
	"Lower": "[:lower:]", "Upper": "[:upper:]", "Alpha": "[:alpha:]", "Digit": "[:digit:]",
	"Alnum": "[:alnum:]", "Punct": "[:punct:]", "Graph": "[:graph:]", "Print": "[:print:]",
	"Blank": "[:blank:]", "Cntrl": "[:cntrl:]", "XDigit": "[:xdigit:]", "Space": "[:space:]",
	"ASCII": "[:ascii:]",
}

var (
	octalEscape    = regexp.MustCompile(`^0([0-3][0-7]{2}|[0-7]{1,2})`)
	utf16Escape    = regexp.MustCompile(`^u(?i:(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|([0-9a-f]{4}))`)
	controlEscape  = regexp.MustCompile(`^c([@-_])`)
	propertyEscape = regexp.MustCompile(`^([pP])\{([^}]*)\}`)
	propertyPrefix = regexp.MustCompile(`^(?:Is|script=|sc=|general_category=|gc=)`)
)

// escape translates what follows a backslash.
func (t *translator) escape(inClass bool) error {
	if t.rest == "" {
		return errors.New("ends with a backslash")
	}
	if character, ok := t.codedCharacter(); ok {
		t.literal(character)
		return nil
	}
	if property := t.match(propertyEscape); property != nil {
		members, known := properties[property[2]]
		if !known {
			members = `\p{` + propertyPrefix.ReplaceAllString(property[2], "") + "}"
		}
		if t.members(members, property[1] == "P", inClass) != nil {
			return unsupported(`\` + property[0])
		}
		return nil
	}
	switch r := t.next(); {
	case r == 'Q':
		var quoted string
		quoted, t.rest, _ = strings.Cut(t.rest, `\E`)
		for _, character := range quoted {
			t.literal(character)
		}
	case strings.ContainsRune("sShHvV", r):
		return t.members(spaceClasses[unicode.ToLower(r)], unicode.IsUpper(r), inClass)
	case r == 'R' && !inClass:
		t.out.WriteString(`(?:\r\n|[` + verticalSpace + `])`)
	case r == 'k' || '1' <= r && r <= '9':
		return unsupported("a backreference")
	case strings.ContainsRune("ZGXN", r):
		return unsupported(`\` + string(r))
	case r >= utf8.RuneSelf:
		t.literal(r)
	default:
		t.out.WriteString(`\` + string(r))
	}
	return nil
}

// codedCharacter reads the escapes that stand for one character and that Go does not share.
func (t *translator) codedCharacter() (rune, bool) {
	if octal := t.match(octalEscape); octal != nil {
		return codeOf(octal[1], 8), true
	}
	if units := t.match(utf16Escape); units != nil {
		if units[3] != "" {
			return codeOf(units[3], 16), true
		}
		return utf16.DecodeRune(codeOf(units[1], 16), codeOf(units[2], 16)), true
	}
	if control := t.match(controlEscape); control != nil {
		return rune(control[1][0] ^ 0x40), true
	}
	return '\x1b', t.take("e")
}

// codeOf converts digits that an expression has already checked.
func codeOf(digits string, base int) rune {
	code, _ := strconv.ParseInt(digits, base, 32)
	return rune(code)
}

// members writes a set of characters as ranges, the one form that can be negated inside a class.
func (t *translator) members(members string, negated, inClass bool) error {
	if negated {
		members = "^" + members
	}
	if !inClass {
		_, err := syntax.Parse("["+members+"]", syntax.Perl)
		t.out.WriteString("[" + members + "]")
		return err
	}
	set, err := syntax.Parse("["+members+"]", syntax.Perl)
	if err != nil {
		return err
	}
	if set.Op != syntax.OpCharClass { // The parser has made a literal or a dot of it.
		if negated {
			return errors.ErrUnsupported
		}
		t.out.WriteString(members)
		return nil
	}
	for i := 0; i < len(set.Rune); i += 2 {
		fmt.Fprintf(&t.out, `\x{%x}-\x{%x}`, set.Rune[i], set.Rune[i+1])
	}
	return nil
}
