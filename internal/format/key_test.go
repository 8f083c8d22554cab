package format

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAKeyOfBlankBytesIsNoMissingKey(t *testing.T) {
	expectKeys(t, auto, example{"\n\n", "-D =Cgo="})
}

func TestTheTombstoneInsideAKeyChangeDeletesNothing(t *testing.T) {
	record := &kgo.Record{Key: []byte(`{"id":1}`), Headers: []kgo.RecordHeader{{Key: newKeyHeader, Value: []byte(`{"id":2}`)}}}
	// In a flattened topic it is the only delete that there is.
	for name, want := range map[Name]string{DebeziumJSON: "filtered", JSON: "-D id=1"} {
		rows, err := New(Config{Name: name, Tombstones: true}).DecodeRecord(t.Context(), record, nil)
		if got := showChanges(rows); err != nil || got != want {
			t.Errorf("%s gives %s (%v), and should give %s", name, got, err, want)
		}
	}
}
