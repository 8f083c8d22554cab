package row_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/row"
)

// conversion is a JSON value, a type's name, and either the result's text or "CODE: part of the message".
type conversion struct{ json, to, want string }

func check(t *testing.T, coercer row.Coercer, conversions []conversion) {
	t.Helper()
	for _, c := range conversions {
		checkOne(t, coercer, valueOf(t, c.json), typeOf(t, c.to), c.want)
	}
}

func checkOne(t *testing.T, coercer row.Coercer, v row.Value, to row.Type, want string) {
	t.Helper()
	got, rejection := coercer.To(v, to)
	if rejection == nil {
		if got.Text() != want || got.Kind() != to.Kind {
			t.Errorf("%.80v to %s: got %s %s, want %s", v, to, got.Kind(), got.Text(), want)
		}
		return
	}
	code, words, _ := strings.Cut(want, ": ")
	if string(rejection.Code) != code || !strings.Contains(rejection.Message, words) || rejection.Fields != nil {
		t.Errorf("%.80v to %s: got %v, want %s", v, to, rejection, want)
	}
}

func valueOf(t testing.TB, text string) row.Value {
	t.Helper()
	v, err := row.ParseJSON(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

var scalarConversions = []conversion{
	{`9007199254740993`, "bigint", "9007199254740993"},
	{`9223372036854775808`, "bigint", "OUT_OF_RANGE"},
	{`"-9223372036854775808"`, "bigint", "-9223372036854775808"},
	{`5E+2`, "int", "500"},
	{`7.0`, "int", "7"},
	{`" +7 "`, "int", "7"},
	{`true`, "int", "1"},
	{`-128`, "tinyint", "-128"},
	{`128`, "tinyint", "OUT_OF_RANGE: between -128 and 127"},
	{`1.5`, "int", "BAD_VALUE: is not a whole number"},
	{`""`, "int", "BAD_VALUE"},
	{`"0x10"`, "int", "BAD_VALUE"},
	{`[1]`, "int", "BAD_VALUE"},
	{`1e999999999`, "bigint", "OUT_OF_RANGE"},
	{`1e18446744073709551617`, "bigint", "OUT_OF_RANGE"},
	{`0e999999999999`, "bigint", "0"},
	{`1e-999999999`, "bigint", "BAD_VALUE"},

	{`12345678901234567890.125`, "decimal(4,2)", "12345678901234567890.125"},
	{`130`, "decimal(4,2)", "130"},
	{`".5"`, "decimal(4,2)", "0.5"},
	{`"-5."`, "decimal(4,2)", "-5"},
	{`"007"`, "decimal(4,2)", "7"},
	{`"+1.e999999999"`, "decimal(4,2)", "1e999999999"},
	{`"."`, "decimal(4,2)", "BAD_VALUE"},
	{`"1e"`, "decimal(4,2)", "BAD_VALUE"},
	{`"NaN"`, "decimal(4,2)", "BAD_VALUE: is not a number"},

	{`0.1`, "float", "0.1"},
	{`3.4028235e38`, "float", "3.4028235e+38"},
	{`-3.5e38`, "float", "OUT_OF_RANGE"},
	{`3.5e38`, "double", "3.5e+38"},
	{`1e999999999`, "double", "OUT_OF_RANGE"},
	{`"Infinity"`, "double", "BAD_VALUE"},
	{`"1_0"`, "double", "BAD_VALUE"},

	{`"TRUE"`, "boolean", "true"},
	{`" False"`, "boolean", "false"},
	{`0`, "boolean", "false"},
	{`"1"`, "boolean", "true"},
	{`2`, "boolean", "BAD_VALUE"},
	{`0.5`, "boolean", "BAD_VALUE"},
	{`"yes"`, "boolean", "BAD_VALUE"},

	{`1.50`, "string", "1.50"},
	{`-0`, "string", "-0"},
	{`false`, "string", "false"},
	{`{ "a b": [1, 2.0] }`, "string", `{"a b":[1,2.0]}`},

	{`"aGk="`, "bytes", "hi"},
	{`"aGk"`, "bytes", "hi"},
	{`"a!k="`, "bytes", "BAD_VALUE: base64"},
	{`1234`, "bytes", "BAD_VALUE"},
}

func TestScalars(t *testing.T) { check(t, row.Coercer{}, scalarConversions) }

func TestValuesThatJSONCannotSpell(t *testing.T) {
	for _, c := range []struct {
		value row.Value
		to    row.Type
		want  string
	}{
		{row.FloatValue(3), row.Type{Kind: row.Int}, "3"},
		{row.FloatValue(1e-7), row.Type{Kind: row.Decimal}, "1e-07"},
		{row.FloatValue(math.NaN()), row.Type{Kind: row.Decimal}, "BAD_VALUE"},
		{row.FloatValue(math.Inf(1)), row.Type{Kind: row.Float}, "BAD_VALUE"},
		{row.IntValue(math.MaxInt64), row.Type{Kind: row.Int}, "9223372036854775807"},
		{row.IntValue(1 << 23), row.Type{Kind: row.Int, Bits: 24}, "OUT_OF_RANGE"},
		{row.BytesValue([]byte("é")), row.Type{Kind: row.String}, "é"},
		{row.BytesValue([]byte{0xff}), row.Type{Kind: row.String}, "BAD_VALUE: UTF-8"},
		{row.StringValue("0." + strings.Repeat("0", 200_000) + "25e200001"), row.Type{Kind: row.Float}, "2.5"},
		{row.DateValue(time.Date(2024, 3, 10, 0, 0, 0, 0, time.UTC)), row.Type{Kind: row.Timestamp}, "2024-03-10 00:00:00"},
	} {
		checkOne(t, row.Coercer{}, c.value, c.to, c.want)
	}
}

func TestWhatPassesThrough(t *testing.T) {
	for _, c := range []struct {
		value, want row.Value
		to          row.Type
	}{
		{row.Value{}, row.Value{}, row.Type{Kind: row.Int}},
		{row.NullValue(), row.NullValue(), row.Type{Kind: row.Date}},
		{row.ArrayValue("[ ]"), row.ArrayValue("[ ]"), row.Type{}},
		{row.IntValue(1), row.NullValue(), row.Type{Kind: row.Null}},
	} {
		if got, rejection := (row.Coercer{}).To(c.value, c.to); got != c.want || rejection != nil {
			t.Errorf("%v to %s: got %v (%v)", c.value, c.to, got, rejection)
		}
	}
}

var nestedConversions = []conversion{
	{`[ "1", 2.0, null ]`, "array<int>", `[1,2,null]`},
	{`"[1]"`, "array<string>", `["1"]`},
	{`[]`, "array<int>", `[]`},
	{`["aGk"]`, "array<bytes>", `["aGk="]`},
	{`[1,"x"]`, "array<int>", "BAD_VALUE: has an element that is not a whole number"},
	{`{}`, "array<int>", "BAD_VALUE: is not an array"},
	{`"[1"`, "array<int>", "BAD_VALUE: is not an array"},
	{`{"07": ["2024/3/1"]}`, "map<int,array<date>>", `{"7":["2024-03-01"]}`},
	{`{"a":[300]}`, "map<string,array<tinyint>>", "OUT_OF_RANGE: has a value that has an element that is not between"},
	{`{"a":1}`, "map<int,int>", "BAD_VALUE: has a key that is not"},
	{`{"1":1,"01":2}`, "map<int,int>", "BAD_VALUE: has a key that appears twice"},
	{`[]`, "map<int,int>", "BAD_VALUE: is not an object"},
}

func TestArraysAndMaps(t *testing.T) { check(t, row.Coercer{}, nestedConversions) }

func TestNestedRows(t *testing.T) {
	point := row.Type{Kind: row.Object, Fields: []row.Field{{Name: "x", Type: typeOf(t, "int")}, {Name: "label"}}}
	for text, want := range map[string]string{
		`{"label":[ 1 ],"other":1,"x":"2"}`: `{"x":2,"label":[1]}`,
		`{"X":1}`:                           `{"x":null,"label":null}`,
		`[1,"a","extra"]`:                   `{"x":1,"label":"a"}`,
		`{"x":0.5}`:                         "BAD_VALUE: has a field x that is not a whole number",
		`{"x":null,"x":1}`:                  "BAD_VALUE: has a field x that appears twice",
		`1`:                                 "BAD_VALUE: is not an object",
	} {
		checkOne(t, row.Coercer{}, valueOf(t, text), point, want)
	}
}

func TestOnlyTheDetailQuotesTheValue(t *testing.T) {
	_, rejection := row.Coercer{}.To(row.StringValue("abc"), typeOf(t, "int"))
	about := rejection.About("qty")
	if about.Message != "qty is not a whole number" || about.Detail != `got "abc"` ||
		!slices.Equal(about.Fields, []string{"qty"}) {
		t.Errorf("got %+v", *about)
	}
	if rejection.Message != "is not a whole number" || rejection.Fields != nil {
		t.Errorf("About changed its receiver to %+v", *rejection)
	}
	_, rejection = row.Coercer{}.To(row.StringValue(strings.Repeat("中", 1000)), typeOf(t, "int"))
	if want := `got "` + strings.Repeat("中", 21) + `"…`; rejection.Detail != want {
		t.Errorf("got %s, want %s", rejection.Detail, want)
	}
}

func TestCommonConversionsDoNotAllocate(t *testing.T) {
	coercer := row.Coercer{Zone: zone(t, "Europe/Berlin"), DateFormat: dateFormat(t, "dd/MM/yyyy[ HH:mm]")}
	for _, c := range []struct{ json, to string }{
		{`7000`, "int"}, {`"7000"`, "int"}, {`5E+2`, "int"}, {`1.25`, "decimal(4,2)"}, {`"1.25"`, "decimal(4,2)"},
		{`1.25`, "double"}, {`"a"`, "string"}, {`{"a":1}`, "string"}, {`"true"`, "boolean"},
		{`"2024-03-10T02:30:00.5+08:00"`, "timestamp"}, {`"2024-03-10 02:30:00"`, "timestamp_tz"},
		{`1710037800000`, "timestamp"}, {`1710037800.5`, "timestamp"}, {`"2024-03-10"`, "date"}, {`"10/03/2024"`, "date"},
	} {
		v := valueOf(t, c.json)
		to := typeOf(t, c.to)
		if n := testing.AllocsPerRun(20, func() { _, _ = coercer.To(v, to) }); n != 0 {
			t.Errorf("%s to %s: %v allocations", c.json, c.to, n)
		}
	}
}

// FuzzTo checks that a result has its type's kind, is valid JSON, and converts to itself.
func FuzzTo(f *testing.F) {
	for _, c := range slices.Concat(scalarConversions, nestedConversions, timeConversions) {
		f.Add(c.json, c.to, int64(0))
	}
	f.Add("-1.5", "timestamp", int64(time.Millisecond))
	berlin := zone(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, text, typeName string, unit int64) {
		v, err := row.ParseJSON(text)
		if err != nil || v.IsMissing() {
			v = row.StringValue(text)
		}
		to, err := row.ParseType(typeName)
		if err != nil {
			to = row.Type{Kind: row.Timestamp}
		}
		coercer := row.Coercer{Zone: berlin, EpochUnit: time.Duration(unit)}
		got, rejection := coercer.To(v, to)
		if rejection != nil {
			if !strings.HasPrefix(rejection.Detail, "got ") || len(rejection.Detail) > 300 {
				t.Fatalf("the detail is %q", rejection.Detail)
			}
			return
		}
		again, rejection := coercer.To(got, to)
		if got.Kind() != to.Kind || !json.Valid(got.AppendJSON(nil)) || rejection != nil || again != got {
			t.Fatalf("got %s %v, and then %v (%v)", got.Kind(), got, again, rejection)
		}
	})
}

func TestHexAfter0xIsNotTakenForBase64(t *testing.T) {
	for text, refused := range map[string]bool{"0xdeadbeef": true, "0xDE": true, `\xdeadbeef`: false, "0xyz": false} {
		_, rejection := row.Coercer{}.To(row.StringValue(text), row.Type{Kind: row.Bytes})
		if (rejection != nil) != refused {
			t.Errorf("%s: got %v", text, rejection)
		}
	}
}
