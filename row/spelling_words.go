package row

import (
	"regexp"
	"strings"
	"time"
)

// The parts of the spellings below. A year has four digits and a month is a word, so the day is never in doubt.
const (
	weekdayPart = `(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,? )?`
	dayPart     = `(?P<day>\d{1,2})(?:st|nd|rd|th)?`
	monthPart   = `(?P<month>[a-z]{3,9})\.?`
	yearPart    = `(?P<year>\d{4})`
	clockPart   = `(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?)(?: ?(?P<half>[ap]m))?`
	// JavaScript and Go write the zone's name after its offset, which already settles the moment.
	zonePart = `(?: ?(?P<zone>z|utc?|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)|` +
		` (?P<zone>(?:gmt)?[+-]\d{4}) (?:\([^()]+\)|[a-z]{3,5}|[+-]\d{2,4}))?`
	timePart = `(?:(?:,? |,? at |:)` + clockPart + zonePart + `)?`
)

var wordedSpellings = []*regexp.Regexp{
	// Sun, 10 Mar 2024 02:30:00 GMT; 10-MAR-2024; 10/Mar/2024:02:30:00 +0000
	regexp.MustCompile(`^` + weekdayPart + dayPart + `[ /-]` + monthPart + `,?[ /-]` + yearPart + timePart + `$`),
	// Mar 10, 2024, 2:30:00 AM
	regexp.MustCompile(`^` + weekdayPart + monthPart + `[ /-]` + dayPart + `,?[ /-]` + yearPart + timePart + `$`),
	// Sun Mar 10 02:30:00 UTC 2024
	regexp.MustCompile(`^` + weekdayPart + monthPart + ` ` + dayPart + ` ` + clockPart + zonePart + ` ` + yearPart + `$`),
	// 2024-Mar-10
	regexp.MustCompile(`^` + yearPart + `[ /-]` + monthPart + `[ /-]` + dayPart + timePart + `$`),
	// 2024-03-10 2:30 PM; 2024-03-10 02:30:00 +0000 UTC
	regexp.MustCompile(`^(?P<date>\d{4}[/.-]\d\d?[/.-]\d\d?)` + timePart + `$`),
	// 2:30 PM
	regexp.MustCompile(`^` + clockPart + `$`),
}

// readWorded reads the English spellings that have one reading.
func (t *civil) readWorded(text string) bool {
	const longest = 100
	if len(text) > longest {
		return false
	}
	// Fields also splits at the narrow space that Java puts before AM.
	text = strings.ToLower(strings.Join(strings.Fields(text), " "))
	for _, spelling := range wordedSpellings {
		if parts := spelling.FindStringSubmatch(text); parts != nil {
			return t.readWordedParts(spelling.SubexpNames(), parts)
		}
	}
	return false
}

func (t *civil) readWordedParts(names, parts []string) bool {
	*t = civil{}
	for i, part := range parts {
		if part != "" && names[i] != "" && !t.readWordedPart(names[i], part) {
			return false
		}
	}
	return true
}

func (t *civil) readWordedPart(name, text string) bool {
	c := cursor{text: strings.ToUpper(text)}
	switch name {
	case "weekday":
		t.weekday = numberOfName(text, 7, func(n int) string { return time.Weekday(n - 1).String() })
		return t.weekday > 0
	case "month":
		t.month = numberOfName(text, 12, func(n int) string { return time.Month(n).String() })
		return t.month > 0
	case "half":
		onTheDial := t.hour >= 1 && t.hour <= 12
		t.hour %= 12
		if text == "pm" {
			t.hour += 12
		}
		return onTheDial
	case "day":
		t.day = c.digits(1, 2)
	case "year":
		t.hasDate = true
		t.year = c.digits(4, 4)
	case "date":
		t.readDate(&c)
	case "clock":
		t.readClock(&c)
	case "zone":
		t.hasOffset = true
		if text == "ut" {
			return true
		}
		t.offset = c.offset()
	}
	return c.matchedAll()
}

// numberOfName finds the name, of those numbered from 1 to last, that starts with a word in lower case. Zero is none.
func numberOfName(word string, last int, nameOf func(int) string) int {
	for n := 1; n <= last; n++ {
		if strings.HasPrefix(strings.ToLower(nameOf(n)), word) {
			return n
		}
	}
	return 0
}
