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
