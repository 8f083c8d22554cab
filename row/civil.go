package row

import "time"

// civil is a date, a time of day or both, as written and not yet checked.
type civil struct {
	year, month, day            int
	hour, minute, second, nanos int
	// offset is in seconds east of UTC.
	offset int
	// weekday is 1 for Sunday to 7 for Saturday, or 0 if none was written.
	weekday int

	hasDate, hasClock, hasOffset bool
}

const secondsPerDay = 24 * 60 * 60

// value returns the Date, Time, Timestamp or Instant that c spells, if there is such a thing. A Time
// takes no account of the offset.
func (c *civil) value() (Value, bool) {
	if c.hour > 23 || c.minute > 59 || c.second > 59 {
		return Value{}, false
	}
	v := Value{kind: Time, bits: int64(c.hour*3600 + c.minute*60 + c.second), nanos: int32(c.nanos)}
	if !c.hasDate {
		return v, c.hasClock
	}
	if c.year < 1 || c.month < 1 || c.month > 12 || c.day < 1 {
		return Value{}, false
	}
	midnight := time.Date(c.year, time.Month(c.month), c.day, 0, 0, 0, 0, time.UTC)
	pastMonthsEnd := c.day > 28 && midnight.Day() != c.day
	wrongWeekday := c.weekday != 0 && c.weekday != int(midnight.Weekday())+1
	if pastMonthsEnd || wrongWeekday {
		return Value{}, false
	}
	v.bits += midnight.Unix() - int64(c.offset)
	switch {
	case c.hasOffset:
		v.kind = Instant
	case c.hasClock:
		v.kind = Timestamp
	default:
		v.kind = Date
	}
	return v, true
}
