package format

import (
	"slices"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// lastDay is 9999-12-31, in days since 1970.
const lastDay = 2_932_896

// boundaryDays are the first and last days of the databases' types, which stand for "always" and "never".
var boundaryDays = []string{"0001-01-01", "1000-01-01", "1753-01-01", "9999-12-31"}

func (t *debeziumTimes) date(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	count := v.Int()
	word, isInfinite := logical.Clock{Kind: row.Date, Unit: logical.Day}.Infinity(count)
	switch {
	case isInfinite:
		return word, nil
	case t.unit.scope == oneColumn && unitDurations[t.unit.value] != 0:
		return t.timestamp(v, to)
	case count >= 1000_01_01 && count <= 9999_12_31:
		return row.Coercer{}.To(v, row.Type{Kind: row.Date}) // an integer column of yyyyMMdd
	case count < 1000_01_01 && count == int64(int32(count)):
		return counted(v, row.Date, logical.Day)
	default:
		return t.timestamp(v, to)
	}
}

// timestamp reads a wall clock, which Debezium counts as if it were in UTC.
func (t *debeziumTimes) timestamp(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	count := v.Int()
	for _, unit := range []time.Duration{time.Millisecond, time.Nanosecond} { // microseconds have no marks of their own
		if word, isInfinite := (logical.Clock{Kind: row.Timestamp, Unit: unit}).Infinity(count); isInfinite {
			return word, nil
		}
	}
	unit := unitDurations[t.unit.value]
	switch {
	case unit != 0 && t.unit.scope != wholeSource:
	case t.coercer.EpochUnit != 0:
		unit = t.coercer.EpochUnit
	default:
		unit = t.unitOfTimestamp(count, to)
	}
	if unit == 0 {
		return twoReadings(
			"could be a time in more than one unit; set its column's unit, as in debezium_time_unit { created_at = ms }",
		)
	}
	return counted(v, row.Timestamp, unit)
}

// unitOfTimestamp returns 0 where more than one unit is left.
//
// Each count has a reading in the coarsest unit that keeps it within the years 1 to 9999, and a rival in
// the next unit, a thousand times closer to 1970. The rival of an ordinary date lies within 12 weeks of
// 1970-01-01. The rival of a remote date is an ordinary one from 1968 to 1978.
func (t *debeziumTimes) unitOfTimestamp(count int64, to logical.Destination) time.Duration {
	unit := time.Millisecond
	reading, outside := logical.Clock{Kind: row.Date, Unit: unit}.Value(count)
	for outside != nil {
		unit /= 1000
		reading, outside = logical.Clock{Kind: row.Date, Unit: unit}.Value(count)
	}
	year := reading.Time().Year()
	isNear1970 := year >= 1968 && year < 1978
	isOrdinary := year >= 1900 && year < 2200 && !isNear1970
	rival := unit / 1000
	switch {
	case count == 0:
		return unit
	case rival == 0:
		// In microseconds these are PostgreSQL's years before 1 and after 9999.
		if year >= 1960 && year < 1990 && (t.isPostgres() || t.connector == "") {
			return t.singleUnit(to)
		}
		return unit
	case isOrdinary && !t.isLikelyRival(count, rival, to):
		return unit
	case !isOrdinary && slices.Contains(boundaryDays, reading.Text()):
		return unit
	}
	if single := t.singleUnit(to); single != 0 {
		return single
	}
	// 1980 to 2170.
	mayBeDays := count >= -lastDay && count <= lastDay && (count%1e3 != 0 || count > 3650 && count < 73_000)
	switch {
	case mayBeDays || !holds(to, count, unit):
		return 0
	case !holds(to, count, rival) && (unit != time.Millisecond || isCoarse(to)):
		return unit
	case isNear1970 && isCoarse(to) && t.isMySQL():
		return unit
	default:
		return 0
	}
}

// expectsMicros reports whether the connector counts a source's column like this one in microseconds.
func (t *debeziumTimes) expectsMicros(to logical.Destination) bool {
	return to.HasPlaces && !isCoarse(to) && (t.isPostgres() || t.connector != "" && to.StatesPlaces)
}

// isLikelyRival reports whether the rival of an ordinary date is too likely to pass over. The more the
// connector and the column speak for its unit, the less round a time it has to be.
func (t *debeziumTimes) isLikelyRival(count int64, rival time.Duration, to logical.Destination) bool {
	var round time.Duration
	switch {
	case isCoarse(to) && !t.isPostgres(), rival == time.Nanosecond && !t.sendsNanos():
		return false
	case rival == time.Microsecond && isCoarse(to) && !to.StatesPlaces:
		round = time.Second // MySQL's plain DATETIME says nothing of PostgreSQL's column
	case rival == time.Nanosecond, isCoarse(to):
		round = logical.Day
	case t.expectsMicros(to):
		// A count that is whole seconds when read as milliseconds may be a plain DATETIME, copied to a finer column.
		return t.isPostgres() || count%1e3 != 0 || count%1e6 == 0
	default:
		round = time.Hour
	}
	return count%int64(round/rival) == 0
}

// singleUnit returns the unit of the whole source if it suits a column of timestamps, else 0. It may have
// been set for times of day: MySQL counts those in microseconds, beside a DATETIME in milliseconds.
func (t *debeziumTimes) singleUnit(to logical.Destination) time.Duration {
	unit := unitDurations[t.unit.value]
	isFine := to.HasPlaces && !isCoarse(to) && (to.StatesPlaces || !t.isMySQL())
	if unit == time.Millisecond && !t.expectsMicros(to) || unit < time.Millisecond && isFine {
		return unit
	}
	return 0
}
