package jsonscan

import "math"

// Kind is the JSON type of a Token.
type Kind uint8

// The kinds of token.
const (
	Null Kind = iota
	False
	True
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a boolean", "a number", "a string", "an array", "an object"}[k]
}

// Token is one valid value.
type Token struct {
	raw     string
	Kind    Kind
	escaped bool
}

// Text returns a String's content, and any other value as it was written. Only a String with escapes
// is copied.
func (t Token) Text() string {
	if t.escaped {
		return unescape(t.raw)
	}
	return t.raw
}

// Int returns a Number that is written as an int64 prints. That leaves out 1.0, 1e3 and -0, whose
// spelling would be lost.
func (t Token) Int() (int64, bool) {
	digits := t.raw
	negative := len(digits) > 1 && digits[0] == '-'
	if negative {
		digits = digits[1:]
	}
	if len(digits) > len("9223372036854775807") {
		return 0, false
	}
	var size uint64
	for i := range len(digits) {
		digit := digits[i] - '0'
		if digit > 9 {
			return 0, false
		}
		size = size*10 + uint64(digit)
	}
	if negative {
		return int64(-size), size != 0 && size <= -math.MinInt64
	}
	return int64(size), size <= math.MaxInt64
}
