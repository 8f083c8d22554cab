package dlq

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

func TestReadable(t *testing.T) {
	for message, want := range map[string]string{
		`{"a":"\u5f20\u4E09 \ud83d\ude00"}`: `{"a":"张三 😀"}`,
		`{"a":"\u5f20`:                      `{"a":"张`,
		`["\\u5f20 \u0022 \u202e \ud83d"]`:  `["\\u5f20 \u0022 \u202e \ud83d"]`,
		`1,C:\u5f20`:                        `1,C:\u5f20`,
	} {
		if got := Readable(message); got != want {
			t.Errorf("%s: got %s, want %s", message, got, want)
		}
	}
}

func TestReadableJSONMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + rapid.SampledFrom([]string{"", `\u5f20`, `\`}).Draw(t, "end")
		encoded, _ := json.Marshal(text)
		var decoded string
		if err := json.Unmarshal([]byte(Readable(AsJSONEscapes(string(encoded)))), &decoded); err != nil || decoded != text {
			t.Fatalf("got %q (%v)", decoded, err)
		}
	})
}
