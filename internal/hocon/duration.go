package hocon

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"time"
)

var (
	durationForm = regexp.MustCompile(`^(-?\d{1,30}(?:\.\d{1,30})?)\s*([a-zµ]+)$`)
	errDuration  = errors.New("must be a duration with a unit, such as 500ms, 30s, 5m, 2h or 7d")
)

// DurationUnit returns the length of one of HOCON's units, such as ms, second or days.
func DurationUnit(name string) (time.Duration, bool) {
	switch name {
	case "ns", "nano", "nanos", "nanosecond", "nanoseconds":
		return time.Nanosecond, true
	case "us", "µs", "μs", "micro", "micros", "microsecond", "microseconds":
		return time.Microsecond, true
	case "ms", "milli", "millis", "millisecond", "milliseconds":
		return time.Millisecond, true
	case "s", "sec", "second", "seconds":
		return time.Second, true
	case "m", "min", "minute", "minutes":
		return time.Minute, true
	case "h", "hour", "hours":
		return time.Hour, true
	case "d", "day", "days":
		return 24 * time.Hour, true
	}
	return 0, false
}

// ParseDuration reads a number with one of HOCON's units, or a sum such as 1h30m. Only 0 may go without
// a unit: HOCON would take retention = 30 for milliseconds.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	parts := durationForm.FindStringSubmatch(text)
	if parts == nil {
		sum, err := time.ParseDuration(text)
		if err != nil {
			return 0, errDuration
		}
		return sum, nil
	}
	unit, isUnit := DurationUnit(parts[2])
	amount, isNumber := new(big.Rat).SetString(parts[1])
	if !isUnit || !isNumber {
		return 0, errDuration
	}
	amount.Mul(amount, big.NewRat(int64(unit), 1))
	nanoseconds := new(big.Int).Quo(amount.Num(), amount.Denom())
	if !nanoseconds.IsInt64() {
		return 0, errors.New("must be less than 292 years")
	}
	return time.Duration(nanoseconds.Int64()), nil
}
