package expr

import (
	"time"

	"github.com/spillway/spillway/row"
)

const (
	day           = 24 * time.Hour
	secondsPerDay = int64(day / time.Second)
	// maxYears is more than lies between any two dates.
	maxYears = 10_000
)

// timeUnit is a number of months, or else a span.
type timeUnit struct {
	months int
	span   time.Duration
	// elapses makes DATEDIFF count spans of 24 hours rather than dates.
	elapses bool
}

var timeUnits = map[string]timeUnit{
	"YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1},
	"WEEK": {span: 7 * day, elapses: true}, "DAY": {span: day}, "DAYTIME": {span: day, elapses: true},
	"HOUR": {span: time.Hour}, "MINUTE": {span: time.Minute}, "SECOND": {span: time.Second},
	"MILLISECOND": {span: time.Millisecond}, "MICROSECOND": {span: time.Microsecond},
}

func (u timeUnit) ofCalendar() bool { return u.months > 0 || u.span >= day }

// wall returns a UTC time with the clock of an argument.
func (c *call) wall(index int, v row.Value) time.Time {
	return row.TimestampValue(c.clock(index, v)).Time()
}

// fromWall makes a value of a kind from a clock in the first argument's zone.
func (c *call) fromWall(wall time.Time, kind row.Kind) row.Value {
	if kind == row.Time {
		return row.TimeValue(wall)
	}
	value, rejection := row.Coercer{Zone: c.zoneOf(&c.args[0])}.To(row.TimestampValue(wall), row.Type{Kind: kind})
	if rejection != nil {
		return c.reject(c.expr, rejection)
	}
	return value
}

func dateAdd(c *call) Term {
	unit := lookUp(c, 2, "DAY", timeUnits)
	suits := c.needsDate(unit.ofCalendar())
	c.take(anything, aWhole)
	resultOf := func(kind row.Kind) row.Kind {
		if kind == row.Date && !unit.ofCalendar() {
			return row.Timestamp
		}
		return kind
	}
	term := c.strict(row.Type{Kind: resultOf(c.args[0].Type.Kind)}, c.args[:2], func(args []row.Value) row.Value {
		moment := args[0]
		count := args[1].Int()
		longest := max(unit.span, time.Duration(unit.months)*31*day)
		switch {
		case !suits(moment):
			return null
		case float64(magnitude(count))*longest.Hours() > maxYears*372*24:
			return c.fail(c.expr, row.OutOfRange, "is outside the years 1 to 9999")
		case unit.months > 0:
			return c.fromWall(addMonths(c.wall(0, moment), int(count)*unit.months), moment.Kind())
		case moment.Kind() == row.Instant && !unit.ofCalendar():
			return c.convert(c.expr, row.InstantValue(addSpans(moment.Time(), count, unit.span)), instantType)
		default:
			return c.fromWall(addSpans(c.wall(0, moment), count, unit.span), resultOf(moment.Kind()))
		}
	})
	term.zone = c.args[0].zone
	return term
}

// addMonths stops at the end of a shorter month.
func addMonths(t time.Time, months int) time.Time {
	moved := t.AddDate(0, months, 0)
	if moved.Day() != t.Day() {
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

// addSpans does without a Duration, which ends at 292 years.
func addSpans(t time.Time, count int64, span time.Duration) time.Time {
	if span >= time.Second {
		return time.Unix(t.Unix()+count*int64(span/time.Second), int64(t.Nanosecond())).UTC()
	}
	perSecond := int64(time.Second / span)
	return time.Unix(t.Unix()+count/perSecond, int64(t.Nanosecond())+count%perSecond*int64(span)).UTC()
}

func dateDiff(c *call) Term {
	unit := lookUp(c, 2, "DAY", timeUnits)
	suits := c.needsDate(unit.ofCalendar())
	c.take(anything, aMoment)
	return c.strict(bigintType, c.args[:2], func(args []row.Value) row.Value {
		a := args[0]
		b := args[1]
		switch {
		case !suits(a):
			return null
		case (a.Kind() == row.Time) != (b.Kind() == row.Time):
			return c.fail(c.expr, row.BadValue, "compares a date with a time of day")
		case unit.months > 0:
			return row.IntValue(int64(monthsBetween(c.wall(0, a), c.wall(1, b)) / unit.months))
		case unit.span == day && !unit.elapses:
			return row.IntValue((c.wall(1, b).Truncate(day).Unix() - c.wall(0, a).Truncate(day).Unix()) / secondsPerDay)
		case a.Kind() == row.Instant || b.Kind() == row.Instant:
			a = c.convert(c.expr, a, instantType)
			b = c.convert(c.expr, b, instantType)
		}
		return row.IntValue((b.Time().UnixMicro() - a.Time().UnixMicro()) / unit.span.Microseconds())
	})
}

// monthsBetween counts whole months between two dates.
func monthsBetween(from, to time.Time) int {
	months := (to.Year()-from.Year())*12 + int(to.Month()-from.Month())
	switch {
	case months > 0 && to.Day() < from.Day():
		return months - 1
	case months < 0 && to.Day() > from.Day():
		return months + 1
	default:
		return months
	}
}

func dateTrunc(c *call) Term {
	unit := lookUp(c, 1, "DAY", timeUnits)
	suits := c.needsDate(unit.ofCalendar())
	term := c.strict(c.args[0].Type, c.args[:1], func(args []row.Value) row.Value {
		moment := args[0]
		switch wall := c.wall(0, moment); {
		case !suits(moment):
			return null
		case unit.months > 0:
			month := wall.Month() - (wall.Month()-1)%time.Month(unit.months)
			return c.fromWall(time.Date(wall.Year(), month, 1, 0, 0, 0, 0, time.UTC), moment.Kind())
		case moment.Kind() == row.Instant && !unit.ofCalendar(): // An hour that happens twice stays two hours.
			return row.InstantValue(moment.Time().Add(wall.Truncate(unit.span).Sub(wall)))
		default: // Go's time starts on a Monday, as a week does.
			return c.fromWall(wall.Truncate(unit.span), moment.Kind())
		}
	})
	term.zone = c.args[0].zone
	return term
}
