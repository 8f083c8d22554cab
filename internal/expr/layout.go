package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/row/datepattern"
)

// layout is a pattern of Java's DateTimeFormatter, compiled for writing. row.DateFormat does the reading.
type layout struct {
	parts                      []layoutPart
	hasDate, hasClock, hasZone bool
}

type layoutPart func(dst []byte, t time.Time) []byte

// compileLayout passes over brackets, since an optional section is always written.
func compileLayout(pattern string) (*layout, error) {
	l := &layout{}
	for pattern != "" {
		token, rest, err := datepattern.Cut(pattern)
		if err != nil {
			return nil, errors.New("has a quote that is never closed")
		}
		pattern = rest
		switch token.Kind {
		case datepattern.Literal:
			l.parts = append(l.parts, literalPart(token.Text))
		case datepattern.Field:
			part := l.field(token.Text[0], len(token.Text))
			if part == nil {
				return nil, fmt.Errorf("has %s, which is not supported; put literal letters in single quotes",
					shorten(token.Text))
			}
			l.parts = append(l.parts, part)
		}
	}
	return l, nil
}

func (l *layout) appendTime(dst []byte, t time.Time) []byte {
	for _, part := range l.parts {
		dst = part(dst, t)
	}
	return dst
}

var layoutNumbers = map[byte]func(time.Time) int{
	'y': time.Time.Year, 'u': time.Time.Year, 'Y': timeParts["ISOYEAR"].read, 'Q': quarterOf, 'w': timeParts["WEEK"].read,
	'M': timeParts["MONTH"].read, 'L': timeParts["MONTH"].read, 'd': time.Time.Day, 'D': time.Time.YearDay,
	'H': time.Time.Hour, 'm': time.Time.Minute, 's': time.Time.Second,
	'h': func(t time.Time) int { return (t.Hour()+11)%12 + 1 },
	'k': func(t time.Time) int { return (t.Hour()+23)%24 + 1 },
	'K': func(t time.Time) int { return t.Hour() % 12 },
}

// layoutNames has Go's layout for each length of a run.
var layoutNames = map[byte][]string{
	'M': {3: "Jan", 4: "January"}, 'L': {3: "Jan", 4: "January"},
	'E': {1: "Mon", "Mon", "Mon", "Monday"},
	'a': {1: "PM"},
	'X': {1: "Z07", "Z0700", "Z07:00", "Z0700", "Z07:00"},
	'x': {1: "-07", "-0700", "-07:00", "-0700", "-07:00"},
	'Z': {1: "-0700", "-0700", "-0700", "", "Z07:00"},
	'z': {1: "MST", "MST", "MST"},
}

// field returns nil for a run that it does not know.
func (l *layout) field(letter byte, count int) layoutPart {
	switch {
	case strings.IndexByte("XxZz", letter) >= 0:
		l.hasZone = true
	case strings.IndexByte("HhkKamsS", letter) >= 0:
		l.hasClock = true
	default:
		l.hasDate = true
	}
	names := layoutNames[letter]
	number := layoutNumbers[letter]
	isYear := strings.IndexByte("yuY", letter) >= 0
	switch {
	case count < len(names) && names[count] != "":
		return func(dst []byte, t time.Time) []byte {
			if _, offset := t.Zone(); letter|0x20 == 'x' && count == 1 && offset%3600 != 0 {
				return t.AppendFormat(dst, names[2])
			}
			return t.AppendFormat(dst, names[count])
		}
	case letter == 'S' && count <= 9:
		return numberPart(count, func(t time.Time) int { return t.Nanosecond() / int(powerOfTen(9-count)) })
	case isYear && count == 2:
		return numberPart(count, func(t time.Time) int { return number(t) % 100 })
	case number != nil && count <= 2, isYear && count <= 4, letter == 'D' && count == 3:
		return numberPart(count, number)
	default:
		return nil
	}
}

func literalPart(text string) layoutPart {
	return func(dst []byte, _ time.Time) []byte { return append(dst, text...) }
}

func numberPart(width int, number func(time.Time) int) layoutPart {
	return func(dst []byte, t time.Time) []byte {
		n := int64(number(t))
		for limit := powerOfTen(width - 1); limit > max(n, 1); limit /= 10 {
			dst = append(dst, '0')
		}
		return strconv.AppendInt(dst, n, 10)
	}
}
