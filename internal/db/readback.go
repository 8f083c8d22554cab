package db

import (
	"context"
	"math"

	"github.com/spillway/spillway/row"
)

// Readback is the part of a Dialect that shows what a table holds, so that it can be compared with what it was given.
type Readback interface {
	// ReadText returns what selects a column, whose name is already quoted, with nothing lost: bytes as they are,
	// a moment as its clock in UTC, and anything else as text.
	ReadText(quoted string, column *Column) string
	// StoredText returns an expression for what ReadText would give once a converted value is stored. It is empty if
	// the column's class and limits tell that, as they do for most values.
	StoredText(v row.Value, column *Column) string
	// TriggerTexts returns the source of a table's triggers, as far as the user may see it.
	TriggerTexts(ctx context.Context, q Querier, table row.TableName) ([]string, error)
}

// HasMoreDigits reports whether a date or time has more digits of a second than its column keeps.
func HasMoreDigits(v row.Value, column *Column) bool {
	return v.Time().Nanosecond()%int(math.Pow10(9-min(column.Scale, 9))) != 0
}
