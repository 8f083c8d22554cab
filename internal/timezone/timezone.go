// Package timezone reads the names of time zones.
package timezone

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A job means the same on a machine that has no zone files.
)

var (
	zoneOffset = regexp.MustCompile(`^(?i:UTC|GMT)?([+-])(\d{1,2})(?::?([0-5]\d))?$`)
	errZone    = errors.New(`must be a zone such as Asia/Shanghai or UTC, or an offset such as "+08:00"`)
)

// Parse reads a zone in one of Java's spellings.
func Parse(name string) (*time.Location, error) {
	switch strings.ToUpper(name) {
	case "UTC", "GMT", "Z":
		return time.UTC, nil
	case "", "LOCAL", "LOCALTIME":
		// The members of a group may be on machines in different zones.
		return nil, errZone
	}
	parts := zoneOffset.FindStringSubmatch(name)
	if parts == nil {
		location, err := time.LoadLocation(name)
		if err != nil {
			return nil, errZone
		}
		return location, nil
	}
	hours, _ := strconv.Atoi(parts[2])
	minutes, _ := strconv.Atoi("0" + parts[3])
	seconds := hours*3600 + minutes*60
	if seconds > 18*3600 {
		return nil, errZone
	}
	if parts[1] == "-" {
		seconds = -seconds
	}
	return time.FixedZone(fmt.Sprintf("%s%02d:%02d", parts[1], hours, minutes), seconds), nil
}
