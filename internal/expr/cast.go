package expr

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/row"
)

var casts = map[string]function{"CAST,TRY_CAST": {least: 1, most: 1, compile: cast}}

func cast(c *call) Term {
	c.args[0] = c.explained(c.args[0], c.expr.target.Kind)
	from := c.args[0]
	to := c.expr.target
	tries := c.expr.name == "TRY_CAST"
	if !canCast(from.Type.Kind, to.Kind) {
		c.mismatch("%s is of type %s, which cannot be cast to %s", from.expr, from.Type, to)
	}
	result := to
	if to.Kind == row.String {
		result = stringType
	}
	convert := c.caster(from, to)
	return c.strict(result, c.args, func(args []row.Value) row.Value {
		before := c.fault
		value := convert(args[0])
		if tries {
			c.fault = before
		}
		return value
	})
}

func canCast(from, to row.Kind) bool {
	switch {
	case from <= row.Null || from == row.String || to == row.String || to == row.Bytes:
		return true
	case isTemporal(to):
		// A time of day has no date to give, and a date no time of day.
		lacksPart := from == row.Time && to != row.Time || from == row.Date && to == row.Time
		return isNumeric(from) || isTemporal(from) && !lacksPart
	default:
		return isNumeric(from) || from == row.Bool
	}
}

func (c *call) caster(from Term, to row.Type) func(row.Value) row.Value {
	switch {
	case to.Kind == row.Decimal && to.Precision > 0:
		return func(v row.Value) row.Value { return c.toDecimal(v, to) }
	case to.Kind == row.Bytes:
		return func(v row.Value) row.Value { return row.BytesValue([]byte(v.Text())) }
	case to.Kind == row.String && to.Precision > 0:
		return func(v row.Value) row.Value {
			v = c.convert(from.expr, v, to)
			if utf8.RuneCountInString(v.Text()) > to.Precision {
				return c.fail(from.expr, row.TooLong, fmt.Sprintf("is longer than %d characters", to.Precision))
			}
			return v
		}
	case isTemporal(to.Kind):
		return func(v row.Value) row.Value { return c.toTemporal(v, to) }
	default:
		return func(v row.Value) row.Value { return c.convert(from.expr, v, to) }
	}
}

func (c *call) toDecimal(v row.Value, to row.Type) row.Value {
	if !isNumeric(v.Kind()) {
		v = c.convert(c.args[0].expr, v, to)
		if v.IsMissing() {
			return v
		}
	}
	v = c.rounded(v, to.Scale, apd.RoundHalfUp)
	if whole, _, _ := strings.Cut(strings.TrimLeft(v.Text(), "-0"), "."); len(whole) > to.Precision-to.Scale {
		return c.fail(c.args[0].expr, row.OutOfRange, "is too large for "+to.String())
	}
	return v
}

// toTemporal reads declared integers as SeaTunnel does: milliseconds, yyyyMMdd or HHmmss.
func (c *call) toTemporal(v row.Value, to row.Type) row.Value {
	from := &c.args[0]
	coercer := c.Coercer
	coercer.Zone = c.zoneOf(from)
	switch n := v.Int(); {
	case v.Kind() != row.Int:
	case to.Kind == row.Time && isHHMMSS(n):
		return row.TimeValue(time.Date(1970, 1, 1, int(n/1_00_00), int(n/100%100), int(n%100), 0, time.UTC))
	case to.Kind == row.Date && n >= 1000_01_01 && n <= 9999_12_31:
		coercer.EpochUnit = 0
	case to.Kind >= row.Timestamp && from.Type.Kind == row.Int && coercer.EpochUnit == 0:
		coercer.EpochUnit = time.Millisecond
	}
	converted, rejection := coercer.To(v, to)
	if rejection != nil {
		return c.reject(from.expr, rejection)
	}
	return converted
}

func isHHMMSS(n int64) bool { return n >= 0 && n < 24_00_00 && n/100%100 < 60 && n%100 < 60 }
