package format

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// TimeUnit says how Debezium writes a column's dates or times.
type TimeUnit string

// The units, and the two meanings of text that ends in Z.
const (
	Days    TimeUnit = "d"
	Seconds TimeUnit = "s"
	Millis  TimeUnit = "ms"
	Micros  TimeUnit = "us"
	Nanos   TimeUnit = "ns"
	// ISOString is a wall clock whose Z means nothing, and Zoned a moment.
	ISOString TimeUnit = "isostring"
	Zoned     TimeUnit = "zoned"
)

var unitDurations = map[TimeUnit]time.Duration{
	Days: logical.Day, Seconds: time.Second, Millis: time.Millisecond, Micros: time.Microsecond, Nanos: time.Nanosecond,
}

// debeziumTimes reads the dates and times of one column.
type debeziumTimes struct {
	connector string
	coercer   row.Coercer
	unit      setting[TimeUnit]
}

func (t *debeziumTimes) isMySQL() bool { return t.connector == "mysql" || t.connector == "mariadb" }

func (t *debeziumTimes) isPostgres() bool { return t.connector == "postgresql" }

// sendsNanos is true of the connectors whose databases keep more than six digits of a second.
func (t *debeziumTimes) sendsNanos() bool {
	return slices.Contains([]string{"sqlserver", "oracle", "db2"}, t.connector)
}

// isCoarse reports whether Debezium would count a source's column of this precision in milliseconds.
func isCoarse(to logical.Destination) bool { return to.HasPlaces && to.Places <= 3 }

// holds reports whether a destination keeps every digit of a count.
func holds(to logical.Destination, count int64, unit time.Duration) bool {
	tick := time.Duration(math.Pow10(9 - to.Places))
	return !to.HasPlaces || tick <= unit || count%int64(tick/unit) == 0
}

func (t *debeziumTimes) read(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	var rejection *row.Rejection
	switch {
	case v.Kind() == row.String:
		v, rejection = t.text(v, to)
	case v.Kind() != row.Int:
	case to.Kind == row.Time:
		v, rejection = t.timeOfDay(v, to)
	case to.Kind == row.Date:
		v, rejection = t.date(v, to)
	default:
		v, rejection = t.timestamp(v, to)
	}
	if rejection != nil {
		return row.Value{}, rejection
	}
	return logical.Exact{}.ReadFor(v, to)
}

// text minds the Z that time.precision.mode = isostring puts after a wall clock.
func (t *debeziumTimes) text(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	if far, rejection := logical.ISOText(v, to.Kind); rejection == nil && far.Kind() == row.String {
		return far, nil // infinite, or outside the years 1 to 9999
	}
	bare, endsInZ := strings.CutSuffix(v.Text(), "Z")
	switch {
	case !endsInZ:
		return v, nil
	case !strings.Contains(bare, ":"), t.unit == setting[TimeUnit]{ISOString, oneColumn}:
		return row.StringValue(bare), nil
	case to.Kind == row.Instant:
		return v, nil
	case t.unit.value == ISOString:
		return row.StringValue(bare), nil
	case t.unit.value != "":
		return v, nil
	}
	wallClock, notATime := t.coercer.To(row.StringValue(bare), row.Type{Kind: to.Kind})
	moment, _ := t.coercer.To(v, row.Type{Kind: to.Kind})
	if notATime != nil || wallClock == moment {
		return v, nil //nolint:nilerr // text that is no time is rejected when it is converted
	}
	return twoReadings(
		"could be a time in UTC or a local time, and those differ in job.time_zone; " +
			"set debezium_time_unit to zoned for UTC, or to isostring for a local time",
	)
}

// counted reads a count as a schema that named its unit would have it read.
func counted(count row.Value, kind row.Kind, unit time.Duration) (row.Value, *row.Rejection) {
	if unit == logical.Day {
		kind = row.Date
	}
	return logical.DebeziumCounted(logical.Clock{Kind: kind, Unit: unit}).Convert(count)
}

func (t *debeziumTimes) interval(count row.Value) (row.Value, *row.Rejection) {
	if unit := unitDurations[t.unit.value]; t.unit.scope == oneColumn && unit != 0 && unit != logical.Day &&
		unit != time.Microsecond {
		elapsed, rejection := counted(count, row.Time, unit)
		return row.StringValue(elapsed.Text()), rejection
	}
	duration, _ := logical.Connect("io.debezium.time.MicroDuration", nil)
	return duration.Apply(count)
}

func (t *debeziumTimes) timeOfDay(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	unit := unitDurations[t.unit.value]
	if unit == 0 || unit == logical.Day {
		unit = t.unitOfTime(v.Int(), to)
	}
	if unit == 0 {
		return twoReadings("could count milliseconds, microseconds or nanoseconds; set debezium_time_unit")
	}
	return counted(v, row.Time, unit)
}

// unitOfTime returns 0 where more than one unit is left.
func (t *debeziumTimes) unitOfTime(count int64, to logical.Destination) time.Duration {
	const (
		millisPerDay = int64(logical.Day / time.Millisecond)
		microsPerDay = int64(logical.Day / time.Microsecond)
		longestMySQL = int64(839 * time.Hour / time.Microsecond)
	)
	isWholeInMicros := count%1e6 == 0
	switch {
	case count == 0:
		return time.Microsecond
	case t.isMySQL():
		// Whole seconds in milliseconds are the mark of time.precision.mode = connect.
		if count > 0 && count < millisPerDay && count%1e3 == 0 && !isWholeInMicros {
			return 0
		}
		return time.Microsecond
	case count > longestMySQL, count > microsPerDay && t.connector != "":
		return time.Nanosecond
	case count > microsPerDay:
		return 0
	case count < 0, count > millisPerDay:
		if t.sendsNanos() && count%1e9 == 0 {
			return 0
		}
		return time.Microsecond
	case isCoarse(to) && !isWholeInMicros && holds(to, count, time.Millisecond):
		return time.Millisecond
	default:
		return 0
	}
}
