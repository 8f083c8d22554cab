package row_test

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
)

func dateFormat(t testing.TB, pattern string) *row.DateFormat {
	t.Helper()
	format, err := row.ParseDateFormat(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return format
}

var formatted = map[string][]conversion{
	"dd/MM/yyyy[ HH:mm[:ss]]": {
		{`"03/04/2024"`, "date", "2024-04-03"},
		{`"03/04/2024 10:15"`, "timestamp", "2024-04-03 10:15:00"},
		{`"03/04/2024 10:15:30"`, "timestamp", "2024-04-03 10:15:30"},
		{`"2024-03-04"`, "date", "2024-03-04"},
		{`1710037800`, "date", "2024-03-10"},
		{`"03/04/2024 10"`, "date", "BAD_VALUE: matches neither date_format"},
		{`"04/13/2024"`, "date", "BAD_VALUE: not a real date or time as date_format reads it"},
	},
	"yyyy-dd-MM": {{`"2024-03-04"`, "date", "2024-04-03"}},
	"ddMMyyyy":   {{`10032024`, "date", "2024-03-10"}},
	"M/d/yy h:mm a": {
		{`"3/4/24 12:05 AM"`, "timestamp", "2024-03-04 00:05:00"},
		{`"12/24/24 12:05 pm"`, "timestamp", "2024-12-24 12:05:00"},
		{`"3/4/24 13:05 PM"`, "timestamp", "BAD_VALUE"},
	},
	"EEE, dd MMM yyyy HH:mm:ss z": {
		{`"Sun, 10 MAR 2024 02:30:00 GMT"`, "timestamp_tz", "2024-03-10T02:30:00Z"},
		{`"Mon, 10 Mar 2024 02:30:00 GMT"`, "timestamp_tz", "BAD_VALUE: not a real"},
	},
	"MMMM d, uuuu 'at' H 'o''clock'": {{`"March 1, 2024 at 9 o'clock"`, "timestamp", "2024-03-01 09:00:00"}},
	"d日M月yyyy年'T'HHmmssSSSXXX":       {{`"1日3月2024年T102030045+01:00"`, "timestamp", "2024-03-01 09:20:30.045"}},
	"HH.mm":                          {{`"10.15"`, "time", "10:15:00"}},
}

func TestDateFormats(t *testing.T) {
	for pattern, conversions := range formatted {
		check(t, row.Coercer{DateFormat: dateFormat(t, pattern)}, conversions)
	}
}

func TestBadDateFormats(t *testing.T) {
	for pattern, want := range map[string]string{
		"":                 "neither a date nor a time",
		"YYYY-MM-dd":       "the year is yyyy",
		"yyyy-MM-DD":       "the day of the month is dd",
		"yyyy-mm-dd":       "a month (MM)",
		"yyyy-MM-ddTHH:mm": "T is not supported",
		"yyyy-MM-dd hh:mm": "goes with a",
		"HH:mm:SS":         "from the hour down",
		"HH 'h":            "never closed",
		"HH[:mm":           "never closed",
		"HH]":              "closes nothing",
	} {
		if _, err := row.ParseDateFormat(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", pattern, err, want)
		}
	}
}

// FuzzDateFormat checks that whatever a pattern reads is a timestamp that the standard spelling reads back.
func FuzzDateFormat(f *testing.F) {
	for pattern, conversions := range formatted {
		for _, c := range conversions {
			f.Add(pattern, strings.Trim(c.json, `"`))
		}
	}
	timestamp := row.Type{Kind: row.Timestamp}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		format, err := row.ParseDateFormat(pattern)
		if (format == nil) == (err == nil) {
			t.Fatalf("got both or neither of %v and %v", format, err)
		}
		got, rejection := row.Coercer{DateFormat: format}.To(row.StringValue(text), timestamp)
		if rejection != nil {
			return
		}
		if back, rejection := (row.Coercer{}).To(row.StringValue(got.Text()), timestamp); back != got {
			t.Fatalf("%v read back as %v (%v)", got, back, rejection)
		}
	})
}
