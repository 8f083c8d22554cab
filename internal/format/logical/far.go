package logical

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/row"
)

// PostgreSQL has dates beyond the years 1 to 9999, which no row.Kind holds. They travel as its own text.

const (
	infinity      = "infinity"
	minusInfinity = "-infinity"
)

// infinities are the counts that Debezium sends for infinity and for -infinity, the usual one first. They come
// from the driver's marks, by way of an overflow for dates, and differ between a snapshot and the log.
var infinities = map[time.Duration]struct{ plus, minus []int64 }{
	Day: {
		[]int64{-2147472692, -622191234, -622191233, 2146033979},
		[]int64{-2147472691, -625821272, -625821271},
	},
	time.Millisecond: {[]int64{9223372036825200, 9223372036825200000}, []int64{-9223372036832400, -9223372036832400000}},
	time.Microsecond: {[]int64{9223372036825200000}, []int64{-9223372036832400000}},
	time.Nanosecond:  {[]int64{math.MaxInt64}, []int64{math.MinInt64}},
}

// infiniteTexts are the same marks as the Iso types write them.
var infiniteTexts = map[string]string{
	infinity:                    infinity,
	minusInfinity:               minusInfinity,
	"-5877611-06-21Z":           infinity,
	"+5877611-06-21Z":           infinity,
	"-5877611-06-22Z":           minusInfinity,
	"+294247-01-10T04:00:25.2Z": infinity,
	"-290308-12-21T19:59:27.6Z": minusInfinity,
}

// Infinity returns the text of infinity or -infinity, if a count is Debezium's mark for one.
func (c Clock) Infinity(count int64) (row.Value, bool) {
	switch marks := infinities[c.Unit]; {
	case c.Kind == row.Time:
		return row.Value{}, false
	case slices.Contains(marks.plus, count):
		return row.StringValue(infinity), true
	case slices.Contains(marks.minus, count):
		return row.StringValue(minusInfinity), true
	default:
		return row.Value{}, false
	}
}

func (c Clock) infiniteCount(text string) (int64, bool) {
	switch marks, known := infinities[c.Unit]; {
	case known && text == infinity:
		return marks.plus[0], true
	case known && text == minusInfinity:
		return marks.minus[0], true
	default:
		return 0, false
	}
}

// far writes a count of days, milliseconds or microseconds that is outside the years 1 to 9999.
func (c Clock) far(count int64) (row.Value, bool) {
	const firstYear, lastYear, lastYearOfDates = -4713, 294276, 5874897
	switch c.Unit {
	case Day:
		t := time.Unix(max(min(count, math.MaxInt32), math.MinInt32)*int64(Day/time.Second), 0).UTC()
		return farText(t.Year(), t.Format("-01-02")), t.Year() >= firstYear && t.Year() <= lastYearOfDates
	case time.Millisecond, time.Microsecond:
		perSecond := int64(time.Second / c.Unit)
		t := time.Unix(count/perSecond, count%perSecond*int64(c.Unit)).UTC()
		return farText(t.Year(), t.Format("-01-02 15:04:05.999999")), t.Year() >= firstYear && t.Year() <= lastYear
	default:
		return row.Value{}, false
	}
}

var farISO = regexp.MustCompile(`^(0000|-\d{4}|\+\d{5,7})(-\d\d-\d\d(?:T[\d:.]+)?)(Z|[+-][\d:]+)?$`)

// readFar takes ISO text that is infinite, or outside the years 1 to 9999.
func readFar(text string, kind row.Kind) (row.Value, bool) {
	if word, isInfinite := infiniteTexts[text]; isInfinite {
		return row.StringValue(word), true
	}
	parts := farISO.FindStringSubmatch(text)
	if parts == nil {
		return row.Value{}, false
	}
	year, _ := strconv.Atoi(parts[1]) // the pattern has checked it
	rest := strings.Replace(parts[2], "T", " ", 1)
	if kind == row.Instant {
		rest += strings.Replace(parts[3], "Z", "+00", 1)
	}
	return farText(year, rest), true
}

// farText takes a year as ISO 8601 counts them, in which 0 is 1 BC.
func farText(year int, rest string) row.Value {
	if year < 1 {
		return row.StringValue(fmt.Sprintf("%04d%s BC", 1-year, rest))
	}
	return row.StringValue(strconv.Itoa(year) + rest)
}

var farSpelling = regexp.MustCompile(
	`^(?:\d{4}-\d\d-\d\d(?:[ T][\d:.+-]+)? BC|[1-9]\d{4,6}-\d\d-\d\d(?:[ T][\d:.+-]+)?)$`,
)

// IsFar reports whether text is a date outside the years 1 to 9999, as PostgreSQL writes one.
func IsFar(text string) bool { return farSpelling.MatchString(text) }
