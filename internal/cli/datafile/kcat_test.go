package datafile

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var kcatJob = Options{Name: "dump", Format: avroJob.Format, Layout: Kcat}

func TestKcatLinesGiveKeysHeadersAndTombstones(t *testing.T) {
	messages, err := collect(
		strings.NewReader(`{"topic":"t","ts":5,"headers":["a","1","a",null],"key":"k","payload":"{\"id\":\"\u00e9\"}"}

{"topic":"t","key":{"id": 1},"payload":null}
{"headers":{"b":"","a":"2"},"key":null,"payload":""}`),
		kcatJob,
	)
	if err != nil || len(messages) != 3 {
		t.Fatal(messages, err)
	}
	for i, want := range []string{`1 "k" "{\"id\":\"é\"}" [{"a" "1"} {"a" ""}]`, `3 "{\"id\": 1}" "" []`,
		`4 "" "" [{"a" "2"} {"b" ""}]`} {
		if m := messages[i]; fmt.Sprintf("%d %q %q %q", m.Line, m.Key, m.Value, m.Headers) != want {
			t.Errorf("got %+v, want %s", m, want)
		}
	}
	if messages[0].Headers[1].Value != nil || messages[1].Value != nil || messages[2].Key != nil ||
		messages[2].Value == nil {
		t.Errorf("null and empty are mixed up: %#v", messages)
	}
	if messages[0].Time.UnixMilli() != 5 || !messages[1].Time.IsZero() {
		t.Errorf("the times are %v and %v", messages[0].Time, messages[1].Time)
	}
}

func TestMistakesInKcatLines(t *testing.T) {
	for line, want := range map[string]string{
		`{"id":1}`:                             `no "payload"`,
		`[1]`:                                  "not a line of kcat -J",
		`{"payload":"x","headers":["a"]}`:      `"headers" must be`,
		`{"payload":null,"payload_error":"x"}`: "without -s",
		`{"topic":"other","payload":"x"}`:      "another topic",
	} {
		_, err := collect(strings.NewReader(`{"topic":"t","payload":"x"}`+"\n"+line), kcatJob)
		if err == nil || !strings.HasPrefix(err.Error(), "dump:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

// kcat escapes what JSON requires, and prints every other byte as it is.
func TestKcatLinesKeepEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.ByteMin(0x80))).Draw(t, "value")
		line := []byte(`{"payload":"`)
		for _, b := range value {
			if b < ' ' || b == '"' || b == '\\' {
				line = fmt.Appendf(line, `\u%04X`, b)
			} else {
				line = append(line, b)
			}
		}
		messages, err := collect(bytes.NewReader(append(line, `"}`...)), kcatJob)
		if err != nil || !bytes.Equal(messages[0].Value, value) {
			t.Fatal(messages, err)
		}
	})
}
