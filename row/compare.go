package row

import (
	"cmp"
	"strconv"
	"strings"
)

// CompareNumbers returns -1, 0 or +1 as a is less than, equal to or greater than b. Both are JSON numbers.
// Its cost depends on their texts alone, so 1e999999999 is as cheap as 1.
func CompareNumbers(a, b string) int {
	x := parseDigits(a)
	y := parseDigits(b)
	if x.sign != y.sign || x.sign == 0 {
		return cmp.Compare(x.sign, y.sign)
	}
	order := cmp.Compare(x.point, y.point)
	for i := 0; order == 0 && i < max(x.length(), y.length()); i++ {
		order = cmp.Compare(x.digit(i), y.digit(i))
	}
	return x.sign * order
}

// digitString is sign × 0.{head}{tail} × 10^point, where the first digit is not 0.
type digitString struct {
	sign       int
	head, tail string
	point      int64
}

func parseDigits(text string) digitString {
	n := digitString{sign: 1}
	text, negative := strings.CutPrefix(text, "-")
	if negative {
		n.sign = -1
	}
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		// An exponent that does not fit is clamped, with room left to add the text's length.
		n.point, _ = strconv.ParseInt(text[at+1:], 10, 62)
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	n.head = strings.TrimLeft(whole, "0")
	n.tail = fraction
	n.point += int64(len(n.head))
	if n.head == "" {
		n.tail = strings.TrimLeft(fraction, "0")
		n.point -= int64(len(fraction) - len(n.tail))
	}
	if n.length() == 0 {
		n.sign = 0
	}
	return n
}

func (n digitString) length() int { return len(n.head) + len(n.tail) }

func (n digitString) digit(index int) byte {
	switch {
	case index < len(n.head):
		return n.head[index]
	case index < n.length():
		return n.tail[index-len(n.head)]
	default:
		return '0'
	}
}
