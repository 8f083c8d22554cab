package expr

import (
	"time"

	"github.com/spillway/spillway/internal/timezone"
	"github.com/spillway/spillway/row"
)

var timeFunctions = map[string]function{
	"CURRENT_DATE":          now(row.Date, row.DateValue),
	"CURRENT_TIME":          now(row.Time, row.TimeValue),
	"CURRENT_TIMESTAMP,NOW": now(row.Timestamp, row.TimestampValue),

	"YEAR": partNamed("YEAR"), "QUARTER": partNamed("QUARTER"), "MONTH": partNamed("MONTH"), "WEEK": partNamed("WEEK"),
	"DAY_OF_MONTH": partNamed("DAY"), "DAY_OF_WEEK": partNamed("ISODOW"), "DAY_OF_YEAR": partNamed("DOY"),
	"HOUR": partNamed("HOUR"), "MINUTE": partNamed("MINUTE"), "SECOND": partNamed("SECOND"),
	"DAYNAME":   nameOf(func(t time.Time) string { return t.Weekday().String() }),
	"MONTHNAME": nameOf(func(t time.Time) string { return t.Month().String() }),
	"EXTRACT":   {least: 2, most: 2, compile: func(c *call) Term { return lookUp(c, 1, "", timeParts).compile(c) }},

	"DATEADD,TIMESTAMPADD":  {least: 2, most: 3, compile: dateAdd},
	"DATEDIFF":              {least: 2, most: 3, compile: dateDiff},
	"DATE_TRUNC":            {least: 1, most: 2, compile: dateTrunc},
	"AT TIME ZONE":          {compile: atTimeZone},
	"FORMATDATETIME":        {least: 2, most: 2, compile: formatDateTime},
	"TO_CHAR":               {least: 1, most: 2, compile: toChar},
	"FROM_UNIXTIME":         {least: 2, most: 3, compile: fromUnixTime},
	"PARSEDATETIME,TO_DATE": {least: 2, most: 2, compile: parseDateTime},
	"IS_DATE":               {least: 2, most: 2, compile: isDate},
}

func now(kind row.Kind, value func(time.Time) row.Value) function {
	return volatile(plain(row.Type{Kind: kind}, 0, func(c *call, _ []row.Value) row.Value {
		return value(time.Now().Truncate(time.Microsecond).In(c.Coercer.Zone))
	}))
}

func (s *Scope) zoneOf(term *Term) *time.Location {
	if term.zone != nil {
		return term.zone()
	}
	return s.Coercer.Zone
}

// clock returns a time whose clock shows the value of an argument.
func (c *call) clock(index int, v row.Value) time.Time {
	if v.Kind() == row.Instant {
		return v.Time().In(c.zoneOf(&c.args[index]))
	}
	return v.Time()
}

// needsDate takes the first argument as a moment, and returns a check that it is more than a time of day.
func (c *call) needsDate(needed bool) func(row.Value) bool {
	const problem = "is a time of day with no date"
	c.take(aMoment)
	if needed && c.args[0].Type.Kind == row.Time {
		c.mismatch("%s %s", c.args[0].expr, problem)
	}
	return func(v row.Value) bool {
		if needed && v.Kind() == row.Time {
			c.fail(c.args[0].expr, row.BadValue, problem)
			return false
		}
		return true
	}
}

// timePart is a field of EXTRACT.
type timePart struct {
	read             func(time.Time) int
	ofClock, isEpoch bool
}

var timeParts = map[string]timePart{
	"MILLENNIUM":   {read: func(t time.Time) int { return (t.Year() + 999) / 1000 }},
	"CENTURY":      {read: func(t time.Time) int { return (t.Year() + 99) / 100 }},
	"DECADE":       {read: func(t time.Time) int { return t.Year() / 10 }},
	"YEAR":         {read: time.Time.Year},
	"ISOYEAR":      {read: func(t time.Time) int { year, _ := t.ISOWeek(); return year }},
	"QUARTER":      {read: quarterOf},
	"MONTH":        {read: func(t time.Time) int { return int(t.Month()) }},
	"WEEK":         {read: func(t time.Time) int { _, week := t.ISOWeek(); return week }},
	"DAY":          {read: time.Time.Day},
	"DOY":          {read: time.Time.YearDay},
	"DAYOFYEAR":    {read: time.Time.YearDay},
	"DOW":          {read: func(t time.Time) int { return int(t.Weekday()) }},
	"DAYOFWEEK":    {read: func(t time.Time) int { return int(t.Weekday()) }},
	"ISODOW":       {read: isoWeekday},
	"EPOCH":        {isEpoch: true},
	"HOUR":         {ofClock: true, read: time.Time.Hour},
	"MINUTE":       {ofClock: true, read: time.Time.Minute},
	"SECOND":       {ofClock: true, read: time.Time.Second},
	"MILLISECOND":  {ofClock: true, read: func(t time.Time) int { return t.Nanosecond() / 1e6 }},
	"MILLISECONDS": {ofClock: true, read: func(t time.Time) int { return t.Second()*1e3 + t.Nanosecond()/1e6 }},
	"MICROSECONDS": {ofClock: true, read: func(t time.Time) int { return t.Second()*1e6 + t.Nanosecond()/1e3 }},
}

func quarterOf(t time.Time) int  { return (int(t.Month()) + 2) / 3 }
func isoWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

func partNamed(name string) function {
	return function{least: 1, most: 1, compile: timeParts[name].compile}
}

func (p timePart) compile(c *call) Term {
	suits := c.needsDate(!p.ofClock)
	t := intType
	if p.isEpoch {
		t = bigintType
	}
	return c.strict(t, c.args[:1], func(args []row.Value) row.Value {
		switch {
		case !suits(args[0]):
			return null
		case p.isEpoch:
			return row.IntValue(args[0].Time().Unix())
		default:
			return row.IntValue(int64(p.read(c.clock(0, args[0]))))
		}
	})
}

func nameOf(name func(time.Time) string) function {
	return function{least: 1, most: 1, compile: func(c *call) Term {
		suits := c.needsDate(true)
		return c.strict(stringType, c.args, func(args []row.Value) row.Value {
			if !suits(args[0]) {
				return null
			}
			return row.StringValue(name(c.clock(0, args[0])))
		})
	}}
}

// atTimeZone keeps the moment. An Instant has no offset of its own, so the term carries the zone.
func atTimeZone(c *call) Term {
	c.take(aMoment, aText)
	zoneNamed := prepare(c, c.args[1], timezone.Parse)
	zone := c.Coercer.Zone
	term := c.strict(instantType, c.args, func(args []row.Value) row.Value {
		named, ok := zoneNamed(args[1])
		if !ok {
			return null
		}
		zone = named
		return c.convert(c.args[0].expr, args[0], instantType)
	})
	term.zone = func() *time.Location { return zone }
	return term
}
