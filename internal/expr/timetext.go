package expr

import (
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/timezone"
	"github.com/spillway/spillway/row"
)

func formatDateTime(c *call) Term {
	c.take(aMoment, aText)
	layoutOf := prepare(c, c.args[1], compileLayout)
	return c.strict(stringType, c.args, func(args []row.Value) row.Value {
		moment := args[0]
		l, ok := layoutOf(args[1])
		if !ok {
			return null
		}
		if l.hasZone || l.hasDate && moment.Kind() == row.Time { // A time of day has neither, and is rejected.
			moment = c.convert(c.args[0].expr, moment, instantType)
			if moment.IsMissing() {
				return null
			}
		}
		return c.keepString(l.appendTime(c.scratch[:0], c.clock(0, moment)))
	})
}

// toChar ignores the pattern of a declared number or boolean, as SeaTunnel does.
func toChar(c *call) Term {
	if kind := c.args[0].Type.Kind; len(c.args) == 1 || isNumeric(kind) || kind == row.Bool {
		return c.as(c.args[0], aText)
	}
	return formatDateTime(c)
}

func fromUnixTime(c *call) Term {
	c.take(aNumber, aText, aText)
	layoutOf := prepare(c, c.args[1], compileLayout)
	seconds := row.Coercer{EpochUnit: time.Second}
	var zoneNamed func(row.Value) (*time.Location, bool)
	if len(c.args) > 2 {
		zoneNamed = prepare(c, c.args[2], timezone.Parse)
	}
	return c.strict(stringType, c.args, func(args []row.Value) row.Value {
		moment, rejection := seconds.To(args[0], instantType)
		if rejection != nil {
			rejection.Message = "is outside the years 1 to 9999 when counted in seconds"
			return c.reject(c.args[0].expr, rejection)
		}
		l, ok := layoutOf(args[1])
		zone := c.Coercer.Zone
		if ok && zoneNamed != nil {
			zone, ok = zoneNamed(args[2])
		}
		if !ok {
			return null
		}
		return c.keepString(l.appendTime(c.scratch[:0], moment.Time().In(zone)))
	})
}

// reading is a pattern compiled for parsing, and the type of what it spells.
type reading struct {
	format *row.DateFormat
	t      row.Type
}

func compileReading(pattern string) (reading, error) {
	format, err := row.ParseDateFormat(pattern)
	if err != nil {
		return reading{}, fmt.Errorf("cannot be used: %w", err)
	}
	l, err := compileLayout(pattern)
	switch {
	case err != nil:
		return reading{}, err
	case !l.hasDate:
		return reading{format, row.Type{Kind: row.Time}}, nil
	case l.hasZone:
		return reading{format, instantType}, nil
	case l.hasClock:
		return reading{format, timestampType}, nil
	default:
		return reading{format, row.Type{Kind: row.Date}}, nil
	}
}

func parseDateTime(c *call) Term {
	c.take(aText, aText)
	readingOf := prepare(c, c.args[1], compileReading)
	var t row.Type
	if c.args[1].constant {
		r, _ := readingOf(c.args[1].eval())
		t = r.t
	}
	return c.strict(t, c.args, func(args []row.Value) row.Value {
		r, ok := readingOf(args[1])
		if !ok {
			return null
		}
		moment, ok := r.format.Parse(args[0].Text())
		if !ok {
			return c.reject(c.args[0].expr, &row.Rejection{
				Code:    row.BadValue,
				Message: "is not a real date or time in the pattern " + c.args[1].expr.String(),
				Detail:  "got " + shorten(args[0].String()),
			})
		}
		return c.convert(c.args[0].expr, moment, r.t)
	})
}

// isDate is false for a null.
func isDate(c *call) Term {
	c.take(aText, aText)
	readingOf := prepare(c, c.args[1], compileReading)
	matches := c.strict(boolType, c.args, func(args []row.Value) row.Value {
		r, ok := readingOf(args[1])
		if ok {
			_, ok = r.format.Parse(args[0].Text())
		}
		return row.BoolValue(ok)
	}).eval
	return Term{Type: boolType, eval: func() row.Value { return row.BoolValue(isTrue(matches())) }}
}
