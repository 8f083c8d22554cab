package format

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/spillway/spillway/row"
)

var (
	auto     = Config{Name: JSON}
	raw      = Config{Name: Raw}
	declared = Config{Name: JSON, Schema: row.NewSchema(
		row.Field{Name: "id", Type: row.Type{Kind: row.Int, Bits: 32}},
		row.Field{Name: "day", Type: row.Type{Kind: row.Date}},
	)}
)

// show writes each source row as its fields, its rejection's code and fields, or "filtered".
func show(rows []Decoded) string {
	shown := make([]string, len(rows))
	for i, decoded := range rows {
		var words []string
		if decoded.Filtered {
			words = append(words, "filtered")
		}
		if decoded.Rejection != nil {
			words = append(append(words, string(decoded.Rejection.Code)), decoded.Rejection.Fields...)
		}
		for position, value := range decoded.Row.Values {
			words = append(words, decoded.Row.Schema.Field(position).Name+"="+value.String())
		}
		shown[i] = strings.Join(words, " ")
	}
	return strings.Join(shown, " | ")
}

type example struct{ message, want string }

var anyJSON = []example{
	{"", "filtered"},
	{" \r\n", "filtered"},
	{"\uFEFF", "filtered"},
	{" null\n", "filtered"},
	{"[ ]", "filtered"},
	{"42", "MALFORMED"},
	{`"text"`, "MALFORMED"},
	{"nul", "MALFORMED"},
	{"[", "MALFORMED"},
	{"\x00\xff\xfe", "MALFORMED"},
	{`{"id":3,`, "MALFORMED"},
	{`{"id":1}{"id":2}`, "MALFORMED"},
	{`[{"id":1}] x`, "MALFORMED"},
	{`[{"id":1},{"id":02}]`, "MALFORMED"},
	{"{\"id\":1}\nnot json", "MALFORMED"},
	{`{"id":1,"other":["\ud800"]}`, "MALFORMED"},
	{`{"id":1,"id":2}`, "MALFORMED id"},
	{`{"id":null,"\u0069d":2}`, "MALFORMED id"},
}

var autoJSON = []example{
	{`{"a":1,"b":1.50,"c":"x\ty","d":null,"e":true,"f":[1, 2],"g":{"k":1,"k":2}}`,
		`a=1 b=1.50 c="x\ty" d=null e=true f=[1, 2] g={"k":1,"k":2}`},
	{"{}", ""},
	{"\uFEFF{\"id\":5}", "id=5"},
	{`{"id":1,"ID":2}`, "id=1 ID=2"},
	{`[{"id":1},7,null,[{}],{"n":2}]`, "id=1 | MALFORMED | MALFORMED | MALFORMED | n=2"},
	{`[{"a":1,"a":1},{"a":1}]`, "MALFORMED a | a=1"},
	{`[1,2]`, "MALFORMED | MALFORMED"},
	{"{\"id\":3}\r\n\r\n{\n\"id\":4\n}\r\n", "id=3 | id=4"},
	{"null\n{\"id\":1}\n7", "MALFORMED | id=1 | MALFORMED"},
	{"[{\"id\":1},{\"id\":2}]\n{\"id\":3}", "MALFORMED | id=3"},
}

var declaredJSON = []example{
	{`{"id":"7","day":"2024/3/1"}`, "id=7 day=2024-03-01"},
	{`{"day":"2024-03-01","x":1,"x":2,"id":1}`, "id=1 day=2024-03-01"},
	{`{"ID":1}`, "id=null day=null"},
	{`{"day":"x","id":3000000000}`, "OUT_OF_RANGE id day"},
	{`[{"id":1},{"id":"x"},{"id":2}]`, "id=1 day=null | BAD_VALUE id | id=2 day=null"},
	{`[{"id":1,"id":1},{"id":2}]`, "MALFORMED id | id=2 day=null"},
	{`[1,"2024-03-01","extra"]`, "id=1 day=2024-03-01"},
	{`[1]`, "id=1 day=null"},
	{`["x"]`, "BAD_VALUE id"},
	{`[1,{"id":2}]`, "MALFORMED | id=2 day=null"},
}

var rawMessages = []example{
	{"", "filtered"},
	{"\uFEFF", "filtered"},
	{"null", `content="null"`},
	{"\uFEFF a\n", `content=" a\n"`},
	{"\x00\xff\xfe", "content=AP/+"},
}

