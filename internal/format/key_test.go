package format

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAKeyOfBlankBytesIsNoMissingKey(t *testing.T) {
	expectKeys(t, auto, example{"\n\n", "-D =Cgo="})
}

func TestTheTombstoneInsideAKeyChangeDeletesNothing(t *testing.T) {
	record := &kgo.Record{
		Key:     []byte(`{"id":1}`),
		Headers: []kgo.RecordHeader{{Key: newKeyHeader, Value: []byte(`{"id":2}`)}},
	}
	// In a flattened topic it is the only delete that there is.
	for name, want := range map[Name]string{DebeziumJSON: "filtered", JSON: "-D id=1"} {
		rows, err := New(Config{Name: name, Tombstones: true}).DecodeRecord(t.Context(), record, nil)
		if got := showChanges(rows); err != nil || got != want {
			t.Errorf("%s gives %s (%v), and should give %s", name, got, err, want)
		}
	}
}

func TestDigitsAmongBinaryKeysAreRefused(t *testing.T) {
	decoder := New(Config{Name: JSON, Tombstones: true})
	for _, c := range []struct {
		topic, key string
		refused    bool
	}{
		{"numbers", "\x00\x00\x00\x01", false}, {"numbers", "\x00\x00\x00\x02", false},
		{"numbers", "1234", true}, {"numbers", "1235", true}, {"numbers", "123", false},
		{"texts", "\x00\x00\x00\x01", false}, {"texts", "1234", false}, {"texts", "1235", false},
	} {
		rows, err := decoder.DecodeRecord(t.Context(), &kgo.Record{Topic: c.topic, Key: []byte(c.key)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := rows[0].Rejection; (got != nil) != c.refused || got != nil && !strings.Contains(got.Message, "key_format") {
			t.Errorf("%q in %s: got %v", c.key, c.topic, got)
		}
	}
}
