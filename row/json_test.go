package row_test

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/row"
)

func TestParseJSON(t *testing.T) {
	for text, want := range map[string]row.Value{
		`null`:                 row.NullValue(),
		` true `:               row.BoolValue(true),
		`-9223372036854775808`: row.IntValue(math.MinInt64),
		`9223372036854775808`:  row.DecimalValue("9223372036854775808"),
		`1.50`:                 row.DecimalValue("1.50"),
		`-0`:                   row.DecimalValue("-0"),
		`"a\n"`:                row.StringValue("a\n"),
		` [1, 2] `:             row.ArrayValue("[1, 2]"),
		`{"a":1}`:              row.ObjectValue(`{"a":1}`),
	} {
		if got, err := row.ParseJSON(text); got != want || err != nil {
			t.Errorf("%s: got %s %v (%v), want %s %v", text, got.Kind(), got, err, want.Kind(), want)
		}
	}
	for _, text := range []string{"", "1 2", "{}\n{}", "[1,]"} {
		if got, err := row.ParseJSON(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func TestAppendJSON(t *testing.T) {
	moment := time.Date(2024, 3, 10, 2, 30, 0, 5e8, time.UTC)
	for value, want := range map[row.Value]string{
		{}:                              `null`,
		row.DecimalValue("5E+2"):        `5E+2`,
		row.FloatValue(1e21):            `1e+21`,
		row.FloatValue(math.Inf(-1)):    `"-Inf"`,
		row.StringValue("<\"\x01\xff"):  `"<\"\u0001�"`,
		row.BytesValue([]byte{0, 255}):  `"AP8="`,
		row.DateValue(moment):           `"2024-03-10"`,
		row.InstantValue(moment):        `"2024-03-10T02:30:00.5Z"`,
		row.ArrayValue("[ 1,\n\" \" ]"): `[1," "]`,
	} {
		if got := string(value.AppendJSON([]byte("x"))); got != "x"+want {
			t.Errorf("got %s, want x%s", got, want)
		}
	}
}

func TestStringsAgreeWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		theirs, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := row.ParseJSON(string(theirs)); err != nil || got != row.StringValue(text) {
			t.Fatalf("read %s as %v (%v)", theirs, got, err)
		}
		var back string
		if err := json.Unmarshal(row.StringValue(text).AppendJSON(nil), &back); err != nil || back != text {
			t.Fatalf("encoding/json read back %q (%v)", back, err)
		}
	})
}
