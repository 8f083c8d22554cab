package lookup

import (
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// cell reads a column alike from every driver.
type cell struct {
	column *db.Column
	value  row.Value
}

var timeKinds = map[db.Class]row.Kind{
	db.Date:     row.Date,
	db.Time:     row.Time,
	db.DateTime: row.Timestamp,
	db.Instant:  row.Instant,
}

// Scan implements sql.Scanner.
func (c *cell) Scan(from any) error {
	switch from := from.(type) {
	case nil:
		c.value = row.NullValue()
	case bool:
		c.value = row.BoolValue(from)
	case int64:
		c.value = row.IntValue(from)
	case uint64:
		c.value = row.DecimalValue(strconv.FormatUint(from, 10))
	case float64:
		c.value = row.FloatValue(from)
	case time.Time:
		c.value = c.asTime(row.InstantValue(from))
	case []byte:
		c.value = c.fromText(string(from))
	default:
		c.value = c.fromText(fmt.Sprint(from))
	}
	return nil
}

func (c *cell) fromText(text string) row.Value {
	switch c.column.Class {
	case db.Binary:
		return row.BytesValue([]byte(text))
	case db.Bits:
		return row.DecimalValue(new(big.Int).SetBytes([]byte(text)).String())
	case db.Integer, db.Decimal, db.Float, db.JSON:
		if value, err := row.ParseJSON(text); err == nil {
			return value
		}
	default:
	}
	return c.asTime(textOrBytes(text))
}

// asTime converts in UTC, in which the query gives a moment that shows no zone. It leaves alone a value that is no
// time.
func (c *cell) asTime(v row.Value) row.Value {
	kind, isTime := timeKinds[c.column.Class]
	if c.column.InUTC {
		kind = row.Instant
	}
	if isTime {
		if converted, rejection := (row.Coercer{}).To(v, row.Type{Kind: kind}); rejection == nil {
			return converted
		}
	}
	return v
}
