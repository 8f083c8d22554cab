package config

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/timezone"
)

// zone is a time zone in one of Java's spellings.
type zone struct{ location *time.Location }

func (z *zone) UnmarshalText(text []byte) (err error) {
	z.location, err = timezone.Parse(strings.TrimSpace(string(text)))
	return err
}

// span is a length of time above zero, or "forever".
type span time.Duration

const forever span = math.MaxInt64

func (s *span) UnmarshalText(text []byte) error {
	if _, ok := hocon.Choose(string(text), []string{"forever", "-1"}); ok {
		*s = forever
		return nil
	}
	length, err := hocon.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%w, or forever", err)
	}
	if length < time.Millisecond {
		return errors.New("must be at least 1ms")
	}
	*s = span(length)
	return nil
}

type epochUnit time.Duration

func (u *epochUnit) UnmarshalText(text []byte) error {
	unit, ok := hocon.DurationUnit(strings.ToLower(strings.TrimSpace(string(text))))
	if !ok || unit > time.Second {
		return errors.New("must be one of s, ms, us, ns")
	}
	*u = epochUnit(unit)
	return nil
}
