package tablepath

import (
	"testing"

	"pgregory.net/rapid"
)

func TestAPathSurvivesItsSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.StringMatching(`[a.]{0,3}`)
		path := TablePath{part.Draw(t, "database"), part.Draw(t, "schema"), "t" + part.Draw(t, "name")}
		topic := rapid.SampledFrom([]string{"other", path.Name, path.String()}).Draw(t, "topic")
		spelt := path.Spell(topic)
		if got := ParseTablePath(spelt, topic); got != path || ReadableTable(spelt) != path.String() {
			t.Fatalf("%q is read as %+v and shown as %q, want %+v", spelt, got, ReadableTable(spelt), path)
		}
	})
}
