package schema

import (
	"cmp"
	"slices"

	"github.com/spillway/spillway/internal/db"
)

// The tightest limits among the databases, which are InnoDB's, in bytes. A character may take four.
const (
	keyBytes = 3072
	// pageBytes is for values of up to longestInPage bytes, which always stay in the row, and rowBytes for all that
	// have a length. Both leave room for columns that are added later.
	pageBytes     = 3000
	longestInPage = 255
	rowBytes      = 30000
	// fixedBytes is the most that a number or a time takes.
	fixedBytes = 32
)

// KeyRoom returns the length that each of a key's texts can have, if none has a length of its own.
func KeyRoom(key []db.Column) int64 {
	room := int64(keyBytes)
	unbounded := int64(0)
	for _, column := range key {
		switch size := boundedBytes(&column); {
		case size > 0:
			room -= size
		case column.Class == db.Text || column.Class == db.Binary:
			unbounded++
		default:
			room -= fixedBytes
		}
	}
	return max(room/4/max(unbounded, 1), 1)
}

// MakeFit takes a new column's length away if, beside some others, it could make the row too long.
func MakeFit(column db.Column, others []db.Column) db.Column {
	var inPage, inRow int64
	for _, each := range append(slices.Clip(others), column) {
		size := boundedBytes(&each)
		inRow += size
		if size <= longestInPage {
			inPage += size
		}
	}
	if !column.Hints.Indexed && (inPage > pageBytes || inRow > rowBytes) {
		column.MaxChars = 0
		column.MaxBytes = 0
	}
	return column
}

func boundedBytes(column *db.Column) int64 {
	if size := cmp.Or(4*column.MaxChars, column.MaxBytes); size <= keyBytes {
		return size
	}
	return 0
}