func TestMessages(t *testing.T) {
	for name, c := range map[string]struct {
		config   Config
		examples []example
	}{
		"auto":     {auto, slices.Concat(anyJSON, autoJSON)},
		"declared": {declared, slices.Concat(anyJSON, declaredJSON)},
		"raw":      {raw, rawMessages},
	} {
		t.Run(name, func(t *testing.T) {
			// One decoder and one slice, read only at the end: no message may disturb another's rows.
			decoder := New(c.config)
			rows := decoder.Decode(nil, nil)
			ends := []int{len(rows)}
			for _, example := range c.examples {
				rows = decoder.Decode([]byte(example.message), rows)
				ends = append(ends, len(rows))
			}
			if got := show(rows[:ends[0]]); got != "filtered" {
				t.Errorf("a tombstone is %s", got)
			}
			for i, example := range c.examples {
				if got := show(rows[ends[i]:ends[i+1]]); got != example.want {
					t.Errorf("%q: got %s, want %s", example.message, got, example.want)
				}
			}
		})
	}
}

func TestRejectionsExplainWithoutQuoting(t *testing.T) {
	for message, want := range map[string]string{
		"\uFEFF{\"id\":secret}":      "the message is not valid JSON: expected a value at byte 9",
		`"secret"`:                   "a row must be a JSON object, not a string",
		`{"id":"secret","day":true}`: "id is not a whole number; day is not a date or a time",
	} {
		rejection := New(declared).Decode([]byte(message), nil)[0].Rejection
		if rejection.Message != want || rejection.Faults() != 1+strings.Count(want, ";") {
			t.Errorf("got %q with %d faults, want %q", rejection.Message, rejection.Faults(), want)
		}
	}
}

func TestShape(t *testing.T) {
	if shape := auto.Shape(); !shape.Open() || shape.Len() != 0 {
		t.Errorf("auto has the fields %v", shape.Names())
	}
	for _, config := range []Config{declared, raw} {
		if New(config).Decode([]byte("{}"), nil)[0].Row.Schema != config.Shape() {
			t.Errorf("%s rows do not have the config's shape", config.Name)
		}
	}
	if position, err := raw.Shape().Find("value"); position != 0 || err != nil {
		t.Errorf("value is at %d (%v)", position, err)
	}
}

func wideObject(prefix string, fields int) string {
	members := make([]string, fields)
	for i := range members {
		members[i] = fmt.Sprintf(`"%s%d":1`, prefix, i)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		limit, rows int
		build       func(n int) string
	}{
		"bytes":    {16 << 20, 1, func(n int) string { return "{}" + strings.Repeat(" ", n-2) }},
		"depth":    {512, 1, func(n int) string { return strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n) }},
		"fields":   {10_000, 1, func(n int) string { return wideObject("f", n) }},
		"elements": {100_000, 100_000, func(n int) string { return "[" + strings.Repeat("{},", n-1) + "{}]" }},
		"lines":    {100_000, 100_000, func(n int) string { return strings.Repeat("{}\n", n) }},
	} {
		for _, config := range []Config{auto, declared} {
			if rows := New(config).Decode([]byte(c.build(c.limit)), nil); len(rows) != c.rows || rows[0].Rejection != nil {
				t.Errorf("%s, at the limit: %d rows, %v", name, len(rows), rows[0].Rejection)
			}
			if got := show(New(config).Decode([]byte(c.build(c.limit+1)), nil)); got != "TOO_LARGE" {
				t.Errorf("%s, past the limit: %.80s", name, got)
			}
		}
	}
	if got := show(New(Config{Name: Raw, MaxMessageBytes: 2}).Decode([]byte("abc"), nil)); got != "TOO_LARGE" {
		t.Errorf("past a configured size: %s", got)
	}
}

func TestADecoderDoesNotKeepLargeMessagesAlive(t *testing.T) {
	for _, config := range []Config{auto, declared, raw} {
		decoder := New(config)
		message := []byte(`{"text":"` + strings.Repeat("x", maxPinnedBytes) + `"}`)
		watch := weak.Make(&message[0])
		decoder.Decode(message, nil)
		runtime.GC()
		if watch.Value() != nil {
			t.Errorf("%+v: the message is still alive", config)
		}
		runtime.KeepAlive(decoder)
	}
}
