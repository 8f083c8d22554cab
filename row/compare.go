package row

import "cmp"

// CompareNumbers returns -1, 0 or +1 as a is less than, equal to or greater than b. Both are JSON numbers.
// Its cost depends on their texts alone, so 1e999999999 is as cheap as 1.
func CompareNumbers(a, b string) int {
	x, _ := parseNumber(a)
	y, _ := parseNumber(b)
	xSign, xFirst := x.firstDigit()
	ySign, yFirst := y.firstDigit()
	if xSign != ySign || xSign == 0 {
		return cmp.Compare(xSign, ySign)
	}
	order := cmp.Compare(x.point-xFirst, y.point-yFirst)
	digits := max(x.length()-xFirst, y.length()-yFirst)
	for i := int64(0); order == 0 && i < digits; i++ {
		order = cmp.Compare(x.digit(xFirst+i), y.digit(yFirst+i))
	}
	return xSign * order
}

// firstDigit returns the number's sign as -1, 0 or +1, and the index of its first digit that is not 0.
func (n *number) firstDigit() (sign int, index int64) {
	for index < n.length() && n.digit(index) == 0 {
		index++
	}
	switch {
	case index == n.length():
		return 0, index
	case n.negative:
		return -1, index
	default:
		return 1, index
	}
}
