package format

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
)

func TestOneSchemaForEachSequenceOfKeys(t *testing.T) {
	decoder := New(auto)
	messages := []string{`{}`, `{"":1}`, `{"a":1,"b":1}`, `{"b":1,"a":1}`, `{"ab":1}`, `{"a":1}`, `{"a\u0001b":1}`}
	first := map[*row.Schema]string{}
	for _, message := range messages {
		first[decoder.Decode([]byte(message), nil)[0].Row.Schema] = message
	}
	for _, message := range messages {
		for range 2 {
			if schema := decoder.Decode([]byte(message), nil)[0].Row.Schema; first[schema] != message || !schema.Open() {
				t.Errorf("%s has the schema of %q", message, first[schema])
			}
		}
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	for nameBytes, shapes := range map[int]int{1: 2 * maxShapes, 1 << 20: 10, maxShapeBytes: 2} {
		var cache shapeCache
		for i := range shapes {
			name := strings.Repeat("k", nameBytes) + strconv.Itoa(i)
			if schema, _ := cache.intern([]string{name}); schema.Field(0).Name != name {
				t.Fatalf("shape %d has another's name", i)
			}
			if kept := len(cache.byKey); kept > maxShapes || kept*len(name) > maxShapeBytes {
				t.Fatalf("%d shapes of %d bytes are kept", kept, len(name))
			}
		}
	}
}

func TestAMessageDecodesTheSameWhateverCameBefore(t *testing.T) {
	messages := []string{
		`{"a":1,"b":2}`,
		`{ "a" : 1, "b":2 }`,
		`{"a":1}`,
		`{"a":1,"b":2,"c":3}`,
		`{"b":2,"a":1}`,
		`{"a":1,"a":2}`,
		`{"\u0061":1,"b":2}`,
		`{}`,
		`{"a\"":1,"b":2}`,
		`{"a":1,"b":}`,
		`{"a":1,"b":2`,
		`{"a":1,"b":2,}`,
		`{"ab":1}`,
		`[{"a":1,"b":2},{"a":3}]`,
	}
	describe := func(decoder Decoder, message string) (text string) {
		for _, d := range decoder.Decode([]byte(message), nil) {
			if d.Rejection != nil {
				text += d.Rejection.Error()
			} else {
				text += fmt.Sprint(d.Row.Schema.Names(), d.Row.Values)
			}
		}
		return text
	}
	for _, before := range messages {
		for _, message := range messages {
			used := New(auto)
			describe(used, before)
			got := describe(used, message)
			want := describe(New(auto), message)
			if got != want {
				t.Errorf("%s after %s: got %s, want %s", message, before, got, want)
			}
		}
	}
}
