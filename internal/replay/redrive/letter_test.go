package redrive

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func TestRowsAreCountedInAMessageWhoseLetterDoesNotSay(t *testing.T) {
	for value, want := range map[string]bool{
		`{"id":1}`: false, `[{"id":1}]`: false, "{\n\"id\": 1\n}\n": false, ``: false, `{"data":[1,2]}`: false,
		"{\"id\":1}\n{\"id\":": false, `[{"id":1},{"id":2}`: false,
		`[{"id":1},{"id":2}]`: true, "\uFEFF{\"id\":1}\n{\"id\":2}": true,
		`{"type":"INSERT","isDdl":false,"data":[{"id":1},{"id":2}]}`: true,
	} {
		l := letter{message: &message{value: []byte(value)}}
		if got := l.looksLikeManyRows(); got != want {
			t.Errorf("%q: %t", value, got)
		}
	}
}

func TestAnyBytesAreALetterOrSayWhyNot(t *testing.T) {
	d := newDecoder(nil)
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{"", "\x00\x00\x00\x00\x01", "\x08SINK", `{"error_id":"a",`}).Draw(t, "start")
		e, err := d.decode(t.Context(),
			&kgo.Record{Value: append([]byte(start), rapid.SliceOf(rapid.Byte()).Draw(t, "rest")...)})
		if err != nil || (e.letter == nil) != (e.outcome == left && e.detail != "") {
			t.Fatalf("%+v, %v", e, err)
		}
	})
}
