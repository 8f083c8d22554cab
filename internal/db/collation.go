package db

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Each dialect says of a column's collation what it knows, in ExactText, PlainASCII and Canonical. The folds here are
// the same for all databases. They only propose spellings that may be equal, and the server decides. Their results are
// in stored digests, so changing them is a change of format.

// Fold is the same for any two texts that a collation may take for equal, unless that overlooks punctuation.
func Fold(text string) string {
	text = general(Unpadded(text))
	for strings.Contains(text, "ss") {
		text = strings.ReplaceAll(text, "ss", "s")
	}
	return text
}

// Spellings returns a text in the forms that collations may take for equal to it. Some may be the same.
func Spellings(text string) (spellings []string) {
	for _, text := range []string{text, Unpadded(text)} {
		spellings = append(spellings, text, strings.ToLower(text), unaccented(text), general(text))
	}
	return spellings
}

// Unpadded leaves out the trailing spaces, which many collations overlook.
func Unpadded(text string) string { return strings.TrimRight(text, " ") }

var ligatures = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "đ", "d", "ð", "d", "ł", "l", "ı", "i",
	"ς", "σ")

// unaccented is how the Unicode collations see text.
func unaccented(text string) string {
	if IsASCII(text) {
		return strings.ToLower(text)
	}
	return ligatures.Replace(strings.Map(func(r rune) rune {
		switch {
		case unicode.In(r, unicode.Mn, unicode.Cf):
			return -1
		case r >= 'ァ' && r <= 'ヶ':
			return r - 'ァ' + 'ぁ'
		default:
			return unicode.ToLower(r)
		}
	}, norm.NFKD.String(text)))
}

// general is how the older collations see text, which give each character one weight.
func general(text string) string {
	return unaccented(strings.Map(func(r rune) rune {
		switch {
		case r == 'ß':
			return 's'
		case r > 0xFFFF:
			return unicode.ReplacementChar
		default:
			return r
		}
	}, text))
}
