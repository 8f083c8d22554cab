package row

import (
	"strconv"
	"strings"
	"time"
)

// The seconds of 0001-01-01 and 10000-01-01: the years that four digits can write.
const (
	firstSecond = -62_135_596_800
	endSecond   = 253_402_300_800
)

const (
	outsideYears = "is outside the years 1 to 9999"
	notReal      = "is not a real date or time"
	notAnEpoch   = "is neither a real date nor an epoch number between 1980 and 2200; set epoch_unit if it is an epoch"
)

func (c Coercer) toTemporal(v Value, kind Kind) (Value, *Rejection) {
	moment, rejection := c.Temporal(v)
	switch {
	case rejection != nil:
		return Value{}, rejection
	case moment.kind == Time && kind != Time:
		return refuse(v, BadValue, "is a time of day with no date")
	case moment.kind == Date && kind == Time:
		return refuse(v, BadValue, "is a date with no time of day")
	case moment.kind == Instant && kind != Instant:
		moment.bits += c.offsetAt(moment.bits)
	case moment.kind != Instant && kind == Instant:
		moment.bits = c.instantOf(moment.bits)
	}
	if moment.bits < firstSecond || moment.bits >= endSecond {
		return refuse(v, OutOfRange, outsideYears)
	}
	switch kind {
	case Date:
		return Value{kind: Date, bits: moment.bits - secondOfDay(moment.bits)}, nil
	case Time:
		return Value{kind: Time, bits: secondOfDay(moment.bits), nanos: moment.nanos}, nil
	default:
		return Value{kind: kind, bits: moment.bits, nanos: moment.nanos}, nil
	}
}

// Temporal returns whichever of a Date, Time, Timestamp and Instant v spells. It rejects as To does.
func (c Coercer) Temporal(v Value) (Value, *Rejection) {
	switch v.kind {
	case Date, Time, Timestamp, Instant:
		return v, nil
	case Int:
		var buf [20]byte
		return c.parseTemporal(v, string(strconv.AppendInt(buf[:0], v.bits, 10)))
	case String, Decimal, Float:
		return c.parseTemporal(v, strings.TrimSpace(v.Text()))
	default:
		return refuse(v, BadValue, "is not a date or a time")
	}
}

func (c Coercer) parseTemporal(v Value, text string) (Value, *Rejection) {
	unknown := "is not a date or a time in a known spelling; set date_format to say how it is written"
	if c.DateFormat != nil {
		unknown = "matches neither date_format nor a standard spelling of a date or a time"
		if written, matched := c.DateFormat.read(text); matched {
			if moment, exists := written.value(); exists {
				return c.applyClockOffset(v, moment, &written)
			}
			unknown = notReal + " as date_format reads it"
		}
	}
	if startsWithYear := len(text) > 4 && text[4] == '-' && isDigit(text[3]); !startsWithYear {
		if n, isNumber := parseNumber(text); isNumber {
			return c.numericTemporal(v, &n, len(n.whole) == len(text))
		}
	}
	var written civil
	// The copy keeps the text of an epoch number off the heap.
	if !written.readStandard(text) && !written.readWorded(strings.Clone(text)) {
		return refuse(v, BadValue, unknown)
	}
	moment, exists := written.value()
	if !exists {
		return refuse(v, BadValue, notReal)
	}
	return c.applyClockOffset(v, moment, &written)
}

// applyClockOffset moves a time of day that was written with an offset into the zone. With no date to
// go by, that works only in a zone whose own offset never changes.
func (c Coercer) applyClockOffset(v, moment Value, written *civil) (Value, *Rejection) {
	if moment.kind != Time || !written.hasOffset {
		return moment, nil
	}
	if c.Zone != nil {
		if start, end := time.Unix(0, 0).In(c.Zone).ZoneBounds(); !start.IsZero() || !end.IsZero() {
			return refuse(v, BadValue, "has an offset but no date, so its time in job.time_zone is unknown")
		}
	}
	moment.bits = secondOfDay(moment.bits - int64(written.offset) + c.offsetAt(0))
	return moment, nil
}

func (c Coercer) numericTemporal(v Value, n *number, onlyDigits bool) (Value, *Rejection) {
	if onlyDigits && c.isCompact(v.kind, n.whole) {
		var written civil
		written.readCompact(n.whole)
		moment, exists := written.value()
		switch {
		case exists:
			return moment, nil
		case c.EpochUnit > 0:
			return refuse(v, BadValue, notReal)
		default:
			return refuse(v, BadValue, notAnEpoch)
		}
	}
	whole, fits := n.magnitude()
	count := epoch{negative: n.negative, whole: whole}
	unit := c.EpochUnit
	if !onlyDigits {
		count.attos = n.attos()
	}
	if unit <= 0 {
		var detected bool
		unit, detected = count.detectUnit()
		if !detected {
			return refuse(v, BadValue, notAnEpoch)
		}
	}
	moment, inRange := count.instant(unit)
	if !fits || !inRange || moment.bits < firstSecond || moment.bits >= endSecond {
		return refuse(v, OutOfRange, outsideYears+" when counted in epoch_unit")
	}
	return moment, nil
}

// isCompact reports whether digits are yyyyMMdd or yyyyMMddHHmmss rather than an epoch. No detected
// epoch has either length. A stated unit claims all but text that starts as a recent year or a zero date does.
func (c Coercer) isCompact(kind Kind, digits string) bool {
	if len(digits) != len("yyyyMMdd") && len(digits) != len("yyyyMMddHHmmss") {
		return false
	}
	startsAsYear := digits[0] == '0' || digits >= "19" && digits < "22"
	return c.EpochUnit <= 0 || kind == String && startsAsYear
}

func (c Coercer) offsetAt(instant int64) int64 {
	if c.Zone == nil || c.Zone == time.UTC {
		return 0
	}
	_, offset := time.Unix(instant, 0).In(c.Zone).Zone()
	return int64(offset)
}

// instantOf reads a wall clock in the zone. Where time.Date leaves the choice open this follows Java:
// a time that happens twice is the first, and one that is skipped moves forward by the gap.
func (c Coercer) instantOf(wall int64) int64 {
	before := c.offsetAt(wall - secondsPerDay)
	after := c.offsetAt(wall - before)
	if after != before && c.offsetAt(wall-after) == after {
		return wall - after
	}
	return wall - before
}

func secondOfDay(seconds int64) int64 {
	return (seconds%secondsPerDay + secondsPerDay) % secondsPerDay
}
