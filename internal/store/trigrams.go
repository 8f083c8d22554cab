package store

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// No index that every database has can find a text in the middle of another. So each letter has a Bloom filter of the
// trigrams in its texts, as integers in the index that lists use. A search reads only the letters whose filter has all
// of its own trigrams, and those whose filter is null.

// bitsPerColumn leaves out the sign, since MySQL's bit operators give unsigned numbers.
const bitsPerColumn = 63

var trigramColumns = [...]string{
	"trigrams_1", "trigrams_2", "trigrams_3", "trigrams_4", "trigrams_5", "trigrams_6", "trigrams_7", "trigrams_8",
}

type trigrams [len(trigramColumns)]int64

// trigramsOf overlooks case, at least as far as any database's LOWER does. Its hash is part of the stored format.
func trigramsOf(texts ...string) *trigrams {
	var filter trigrams
	for _, text := range texts {
		folded := strings.Map(foldCase, text)
		var lastThree uint32
		for i := range len(folded) {
			lastThree = lastThree<<8&0xFFFFFF | uint32(folded[i])
			if i >= 2 {
				bit := uint64(lastThree*0x9E3779B1) * uint64(len(filter)*bitsPerColumn) >> 32
				filter[bit/bitsPerColumn] |= 1 << (bit % bitsPerColumn)
			}
		}
	}
	return &filter
}

func foldCase(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// column is null for a nil filter.
func (filter *trigrams) column(i int) row.Value {
	if filter == nil {
		return row.NullValue()
	}
	return row.IntValue(filter[i])
}

// mayHold is the condition that a letter's filter does not rule out all of some texts.
func mayHold(texts []string) string {
	alternatives := []string{trigramColumns[0] + " IS NULL"}
	for _, text := range texts {
		var terms []string
		for i, bits := range trigramsOf(text) {
			if bits != 0 {
				terms = append(terms, fmt.Sprintf("(%s & %d) = %[2]d", trigramColumns[i], bits))
			}
		}
		if terms == nil {
			return "1 = 1"
		}
		alternatives = append(alternatives, strings.Join(terms, " AND "))
	}
	return strings.Join(alternatives, " OR ")
}

// clearTrigrams is the assignments that make a filter null.
var clearTrigrams = strings.Join(trigramColumns[:], " = NULL, ") + " = NULL"

func trigramColumnDefs() (defs []db.Column) {
	for _, name := range trigramColumns {
		defs = append(defs, db.Int64().OrNull().Named(name))
	}
	return defs
}
