package dlq

import (
	"errors"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
)

// ParseMoment reads a time, a date, or how long ago. Empty text is the zero time. An error is a predicate.
func ParseMoment(text string, coercer row.Coercer) (time.Time, error) {
	return parseMoment(text, coercer, time.Now())
}

func parseMoment(text string, coercer row.Coercer, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	// A browser's field for a local time leaves out the seconds.
	for _, spelling := range []string{text, text + ":00"} {
		if instant, rejection := coercer.To(row.StringValue(spelling), row.Type{Kind: row.Instant}); rejection == nil {
			return instant.Time().UTC(), nil
		}
	}
	if ago, err := hocon.ParseDuration(text); err == nil && ago > 0 && strings.Trim(text, "0123456789.") != "" {
		return now.Add(-ago).UTC().Truncate(time.Millisecond), nil
	}
	return time.Time{}, errors.New("must be a time such as 2026-03-01T00:00:00Z, or how long ago, such as 2h")
}
