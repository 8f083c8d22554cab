package kafkaconnect

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// dateLayout is a pattern of Java's SimpleDateFormat, in UTC and English. The rest of Spillway has those of
// DateTimeFormatter, where some letters mean something else and no text may be left over.
type dateLayout []datePart

// datePart is a run of one letter, or else literal text.
type datePart struct {
	letter byte
	count  int
	text   string
}

const dateLetters = "yMdHhmsSaEZXz"

func parseDateLayout(pattern string) (layout dateLayout, err error) {
	quoted := false
	for rest := pattern; rest != ""; {
		char := rest[0]
		size := 1
		switch isLetter := char|0x20 >= 'a' && char|0x20 <= 'z'; {
		case strings.HasPrefix(rest, "''"):
			layout = append(layout, datePart{text: "'"})
			size = 2
		case char == '\'':
			quoted = !quoted
		case quoted || !isLetter:
			layout = append(layout, datePart{text: rest[:1]})
		case !strings.Contains(dateLetters, rest[:1]):
			return nil, fmt.Errorf("has the letter %c; Spillway knows only %s", char, dateLetters)
		default:
			size = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			layout = append(layout, datePart{letter: char, count: size})
		}
		rest = rest[size:]
	}
	if quoted {
		return nil, errors.New("has a quote that is not closed")
	}
	return layout, nil
}

func (p datePart) isNumber() bool {
	return strings.IndexByte("ydHhmsS", p.letter) >= 0 || p.letter == 'M' && p.count < 3
}

func (l dateLayout) format(t time.Time) string {
	t = t.UTC()
	var text strings.Builder
	for _, part := range l {
		text.WriteString(part.format(t))
	}
	return text.String()
}

func (p datePart) format(t time.Time) string {
	padded := func(number int) string { return fmt.Sprintf("%0*d", p.count, number) }
	named := func(name string) string {
		if p.count < 4 {
			return name[:3]
		}
		return name
	}
	switch p.letter {
	case 'y':
		if p.count == 2 {
			return padded(t.Year() % 100)
		}
		return padded(t.Year())
	case 'M':
		if p.isNumber() {
			return padded(int(t.Month()))
		}
		return named(t.Month().String())
	case 'd':
		return padded(t.Day())
	case 'H':
		return padded(t.Hour())
	case 'h':
		return padded((t.Hour()+11)%12 + 1)
	case 'm':
		return padded(t.Minute())
	case 's':
		return padded(t.Second())
	case 'S':
		return padded(t.Nanosecond() / int(time.Millisecond))
	case 'a':
		return t.Format("PM")
	case 'E':
		return named(t.Weekday().String())
	case 'Z':
		return "+0000"
	case 'X':
		return "Z"
	case 'z':
		return "UTC"
	default:
		return p.text
	}
}

var (
	leadingDigits = regexp.MustCompile(`^ *(\d{1,9})`)
	leadingWord   = regexp.MustCompile(`^[A-Za-z]+`)
	leadingZone   = regexp.MustCompile(`^(?:(?:UTC|GMT)?([+-]\d\d)(?::?(\d\d))?|Z|UTC|GMT)`)
)

// dateFields are what a text has said so far.
type dateFields struct {
	year, month, day, hour, minute, second, nanos int
	offset                                        time.Duration
	isAfternoon, hasHalfDays                      bool
}

// parse ignores text after the pattern's end, as Java does. Unlike Java, it refuses a date such as 31 February.
func (l dateLayout) parse(text string) (time.Time, bool) {
	f := dateFields{year: 1970, month: 1, day: 1}
	for i, part := range l {
		within := text
		if part.isNumber() && i+1 < len(l) && l[i+1].isNumber() {
			within = text[:min(part.count, len(text))]
		}
		size := f.read(part, within)
		if size == 0 {
			return time.Time{}, false
		}
		text = text[size:]
	}
	if f.hasHalfDays && f.isAfternoon {
		f.hour += 12
	}
	t := time.Date(f.year, time.Month(f.month), f.day, f.hour, f.minute, f.second, f.nanos, time.UTC)
	hour, minute, second := t.Clock()
	isReal := int(t.Month()) == f.month && t.Day() == f.day && hour == f.hour && minute == f.minute && second == f.second
	return t.Add(-f.offset), isReal && f.year >= 1 && f.year <= 9999
}

// read returns how much of the text the part has taken, which is 0 if it does not match.
func (f *dateFields) read(part datePart, text string) int {
	switch {
	case part.letter == 0:
		if strings.HasPrefix(text, part.text) {
			return len(part.text)
		}
	case part.isNumber():
		if match := leadingDigits.FindStringSubmatch(text); match != nil {
			f.setNumber(part, match[1])
			return len(match[0])
		}
	case strings.IndexByte("ZXz", part.letter) >= 0:
		if match := leadingZone.FindStringSubmatch(text); match != nil {
			f.offset, _ = time.ParseDuration(match[1] + "h0" + match[2] + "m") // UTC has no hours, and gives zero
			return len(match[0])
		}
	default:
		if word := leadingWord.FindString(text); f.setWord(part, word) {
			return len(word)
		}
	}
	return 0
}

func (f *dateFields) setNumber(part datePart, digits string) {
	number, _ := strconv.Atoi(digits)
	switch part.letter {
	case 'y':
		f.year = number
		if part.count <= 2 && len(digits) == 2 {
			// Java's century ends 20 years from today. A fixed one gives the same row whenever it is read.
			f.year = 1950 + (number+50)%100
		}
	case 'M':
		f.month = number
	case 'd':
		f.day = number
	case 'H':
		f.hour = number
	case 'h':
		f.hour = number
		if number == 12 {
			f.hour = 0
		}
		f.hasHalfDays = true
	case 'm':
		f.minute = number
	case 's':
		f.second = number
	case 'S':
		// Java counts milliseconds, so microseconds would move the time by minutes. Their first digits are meant.
		millis, _ := strconv.Atoi(digits[:min(len(digits), 3)])
		f.nanos = millis * int(time.Millisecond)
	}
}

func (f *dateFields) setWord(part datePart, word string) bool {
	switch part.letter {
	case 'a':
		f.isAfternoon = strings.EqualFold(word, "PM")
		return f.isAfternoon || strings.EqualFold(word, "AM")
	case 'M':
		for month := time.January; month <= time.December; month++ {
			if strings.EqualFold(word, month.String()) || strings.EqualFold(word, month.String()[:3]) {
				f.month = int(month)
				return true
			}
		}
		return false
	default: // the day of the week adds nothing to a date
		return word != ""
	}
}
