package logical

import (
	"math"
	"time"

	"github.com/spillway/spillway/row"
)

// The seconds of 0001-01-01 and 10000-01-01.
const (
	firstSecond = -62_135_596_800
	endSecond   = 253_402_300_800
)

// Day is the unit of a date.
const Day = 24 * time.Hour

// Clock is a date or a time that is written as a count of some unit, since 1970 or since midnight.
type Clock struct {
	// Kind is Date, Time, Timestamp or Instant.
	Kind row.Kind
	Unit time.Duration
}

// Value returns what a count stands for.
func (c Clock) Value(count int64) (row.Value, *row.Rejection) {
	var seconds, nanos int64
	if c.Unit == Day {
		seconds = max(min(count, math.MaxInt32), math.MinInt32) * int64(Day/time.Second)
	} else {
		perSecond := int64(time.Second / c.Unit)
		seconds = count / perSecond
		nanos = count % perSecond * int64(c.Unit)
		if nanos < 0 {
			seconds--
			nanos += int64(time.Second)
		}
	}
	return Moment(c.Kind, seconds, nanos)
}

// Moment returns a value of a temporal kind from seconds and nanoseconds since 1970 or midnight.
func Moment(kind row.Kind, seconds, nanos int64) (row.Value, *row.Rejection) {
	switch {
	case kind == row.Time && (seconds < 0 || seconds >= int64(Day/time.Second)):
		return refuse(row.OutOfRange, "is not a time of day")
	case seconds < firstSecond || seconds >= endSecond || nanos < 0 || nanos >= int64(time.Second):
		return refuse(row.OutOfRange, "is outside the years 1 to 9999")
	}
	t := time.Unix(seconds, nanos).UTC()
	switch kind {
	case row.Date:
		return row.DateValue(t), nil
	case row.Time:
		return row.TimeValue(t), nil
	case row.Timestamp:
		return row.TimestampValue(t), nil
	default:
		return row.InstantValue(t), nil
	}
}

// microDuration gives text, since a bare number would be read as seconds.
func microDuration(raw row.Value) (row.Value, *row.Rejection) {
	count, rejection := row.Coercer{}.To(raw, row.Type{Kind: row.Int, Bits: 64})
	if rejection != nil {
		return raw, rejection
	}
	return elapsed(count.Int()), nil
}

// elapsed writes microseconds as hours, minutes and seconds.
func elapsed(count int64) row.Value {
	return row.StringValue(Span{Seconds: count / 1e6, Nanos: count % 1e6 * 1000}.String())
}

// Count is the reverse of Value. It drops what is finer than the unit.
func (c Clock) Count(v row.Value) (int64, *row.Rejection) {
	t := v.Time()
	if c.Unit == Day {
		return t.Unix() / int64(Day/time.Second), nil
	}
	perSecond := int64(time.Second / c.Unit)
	if limit := math.MaxInt64 / perSecond; t.Unix() >= limit || t.Unix() < -limit {
		return 0, row.Reject(row.OutOfRange, "", "is too far from 1970 to count in nanoseconds")
	}
	return t.Unix()*perSecond + int64(t.Nanosecond())/int64(c.Unit), nil
}
