package row

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spillway/spillway/row/datepattern"
)

// DateFormat is a compiled date_format. It is immutable.
type DateFormat struct {
	parts []datePart
}

// datePart is a run of one pattern letter, an optional section, or else literal text.
type datePart struct {
	letter   byte
	count    int
	optional []datePart
	literal  string
}

// longestRun holds the pattern letters, and how often each may repeat.
var longestRun = map[byte]int{
	'y': 4, 'u': 4, 'M': 4, 'd': 2, 'E': 4, 'H': 2, 'h': 2, 'a': 1, 'm': 2, 's': 2, 'S': 9,
	'X': 5, 'x': 5, 'Z': 5, 'z': 3,
}

// ParseDateFormat compiles a pattern of Java's DateTimeFormatter, such as dd/MM/yyyy HH:mm. It takes the
// letters y u M d E H h a m s S X x Z z, 'quoted text' and [optional sections]. Names are English.
func ParseDateFormat(javaPattern string) (*DateFormat, error) {
	compiler := patternCompiler{rest: javaPattern}
	parts, err := compiler.section(false)
	if err == nil {
		err = compiler.checkComplete()
	}
	if err != nil {
		return nil, fmt.Errorf("in the date format %q, %w", javaPattern, err)
	}
	return &DateFormat{parts: parts}, nil
}

type patternCompiler struct {
	// rest is what is left of the pattern, and letters are those of the fields so far.
	rest, letters string
}

// section compiles the whole pattern, or an optional section up to its closing bracket.
func (p *patternCompiler) section(optional bool) ([]datePart, error) {
	var parts []datePart
	for p.rest != "" {
		token, rest, err := datepattern.Cut(p.rest)
		if err != nil {
			return nil, err
		}
		p.rest = rest
		var part datePart
		switch token.Kind {
		case datepattern.Literal:
			part.literal = token.Text
		case datepattern.Field:
			part, err = p.field(token.Text)
		case datepattern.Open:
			part.optional, err = p.section(true)
		case datepattern.Close:
			if !optional {
				return nil, errors.New("a ] closes nothing")
			}
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if optional {
		return nil, errors.New("a [ is never closed")
	}
	return parts, nil
}

func (p *patternCompiler) field(run string) (datePart, error) {
	letter := run[0]
	count := len(run)
	switch {
	case letter == 'Y':
		return datePart{}, fmt.Errorf("%s is a week-based year; the year is yyyy", run)
	case letter == 'D':
		return datePart{}, fmt.Errorf("%s is the day of the year; the day of the month is dd", run)
	case count > longestRun[letter]:
		return datePart{}, fmt.Errorf("%s is not supported; put literal letters in single quotes, as in 'T'", run)
	}
	p.letters += run
	return datePart{letter: letter, count: count}, nil
}

func (p *patternCompiler) checkComplete() error {
	has := func(letters string) bool { return strings.ContainsAny(p.letters, letters) }
	hasWholeDate := has("yu") && has("M") && has("d")
	skipsUnit := has("m") && !has("Hh") || has("s") && !has("m") || has("S") && !has("s")
	switch {
	case has("yuMd") && !hasWholeDate:
		return errors.New("a date needs a year (yyyy), a month (MM) and a day (dd)")
	case has("h") != has("a"):
		return errors.New("hh counts to 12 and goes with a (AM or PM); HH counts to 23")
	case skipsUnit:
		return errors.New("a time must run from the hour down, as in HH:mm:ss.SSS")
	case !has("dHh"):
		return errors.New("there is neither a date nor a time")
	default:
		return nil
	}
}

// formatReader is the state of one match.
type formatReader struct {
	cursor
	formatFields
}

type formatFields struct {
	written                            civil
	twelveHour, hasMeridiem, afternoon bool
}

// Parse returns the Date, Time, Timestamp or Instant that text spells in this format, and in no other.
func (f *DateFormat) Parse(text string) (Value, bool) {
	written, matched := f.read(text)
	if !matched {
		return Value{}, false
	}
	return written.value()
}

func (f *DateFormat) read(text string) (civil, bool) {
	r := formatReader{cursor: cursor{text: text}}
	r.readParts(f.parts)
	if r.twelveHour {
		r.require(r.hasMeridiem && r.written.hour >= 1 && r.written.hour <= 12)
		r.written.hour %= 12
		if r.afternoon {
			r.written.hour += 12
		}
	}
	return r.written, r.matchedAll()
}

func (r *formatReader) readParts(parts []datePart) {
	for i := 0; i < len(parts) && !r.failed; i++ {
		switch part := &parts[i]; {
		case part.letter != 0:
			r.readField(part.letter, part.count)
		case part.optional != nil:
			pos := r.pos
			fields := r.formatFields
			r.readParts(part.optional)
			if r.failed {
				r.pos = pos
				r.formatFields = fields
				r.failed = false
			}
		default:
			r.require(r.skip(part.literal))
		}
	}
}

func (r *formatReader) readField(letter byte, count int) {
	t := &r.written
	switch letter {
	case 'y', 'u':
		t.hasDate = true
		if count == 2 {
			t.year = 2000 + r.digits(2, 2)
		} else {
			t.year = r.digits(4, 4)
		}
	case 'M':
		if count <= 2 {
			t.month = r.digits(count, 2)
		} else {
			t.month = r.name(12, count, func(n int) string { return time.Month(n).String() })
		}
	case 'd':
		t.hasDate = true
		t.day = r.digits(count, 2)
	case 'E':
		t.weekday = r.name(7, count, func(n int) string { return time.Weekday(n - 1).String() })
	case 'H', 'h':
		t.hasClock = true
		t.hour = r.digits(count, 2)
		r.twelveHour = letter == 'h'
	case 'a':
		r.hasMeridiem = true
		r.afternoon = r.skipFolded("PM")
		r.require(r.afternoon || r.skipFolded("AM"))
	case 'm':
		t.minute = r.digits(count, 2)
	case 's':
		t.second = r.digits(count, 2)
	case 'S':
		t.nanos = r.nanos()
	default:
		t.hasOffset = true
		t.offset = r.offset()
	}
}

// name reads one of the names numbered from 1 to last: in full for four letters, else cut to three.
func (r *formatReader) name(last, letters int, nameOf func(int) string) int {
	for n := 1; n <= last; n++ {
		name := nameOf(n)
		if letters < 4 {
			name = name[:3]
		}
		if r.skipFolded(name) {
			return n
		}
	}
	r.failed = true
	return 0
}

func (r *formatReader) skipFolded(word string) bool {
	end := r.pos + len(word)
	if end > len(r.text) || !strings.EqualFold(r.text[r.pos:end], word) {
		return false
	}
	r.pos = end
	return true
}
