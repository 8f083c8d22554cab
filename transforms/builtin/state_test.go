package builtin

import (
	"errors"
	"slices"
	"testing"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

const counting = `key_field = id, time_field = at, size = 1m, aggregates = [{ function = count }]`

func TestStatefulExamples(t *testing.T) {
	transformtest.Examples(t, sequenceSpec, transforms.Example{
		Summary: "a key must start with the first step", Options: `key_field = id, field = s, steps = [A, B]`,
		Input: `{"id":1,"s":"B"}`, Rejection: "RULE_ERROR: s is out of sequence: a key starts with A",
	}, transforms.Example{
		Summary: "a repeat may be refused",
		Options: `key_field = id, field = s, steps = [A], allow_repeat = false`,
		Earlier: []string{
			`{"id":1,"s":"A"}`,
		},
		Input:     `{"id":1,"s":"A"}`,
		Rejection: "RULE_ERROR: s is out of sequence: after A comes nothing",
	})
	transformtest.Examples(t, runningTotalSpec, transforms.Example{
		Summary: "long numbers stay exact",
		Options: `key_field = id, field = n`,
		Earlier: []string{`{"id":1,"n":9007199254740993}`},
		Input:   `{"id":"1","n":"1e-2"}`,
		Output:  []string{`{"id":"1","n":"1e-2","running_total":9007199254740993.01}`},
	}, transforms.Example{
		Summary: "a huge exponent", Options: `key_field = id, field = n`,
		Input: `{"id":1,"n":1e200}`, Rejection: "OUT_OF_RANGE: n has more than 100 digits on one side of its point",
	})
	transformtest.Examples(t, windowSpec, transforms.Example{
		Summary:   "a time far ahead",
		Options:   counting,
		Input:     `{"id":1,"at":"2199-01-01T00:00:00Z"}`,
		Rejection: "RULE_ERROR: the row's time is more than max_ahead in the future",
	})
}

func TestWindowTotals(t *testing.T) {
	job := start(
		t,
		windowSpec,
		`key_field = id, time_field = at, size = 1m, allowed_lateness = 99d, group_by = [id, kind], aggregates = [
		{ function = count }, { function = count, field = n }, { function = sum, field = n }, { function = min, field = n }, { function = max, field = n, as = top }]`,
		"",
	)
	for _, input := range []string{
		`{"id":1,"at":"1970-01-01T00:00:59.999Z","n":9}`, `{"id":1,"at":"1970-01-01T00:00:00Z","n":"10.5","kind":null}`,
		`{"id":1,"at":"1970-01-01T00:00:01Z"}`,
		`{"id":1,"at":"1969-12-31T23:59:30Z","kind":"a"}`,
	} {
		if rows, err := job.Run(t.Context(), input); err != nil || len(rows) > 0 {
			t.Fatalf("%s: %v %v", input, rows, err)
		}
	}
	want := []string{
		`{"id":1,"kind":"a","window_start":"1969-12-31T23:59:00Z","window_end":"1970-01-01T00:00:00Z","count":1,"count_n":0,"sum_n":null,"min_n":null,"top":null}`,
		`{"id":1,"kind":null,"window_start":"1970-01-01T00:00:00Z","window_end":"1970-01-01T00:01:00Z","count":3,"count_n":2,"sum_n":19.5,"min_n":9,"top":10.5}`,
	}
	if got, err := job.Totals(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestTheKeyFieldMustBeTheMessagesKey(t *testing.T) {
	job := start(t, runningTotalSpec, "key_field = id, field = n", "")
	for key, agrees := range map[string]bool{
		"7": true, `"7"`: true, `{"id":7}`: true, `{"schema":{},"payload":{"id":7}}`: true, "\x00\x00\x00\x07": true,
		"\x00\x00\x00\x00\x00\x00\x00\x07": true,
		"8":                                false, "07": false, `{"id":7,"shop":1}`: false, "{}": false, "null": false,
	} {
		_, err := job.RunMessage(t.Context(), transforms.Message{Key: []byte(key)}, `{"id":7,"n":1}`)
		if rejected := errors.As(err, new(*row.Rejection)); rejected == agrees || err != nil && !rejected {
			t.Errorf("the key %q: %v", key, err)
		}
	}
}

func TestStatefulMistakes(t *testing.T) {
	testMistakes(t, deduplicateSpec, []mistake{{"fields = [name]", "key_field"}, {"key_field = idd", `no field "idd"`}})
	testMistakes(t, sessionSpec, []mistake{{"key_field = id, gap = 1h, lifetime = 1m", "at least the gap"}})
	testMistakes(t, sequenceSpec, []mistake{
		{
			"key_field = id, field = name, steps = [A, A]",
			"distinct",
		},
		{"key_field = id, field = name, steps = [A], transitions { X = [A] }", "no step leads to X"},
	})
	testMistakes(t, windowSpec, []mistake{
		{"key_field = id, size = 1m, group_by = [name], aggregates = [{ function = count }]", "must include key_field"},
		{"key_field = id, size = 1m, aggregates = [{ function = sum }]", "SUM needs a field"},
		{"key_field = id, size = 1m, aggregates = [{ function = sum, field = nope }]", `no field "nope"`},
		{"key_field = id, size = 1m, aggregates = [{ function = count, as = id }]", "made twice"},
	})
}
