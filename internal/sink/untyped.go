package sink

import (
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// readForColumn gives a value whose message has no types the meaning that its column calls for.
func readForColumn(v row.Value, to *slot) (row.Value, *row.Rejection) {
	switch column := to.column; column.Class {
	case sqldb.Date, sqldb.Time, sqldb.DateTime, sqldb.Instant:
		return to.from.Reader.Read(v, row.Type{Kind: timeKinds[column.Class]})
	default:
		return v, nil
	}
}
