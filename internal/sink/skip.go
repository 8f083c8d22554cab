package sink

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// duplicateDecides reports whether a repeated key settles an item's fate without the server. Skipping
// filters duplicates and nothing else, so then the row must have no other fault for the server to find.
func (w *Writer) duplicateDecides(it *item) bool {
	switch {
	case w.table.Triggers != sqldb.NoTriggers:
		return false
	case !w.sink.settings.SkipDuplicates:
		return true
	case w.table.Checked, it.suspect:
		return false
	}
	values := it.rows[0]
	for i := range w.table.ForeignKeys {
		key := &w.table.ForeignKeys[i]
		for _, position := range key.Columns {
			column, v := &w.table.Columns[position], values[position]
			isNull := v.Kind() == row.Null || v.Kind() == row.Absent && column.Default == sqldb.NullDefault
			if probed := !v.IsMissing() && isComparable(column.Class) && !w.isOwnParent(key); !isNull && !probed {
				return false
			}
		}
	}
	for i, v := range values {
		if !surelyFits(v, &w.table.Columns[i]) {
			return false
		}
	}
	return true
}

// surelyFits reports whether converting a value has left nothing for the server to judge.
func surelyFits(v row.Value, column *sqldb.Column) bool {
	if v.IsMissing() {
		return !column.Generated && (v.Kind() == row.Null || column.Default != sqldb.ComputedDefault)
	}
	switch column.Class {
	case sqldb.Integer, sqldb.Bits, sqldb.Decimal, sqldb.Binary, sqldb.Date:
		return true
	case sqldb.Float:
		return !strings.Contains(column.Type, "(")
	case sqldb.Text:
		// A SET has no limit in size. Which excess white space is cut, and what other character sets hold, varies.
		text := v.Text()
		return column.MaxChars+column.MaxBytes > 0 && column.Charset != sqldb.OtherCharset &&
			(int64(len(text)) <= column.MaxChars+column.MaxBytes || strings.TrimSpace(text[len(text)-1:]) != "" && !strings.HasSuffix(text, "\u00a0"))
	case sqldb.Enum:
		return slices.Contains(column.Members, v.Text())
	case sqldb.Time:
		return v.Kind() == row.Time
	case sqldb.DateTime:
		return v.Time().Year() < 9999
	case sqldb.Instant:
		return v.Time().Year() > 1970 && v.Time().Year() < 2038
	default:
		return false
	}
}
