package sqlsink

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// duplicateDecides reports whether a repeated key decides an item's outcome without the server. Skipping
// filters duplicates and nothing else, so then the row must have nothing else wrong for the server to find.
func (t *target) duplicateDecides(it *item) bool {
	switch {
	case t.table.Triggers != db.NoTriggers:
		return false
	case !t.skipDuplicates:
		return true
	case t.table.Checked, it.suspect:
		return false
	}
	values := it.ops[0].values
	for i := range t.table.ForeignKeys {
		key := &t.table.ForeignKeys[i]
		for _, position := range key.Columns {
			column := &t.table.Columns[position]
			v := values[position]
			isNull := v.Kind() == row.Null || v.Kind() == row.Absent && column.Default == db.NullDefault
			if probed := !v.IsMissing() && isComparable(column.Class) && !t.isParentOf(key); !isNull && !probed {
				return false
			}
		}
	}
	for i, v := range values {
		if !surelyFits(v, &t.table.Columns[i]) {
			return false
		}
	}
	return true
}

// surelyFits reports whether converting a value has left nothing for the server to judge.
func surelyFits(v row.Value, column *db.Column) bool {
	if v.IsMissing() {
		return !column.Generated && (v.Kind() == row.Null || column.Default != db.ComputedDefault)
	}
	switch column.Class {
	case db.Integer, db.Bits, db.Binary, db.Date, db.Boolean, db.UUID:
		return true
	case db.Decimal:
		return column.Precision > 0 && v.Kind() == row.Decimal
	case db.Float:
		underflows := v.Float() != 0 && float32(v.Float()) == 0
		return !column.RoundsFloat && !underflows && math.Abs(v.Float()) <= math.MaxFloat32
	case db.Text:
		// Which excess white space is cut, and what other character sets hold, varies.
		text := v.Text()
		limit := column.MaxChars + column.MaxBytes
		isShort := limit == 0 || int64(len(text)) <= limit
		endsInSpace := strings.TrimRightFunc(text, unicode.IsSpace) != text
		return !column.IsSet && column.Charset != db.OtherCharset && (isShort || !endsInSpace)
	case db.Enum:
		return slices.Contains(column.Members, v.Text())
	case db.Time:
		return v.Kind() == row.Time
	case db.DateTime:
		return v.Time().Year() < 9999
	case db.Instant:
		// Every database that has such a type holds these years.
		return v.Time().Year() > 1970 && v.Time().Year() < 2038
	default:
		return false
	}
}
