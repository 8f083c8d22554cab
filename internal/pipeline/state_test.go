package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/row"
)

// passing sends Maxwell events, each "table type data", through a chain that keeps state. It returns the positions of
// those that come out.
func passing(t *testing.T, reader *pipeline.Reader, events ...string) (passed []int) {
	t.Helper()
	for i, event := range events {
		parts := strings.Fields(event)
		record := &kgo.Record{Topic: "events", Offset: int64(i), Key: []byte("1")}
		record.Value = fmt.Appendf(nil, `{"database":"shop","table":%q,"type":%q,"data":%s}`, parts[0], parts[1], parts[2])
		decoded, err := reader.Decode(t.Context(), 0, record)
		if err != nil {
			t.Fatal(err)
		}
		outcome, _ := reader.Transform(t.Context(), pipeline.Source{Decoded: decoded[0], Record: record}, nil)
		reader.Memory.Keep(reader.TakeTrace())
		if outcome.Failure != nil {
			t.Fatalf("%s: %+v", event, outcome.Failure)
		}
		if len(outcome.Rows) > 0 {
			passed = append(passed, i)
		}
	}
	return passed
}

func TestARepeatIsOfOneTableAndEndsWithADelete(t *testing.T) {
	reader := pipeline.New(
		mustLoad(t, "topic = events, format = maxwell_json, schema = auto", "Deduplicate { key_field = id, fields = [v] }",
			byName).Pipeline(),
	)
	const data = ` insert {"id":1,"v":1.5}`
	got := passing(t, reader, "a"+data, "b"+data, `a insert {"id":1,"v":1.50}`, `a delete {"id":1}`, "a"+data, "a"+data,
		"b"+data)
	if want := []int{0, 1, 3, 4}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATotalIsOfOneTableAndKeepsItsGroupsTypes(t *testing.T) {
	j := mustLoad(t, "topic = events, format = maxwell_json, schema { fields { id = int, day = date, raw = bytes } }",
		"Window { key_field = id, size = 1m, group_by = [id, day, raw], aggregates = [{ function = COUNT }] }", "table = t")
	reader := pipeline.New(j.Pipeline())
	const data = ` insert {"id":1,"day":"2024-02-29","raw":"YQ=="}`
	passing(t, reader, "a"+data, "b"+data, "a"+data)
	var got []string
	for _, key := range reader.Memory.Windows() {
		total, err := reader.TotalOf(key, reader.Memory.Changes()[key].Value, 0)
		if err != nil {
			t.Fatal(err)
		}
		values := total.Row.Values
		if total.Row.Schema != j.Sinks[0].Shapes[0][0] || values[1].Kind() != row.Date ||
			values[2] != row.BytesValue([]byte("a")) {
			t.Errorf("got %v, which is not of the planned shape", values)
		}
		got = append(got, total.Row.Table+" "+values[5].Text())
	}
	if want := []string{"shop.a 2", "shop.b 1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
