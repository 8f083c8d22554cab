package row_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
)

func typeOf(t testing.TB, name string) row.Type {
	t.Helper()
	var parsed row.Type
	if err := parsed.UnmarshalText([]byte(name)); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestTypeNamesRoundTrip(t *testing.T) {
	names := map[string]string{
		"BYTE": "tinyint", "Short": "smallint", " long ": "bigint", "DECIMAL ( 10 , 2 )": "decimal(10,2)",
		"Map< String, map<int, Array<decimal(5,1)>> >": "map<string,map<int,array<decimal(5,1)>>>",
	}
	for name := range strings.FieldsSeq(`string boolean tinyint smallint int bigint float double bytes date time
		timestamp timestamp_tz null array<string> map<decimal(4,0),date>`) {
		names[name] = name
	}
	for name, want := range names {
		got := typeOf(t, name)
		if got.String() != want || !reflect.DeepEqual(got, typeOf(t, want)) {
			t.Errorf("%q is %s, want %s", name, got, want)
		}
	}
}

func TestBadTypeNames(t *testing.T) {
	for name, want := range map[string]string{
		"":                    "there is no type",
		"Varchar(3)":          `there is no type "Varchar(3)"`,
		"FLOAT_VECTOR":        "vector types",
		"sparse_float_vector": "vector types",
		"decimal":             "precision and a scale",
		"decimal(2,3)":        "scale from 0",
		"decimal(a,b)":        "at least 1",
		"array<int":           "one type",
		"array<int>>":         "there is no type",
		"map<int>":            "keys and its values",
		"map<array<int>,int>": "keys cannot",
		"map<string,text>":    `no type "text"`,
	} {
		if _, err := row.ParseType(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func FuzzParseType(f *testing.F) {
	for _, name := range []string{"int", "DECIMAL(10, 2)", "array<map<string,array<double>>>", "map<date, decimal(3,1)>"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parsed, err := row.ParseType(name)
		if err != nil {
			return
		}
		if again, err := row.ParseType(parsed.String()); err != nil || again.String() != parsed.String() {
			t.Errorf("%q is written as %s, which reads as %s, %v", name, parsed, again, err)
		}
	})
}
