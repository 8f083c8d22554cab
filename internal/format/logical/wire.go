package logical

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/row"
)

// WireNumber returns the number that a producer sent for a time, a duration, an enum or a string of bits.
// It is for a place that holds numbers. Any other value stays as it is.
func WireNumber(v row.Value, from row.Type) row.Value {
	wire := from.Wire
	switch {
	case wire.Numbers != nil && v.Kind() == row.String:
		if number, known := wire.Numbers[v.Text()]; known {
			return row.IntValue(number)
		}
	case wire.Bits > 0 && v.Kind() == row.Bytes:
		if number, rejection := Decimal("\x00"+v.Text(), 0); rejection == nil {
			return number
		}
	case wire.Unit > 0:
		if count, ok := (Clock{Kind: from.Kind, Unit: wire.Unit}).countAgain(v); ok {
			return row.IntValue(count)
		}
	}
	return v
}

// countAgain also takes the text that stands for a value inside an array, or for one that no Kind holds.
func (c Clock) countAgain(v row.Value) (int64, bool) {
	if v.Kind() == row.String {
		if c.Kind == row.Time || c.Kind == row.String {
			span, isSpan := Elapsed(v.Text())
			return c.countSpan(span), isSpan
		}
		if count, isInfinite := c.infiniteCount(v.Text()); isInfinite {
			return count, true
		}
		v, _ = row.Coercer{}.To(v, row.Type{Kind: c.Kind})
	}
	if v.Kind() != c.Kind {
		return 0, false
	}
	count, rejection := c.Count(v)
	return count, rejection == nil
}

// Span is a length of time, which may be longer than a time.Duration. Its parts have the same sign.
type Span struct{ Seconds, Nanos int64 }

func (c Clock) countSpan(span Span) int64 {
	return span.Seconds*int64(time.Second/c.Unit) + span.Nanos/int64(c.Unit)
}

// Elapsed reads a length of time that is written as hours, minutes and seconds.
func Elapsed(text string) (Span, bool) {
	text, negative := strings.CutPrefix(text, "-")
	hourDigits, rest, _ := strings.Cut(text, ":")
	hours, err := strconv.ParseUint(hourDigits, 10, 32)
	if err != nil {
		return Span{}, false
	}
	t, err := time.Parse("04:05.999999999", rest)
	if err != nil {
		return Span{}, false
	}
	span := Span{Seconds: int64(hours)*3600 + int64(t.Minute()*60+t.Second()), Nanos: int64(t.Nanosecond())}
	if negative {
		return Span{Seconds: -span.Seconds, Nanos: -span.Nanos}, true
	}
	return span, true
}

// isoSpan has no years or months, whose length is unknown. Debezium gives each part its own sign.
var isoSpan = regexp.MustCompile(
	`^P(?:0Y)?(?:0M)?(?:(-?\d{1,3})D)?(?:T(?:(-?\d{1,5})H)?(?:(-?\d{1,6})M)?(?:(-?\d{1,8}(?:\.\d{1,9})?)S)?)?$`,
)

// ISOSpan reads a duration as ISO 8601 writes it, with days of 24 hours.
func ISOSpan(text string) (Span, bool) {
	parts := isoSpan.FindStringSubmatch(text)
	if parts == nil || !strings.ContainsAny(text, "YMDHS") {
		return Span{}, false
	}
	var total time.Duration
	for i, unit := range []string{"h", "h", "m", "s"} {
		part, _ := time.ParseDuration(parts[i+1] + unit) // one that is left out gives zero
		if i == 0 {
			part *= 24
		}
		total += part
	}
	return Span{Seconds: int64(total / time.Second), Nanos: int64(total % time.Second)}, true
}

// String writes hours, minutes and seconds, as an interval and MySQL's TIME take them.
func (s Span) String() string {
	sign := ""
	if s.Seconds < 0 || s.Nanos < 0 {
		sign = "-"
		s = Span{Seconds: -s.Seconds, Nanos: -s.Nanos}
	}
	layout := ":04:05.000000000"
	switch {
	case s.Nanos == 0:
		layout = ":04:05"
	case s.Nanos%1000 == 0:
		layout = ":04:05.000000"
	}
	return fmt.Sprintf("%s%02d%s", sign, s.Seconds/3600, time.Unix(s.Seconds%3600, s.Nanos).UTC().Format(layout))
}
