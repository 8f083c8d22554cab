package row

import (
	"math/bits"
	"time"
)

// The seconds of 1980-01-01 and 2200-01-01. They are less than a thousandfold apart, so at most one
// unit puts a number between them.
const (
	earliestDetected = 315_532_800
	latestDetected   = 7_258_118_400
)

// epoch is a count of some unit since 1970.
type epoch struct {
	negative bool
	whole    uint64
	// attos is the fraction, in 10^-18 of the unit.
	attos uint64
}

func (e epoch) detectUnit() (time.Duration, bool) {
	count := e.whole
	for unit := time.Second; unit > 0 && !e.negative; unit /= 1000 {
		if count >= earliestDetected && count < latestDetected {
			return unit, true
		}
		count /= 1000
	}
	return 0, false
}

// instant counts nanoseconds in 128 bits, so that no digit is lost. It fails far beyond the year 9999.
func (e epoch) instant(unit time.Duration) (Value, bool) {
	high, low := bits.Mul64(e.attos, uint64(unit))
	fraction, _ := bits.Div64(high, low, 1e18)
	high, low = bits.Mul64(e.whole, uint64(unit))
	low, carry := bits.Add64(low, fraction, 0)
	high += carry
	if high > 1e6 {
		return Value{}, false
	}
	seconds, nanos := bits.Div64(high, low, 1e9)
	if e.negative {
		return InstantValue(time.Unix(-int64(seconds), -int64(nanos))), true
	}
	return Value{kind: Instant, bits: int64(seconds), nanos: int32(nanos)}, true
}
