package pipeline_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTableOptionsChooseEachTablesTarget(t *testing.T) {
	const source = `topic = events, format = debezium_json, schema { fields { id = int, a = int, b = int } }`
	for _, c := range []struct {
		name, blocks string
		// routes has the target of each table of the database shop, or nothing if it is filtered.
		routes map[string]string
	}{{
		"a match is of a whole name",
		`{ match = t, table = x }, { match = "s\\.u", table = y }, { match = "shop\\.v", table = z }`,
		map[string]string{
			"s.t": "x(id,a,b)", "s.tt": "tt(id,a,b)", "s.u": "y(id,a,b)", "r.u": "u(id,a,b)", "s.v": "z(id,a,b)",
		},
	}, {
		"later blocks win, and lists add up",
		`{ match = "s\\..*", schema = "x_${schema_name}", ignore_fields = [A], table = all }
		 { match = t, table = "${table_name}2", ignore_fields = [b] }, { match = v, table = "other.v" }`,
		map[string]string{"s.t": "x_s/t2(id)", "s.u": "x_s/all(id,b)", "r.t": "t2(id,a)", "s.v": "other/v(id,b)"},
	}, {
		"a list that begins by including", `{ match = "s\\..*", include = true }, { match = u, exclude = true }`,
		map[string]string{"s.t": "t(id,a,b)", "s.u": "", "r.t": ""},
	}, {
		"a list that begins by excluding", `{ match = "s\\..*", exclude = true }, { match = u, include = true }`,
		map[string]string{"s.t": "", "s.u": "u(id,a,b)", "r.t": "t(id,a,b)"},
	}, {
		"a write mode", `{ match = t, write_mode = SOFT_DELETE }`,
		map[string]string{"s.t": "t(id,a,b,_deleted_at)", "s.u": "u(id,a,b)"},
	}} {
		j := mustLoad(t, source, "", `table = "${table_name}", table_options = [`+c.blocks+"]")
		for table, want := range c.routes {
			event := fmt.Appendf(nil, `{"op":"c","after":{"id":1},"source":{"db":"shop","schema":%q,"table":%q}}`,
				table[:1], table[2:])
			if got := destinations(t, j, &kgo.Record{Topic: "events", Value: event}); got != want {
				t.Errorf("%s: %s goes to %q, want %q", c.name, table, got, want)
			}
		}
	}
}

func TestOnlyATableWithAKeyTakesTombstones(t *testing.T) {
	j := mustLoad(t, topics, "", byName+", table_options = [{ match = a, primary_keys = [id] }]")
	for topic, want := range map[string]int{"a": 1, "b": 0} {
		if got := len(outcomeOf(t, j, &kgo.Record{Topic: topic, Key: []byte("1")}).Rows); got != want {
			t.Errorf("a tombstone of %s makes %d rows, want %d", topic, got, want)
		}
	}
}

func TestAMaskLeavesTheRowsOfOtherSinksAlone(t *testing.T) {
	j := mustLoad(t, "topic = a, schema = auto", "",
		`table = t, table_options = [{ match = a, mask_fields = [n, s, none], ignore_fields = [x] }] }, Console {`)
	var got []string
	record := &kgo.Record{Topic: "a", Value: []byte(`{"x":1,"n":2,"s":"a","none":null}`)}
	for _, out := range outcomeOf(t, j, record).Rows {
		got = append(got, string(out.AppendJSON(nil)))
	}
	const want = `[{"n":"***","s":"***","none":null} {"x":1,"n":2,"s":"a","none":null}]`
	if fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
