package row_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/row"
)

func TestAPathSurvivesItsSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.StringMatching(`[a.]{0,3}`)
		path := row.TablePath{part.Draw(t, "database"), part.Draw(t, "schema"), "t" + part.Draw(t, "name")}
		topic := rapid.SampledFrom([]string{"other", path.Name, path.String()}).Draw(t, "topic")
		spelt := path.Spell(topic)
		if got := row.ParseTablePath(spelt, topic); got != path || row.ReadableTable(spelt) != path.String() {
			t.Fatalf("%q is read as %+v and shown as %q, want %+v", spelt, got, row.ReadableTable(spelt), path)
		}
	})
}
