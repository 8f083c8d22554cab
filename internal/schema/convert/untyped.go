package convert

import (
	"math"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// readForColumn gives a value the meaning that its producer has for such a column.
func readForColumn(v row.Value, to *Target) (row.Value, *row.Rejection) {
	destination := destinationOf(to.Column)
	if reader, readsColumns := to.From.Reader.(logical.ColumnReader); readsColumns {
		return reader.ReadFor(v, destination)
	}
	return to.From.Reader.Read(v, row.Type{Kind: destination.Kind})
}

func destinationOf(column *db.Column) logical.Destination {
	to := logical.Destination{IsColumn: true, Places: column.Scale}
	switch column.Class {
	case db.Integer:
		to.Kind = row.Int
		if column.Max > math.MaxInt64 {
			to.Form = logical.Unsigned64
		}
	case db.Decimal:
		to.Kind = row.Decimal
		to.HasPlaces = column.Precision > 0
	case db.Float:
		to.Kind = row.Float
	case db.Bits:
		to.Kind = row.Int
		to.Form = logical.BitField
	case db.BitString:
		to.Form = logical.BitField
		if column.Padded {
			to.Length = column.Precision
		}
	case db.Binary:
		to.Kind = row.Bytes
	case db.JSON:
		to.Form = logical.Document
	case db.Text, db.Enum:
		to.Kind = row.String
		to.Members = column.Members
		if column.IsSet {
			to.Form = logical.Set
		}
		if column.HoldsJSON {
			to.Form = logical.Document
		}
	case db.Date:
		to.Kind = row.Date
	case db.Time, db.DateTime, db.Instant:
		to.Kind = timeKinds[column.Class]
		if column.InUTC {
			to.Kind = row.Instant
		}
		to.HasPlaces = column.RoundsTime || column.Tick > 0
		to.StatesPlaces = column.StatesScale
	case db.Array:
		to.Kind = row.Array
		to.Element = new(destinationOf(column.Element))
	case db.Other:
		return otherDestination(column)
	case db.Boolean, db.UUID:
	}
	return to
}

func otherDestination(column *db.Column) logical.Destination {
	switch column.Quantity {
	case db.Interval:
		return logical.Destination{IsColumn: true, Form: logical.Interval}
	case db.Money: // Debezium's money.fraction.digits is 2 by default
		return logical.Destination{IsColumn: true, Kind: row.Decimal, Places: 2, HasPlaces: true}
	default:
		return logical.Destination{IsColumn: true, Form: logical.Literal}
	}
}
