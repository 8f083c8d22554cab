package starter

import (
	"math/rand/v2"
	"testing"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func parsed(t *testing.T, texts ...string) (values []row.Value) {
	t.Helper()
	for _, text := range texts {
		v, err := row.ParseJSON(text)
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, v)
	}
	return values
}

var examples = []struct {
	want  string
	texts []string
}{
	{"bigint", []string{"1", "-9223372036854775808"}},
	{"decimal(38,18)", []string{"1", "2.5", "18446744073709551615"}},
	{"decimal(38,30)", []string{"1.2345678901234567e-5"}},
	{"double", []string{"1.5e-40"}},
	{"string", []string{"123456789012345678901234567890123456789012"}},
	{"string", []string{`"007"`, `"20260302"`, `"2026.03.02"`}},
	{"string", []string{"1", "true"}},
	{jsonType, []string{`{"a":1}`, "[1]"}},
	{"string", []string{`{"a":1}`, "[1]", `"text"`}},
	{"boolean", []string{"true"}},
	{"date", []string{`"2026-03-02"`}},
	{"time", []string{`"08:00:00"`}},
	{"timestamp", []string{`"2026-03-02"`, `"2026-03-02 08:00:00"`}},
	{"timestamp_tz", []string{`"2026-03-02T08:00:00+02:00"`}},
}

func TestATypeIsRoomyAndNoGuess(t *testing.T) {
	for _, example := range examples {
		if got := typeOf(parsed(t, example.texts...), &db.Abilities{Instants: true}).Type; got != example.want {
			t.Errorf("%s: got %s, want %s", example.texts, got, example.want)
		}
	}
}

func TestAProposedTypeTakesNearlyAllOfItsSample(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var texts []string
		for range 1 + random.IntN(3) {
			from := examples[random.IntN(len(examples))].texts
			for range 1 + random.IntN(1<<random.IntN(8)) {
				texts = append(texts, from[random.IntN(len(from))])
			}
		}
		values := parsed(t, texts...)
		declared := typeOf(values, &db.Abilities{})
		if misfits := countMisfits(values, declared.Type); float64(misfits) > strays*float64(len(values)) ||
			misfits > 0 && declared.Remark == "" {
			t.Fatalf("%+v refuses %d of %s", declared, misfits, texts)
		}
	}
}
