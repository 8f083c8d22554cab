package hocon

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

type exactText struct{ text string }

func (e *exactText) UnmarshalText(text []byte) error {
	if strings.HasPrefix(string(text), "bad") {
		return fmt.Errorf("%s is no good", text)
	}
	e.text = string(text)
	return nil
}

type common struct {
	Name string `key:"job.name,name"`
}

type rename struct{ From, To string }

type rule struct {
	Field string `key:"field" required:"true" help:"The field to check."`
}

type queue struct {
	Topic string `key:"topic"`
	Size  int16  `key:"size" default:"7" min:"1"`
}

type settings struct {
	common
	Mode     string           `key:"mode" enum:"FAIL,skip" default:"fail"`
	ModeAt   int64            `key:"mode.at"`
	On       bool             `key:"on"`
	Ratio    float64          `key:"ratio" max:"1"`
	Count    *uint8           `key:"count"`
	Wait     time.Duration    `key:"wait" min:"0"`
	Pause    time.Duration    `key:"wait_ms" unit:"ms"`
	Fields   []string         `key:"fields"`
	Paths    []string         `key:"paths" split:"false"`
	Defaults []*string        `key:"defaults"`
	Rules    []rule           `key:"rules"`
	Renames  []rename         `key:"renames" entries:"true"`
	Offsets  map[string]int64 `key:"offsets"`
	Queue    queue            `key:"dlq"`
	Spare    *queue           `key:"spare"`
	Exact    exactText        `key:"exact,password"`
}

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		text   string
		change func(*settings)
	}{
		{"mode = null, count = null", func(*settings) {}},
		{"name = 007", func(s *settings) { s.Name = "007" }},
		{"job { name = x }", func(s *settings) { s.Name = "x" }},
		{"job.name = literal, job { name = nested }", func(s *settings) { s.Name = "literal" }},
		{`mode = SKIP, mode.at = "5"`, func(s *settings) {
			s.Mode = "skip"
			s.ModeAt = 5
		}},
		{"mode { at = 9007199254740993 }", func(s *settings) { s.ModeAt = 9007199254740993 }},
		{`on = "True", ratio = "0.5", count = 1e2`, func(s *settings) {
			s.On = true
			s.Ratio = 0.5
			s.Count = new(uint8(100))
		}},
		{"wait = 1.5 days, wait_ms = 250", func(s *settings) {
			s.Wait = 36 * time.Hour
			s.Pause = 250 * time.Millisecond
		}},
		{"wait = 1h30m, wait_ms = 2s", func(s *settings) {
			s.Wait = 90 * time.Minute
			s.Pause = 2 * time.Second
		}},
		{`fields = "a, b", paths = "a,b"`, func(s *settings) {
			s.Fields = []string{"a", "b"}
			s.Paths = []string{"a,b"}
		}},
		{`fields = ["a,b", 1], paths = []`, func(s *settings) {
			s.Fields = []string{"a,b", "1"}
			s.Paths = []string{}
		}},
		{"fields = ${ids}", func(s *settings) { s.Fields = []string{"1", "b,c"} }},
		{"defaults = [null, x]", func(s *settings) { s.Defaults = []*string{nil, new("x")} }},
		{"rules { field = a }", func(s *settings) { s.Rules = []rule{{"a"}} }},
		{"renames { z = 1, a.b = y }", func(s *settings) { s.Renames = []rename{{"z", "1"}, {"a.b", "y"}} }},
		{`offsets { "t-0" = 5 }`, func(s *settings) { s.Offsets = map[string]int64{"t-0": 5} }},
		{"dlq { size = 2 }, dlq.topic = t, spare {}", func(s *settings) {
			s.Queue = queue{"t", 2}
			s.Spare = &queue{Size: 7}
		}},
		{"exact = 12345678901234567890.10", func(s *settings) { s.Exact.text = "12345678901234567890.10" }},
	} {
		var got settings
		want := settings{Mode: "FAIL", Queue: queue{Size: 7}}
		c.change(&want)
		warnings, err := Decode(mustParse(t, c.text), &got)
		if err != nil || warnings != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %v\ngot  %+v\nwant %+v", c.text, warnings, err, got, want)
		}
	}
}

func TestDecodeMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"mode = skp":              "job.conf:1: mode: must be one of FAIL, skip; did you mean skip?",
		"on = 2\nratio = 1.5":     "job.conf:1: on: must be true or false\njob.conf:2: ratio: must be at most 1",
		"ratio = NaN":             "must be a number",
		"count = 1.5":             "must be a whole number",
		"count = -1":              "does not fit in uint8",
		`count = "${n}"`:          "that no -i sets",
		"dlq { size = 0 }":        "dlq.size: must be at least 1",
		"dlq = 5":                 "dlq: must be a block",
		"wait = 30":               "must be a duration with a unit",
		"wait = -1s":              "must be at least 0",
		"wait = 999999d":          "less than 292 years",
		"name = [a]":              "must be a single value, not a list",
		"rules = [{field=a}\n{}]": "job.conf:2: rules[1].field: is required; add field = ... (The field to check)",
		"exact = bad":             "bad is no good",
		"password = badger":       "password: is not valid",
	} {
		_, err := Decode(mustParse(t, text), &settings{})
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestUnknownKeys(t *testing.T) {
	warnings, err := Decode(mustParse(t, "waitMs = 1\njob { naem = x }\ndlq.topc = t\nzzz { a = 1 }"), &settings{})
	want := `job.conf:1: waitMs: unknown key; did you mean wait_ms?
job.conf:2: job.naem: unknown key; did you mean job.name?
job.conf:4: zzz: unknown key
job.conf:3: dlq.topc: unknown key; did you mean topic?`
	if got := Errors(warnings).Error(); err != nil || got != want {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestABadStructIsNotTheFilesFault(t *testing.T) {
	for _, into := range []any{
		settings{},
		&struct {
			A chan int `key:"a"`
		}{},
		&struct {
			A int `key:"a" min:"few"`
		}{},
		&struct {
			A []string `key:"a" entries:"true"`
		}{},
	} {
		_, err := Decode(mustParse(t, "a = 1"), into)
		if _, inFile := errors.AsType[*Error](err); err == nil || inFile {
			t.Errorf("%T: got %v", into, err)
		}
	}
}
