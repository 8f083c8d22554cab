package row

import (
	"math"
	"strconv"
	"strings"
)

// number is a decimal taken apart but never expanded, so 1e999999999 costs no more than its text.
type number struct {
	negative bool
	// whole and fraction are the digits on each side of the point as written; either may be empty.
	whole, fraction string
	// exponent is as written, with its letter.
	exponent string
	// point is how many digits precede the point once the exponent is applied. It may lie outside them.
	point int64
	// json is the whole text if that is a JSON number.
	json string
}

// maxExponent is beyond the length of any text, so all larger exponents behave alike.
const maxExponent = 1 << 48

// numberOf reads a Decimal, a Float or a String.
func numberOf(v Value) (number, bool) {
	switch v.kind {
	case Decimal, Float, String:
		return parseNumber(strings.TrimSpace(v.Text()))
	default:
		return number{}, false
	}
}

// parseNumber reads what JSON allows, and also +7, 007, .5 and 5.
func parseNumber(text string) (number, bool) {
	var n number
	rest := text
	n.negative, rest = cutSign(rest)
	n.whole, rest = cutDigits(rest)
	rest, hasPoint := strings.CutPrefix(rest, ".")
	if hasPoint {
		n.fraction, rest = cutDigits(rest)
	}
	if n.whole == "" && n.fraction == "" {
		return number{}, false
	}
	n.point = int64(len(n.whole))
	if rest != "" {
		shift, ok := parseExponent(rest)
		if !ok {
			return number{}, false
		}
		n.exponent = rest
		n.point += shift
	}
	plainWhole := len(n.whole) == 1 || len(n.whole) > 1 && n.whole[0] != '0'
	if text[0] != '+' && plainWhole && hasPoint == (n.fraction != "") {
		n.json = text
	}
	return n, true
}

func parseExponent(text string) (int64, bool) {
	if text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	negative, rest := cutSign(text[1:])
	digits, rest := cutDigits(rest)
	var exponent int64
	for i := range len(digits) {
		exponent = min(exponent*10+int64(digits[i]-'0'), maxExponent)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, digits != "" && rest == ""
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func (n *number) length() int64 { return int64(len(n.whole) + len(n.fraction)) }

// digit returns the digit at an index into whole and fraction together, and 0 outside them.
func (n *number) digit(index int64) uint64 {
	switch {
	case index < 0 || index >= n.length():
		return 0
	case index < int64(len(n.whole)):
		return uint64(n.whole[index] - '0')
	default:
		return uint64(n.fraction[index-int64(len(n.whole))] - '0')
	}
}

func (n *number) isWhole() bool {
	for i := max(n.point, 0); i < n.length(); i++ {
		if n.digit(i) != 0 {
			return false
		}
	}
	return true
}

// magnitude returns the part before the point, without the sign, if it fits.
func (n *number) magnitude() (uint64, bool) {
	var size uint64
	for i := int64(0); i < n.point && (size != 0 || i < n.length()); i++ {
		digit := n.digit(i)
		if size > (math.MaxUint64-digit)/10 {
			return 0, false
		}
		size = size*10 + digit
	}
	return size, true
}

// int64 returns the part before the point, if it fits.
func (n *number) int64() (int64, bool) {
	size, fits := n.magnitude()
	if n.negative {
		return int64(-size), fits && size <= -math.MinInt64
	}
	return int64(size), fits && size <= math.MaxInt64
}

// attos returns the first 18 digits after the point.
func (n *number) attos() uint64 {
	var attos uint64
	for i := range int64(18) {
		attos = attos*10 + n.digit(n.point+i)
	}
	return attos
}

// jsonText returns n in JSON's syntax, with all its digits.
func (n *number) jsonText() string {
	if n.json != "" {
		return n.json
	}
	whole := strings.TrimLeft(n.whole, "0")
	point := "."
	if whole == "" {
		whole = "0"
	}
	if n.fraction == "" {
		point = ""
	}
	return n.sign() + whole + point + n.fraction + n.exponent
}

// float64 returns the nearest float, which is infinite if n is too large.
func (n *number) float64() float64 {
	// strconv misplaces the point when very many digits offset an exponent, so those are moved first.
	const longest = 800
	text := n.jsonText()
	if n.length() > longest {
		digits := strings.TrimLeft(n.whole+n.fraction, "0")
		point := n.point - (n.length() - int64(len(digits)))
		text = n.sign() + "0." + digits + "0e" + strconv.FormatInt(point, 10)
	}
	f, _ := strconv.ParseFloat(text, 64) // The only error left is overflow, which gives an infinity.
	return f
}

func (n *number) sign() string {
	if n.negative {
		return "-"
	}
	return ""
}
