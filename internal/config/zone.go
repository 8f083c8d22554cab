package config

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/expr/timezone"
)

// zone is a time zone in one of Java's spellings.
type zone struct{ location *time.Location }

func (z *zone) UnmarshalText(text []byte) (err error) {
	z.location, err = timezone.Parse(strings.TrimSpace(string(text)))
	return err
}

// sameClock reports whether two zones agree in both this year's winter and its summer.
func sameClock(a, b *time.Location) bool {
	for _, month := range []time.Month{time.January, time.July} {
		moment := time.Date(time.Now().Year(), month, 15, 0, 0, 0, 0, time.UTC)
		_, offsetA := moment.In(a).Zone()
		_, offsetB := moment.In(b).Zone()
		if offsetA != offsetB {
			return false
		}
	}
	return true
}
