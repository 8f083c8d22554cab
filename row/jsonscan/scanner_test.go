package jsonscan

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func scan(text string) (Token, *Error) {
	scanner := New(text)
	token := scanner.Value()
	scanner.End()
	return token, scanner.Err()
}

var invalid = map[string]string{
	``:               "an unexpected end at byte 0",
	`{"a":1,`:        "an unexpected end at byte 7",
	`[1`:             "an unexpected end at byte 2",
	`{"a":1,}`:       "expected a name in double quotes at byte 7",
	`{a:1}`:          "expected a name in double quotes at byte 1",
	`{"a" 1}`:        "expected a colon at byte 5",
	`{"a":1]`:        "expected a comma or a closing brace at byte 6",
	`[1 2]`:          "expected a comma or a closing bracket at byte 3",
	`[1,]`:           "expected a value at byte 3",
	`[,1]`:           "expected a value at byte 1",
	`NaN`:            "expected a value at byte 0",
	`tru`:            "expected a value at byte 0",
	`+1`:             "expected a value at byte 0",
	`[01]`:           "a bad number at byte 1",
	`1.`:             "a bad number at byte 0",
	`-`:              "a bad number at byte 0",
	`1e+`:            "a bad number at byte 0",
	`{} x`:           "unexpected text after the value at byte 3",
	"1\x00":          "unexpected text after the value at byte 1",
	`["abc`:          "a string that is never closed at byte 1",
	`"a\q"`:          "a bad escape at byte 2",
	`"\u12g4"`:       "a bad escape at byte 1",
	`"\`:             "a bad escape at byte 1",
	`"\ud800"`:       "half of a surrogate pair at byte 1",
	`"\ud800\u0041"`: "half of a surrogate pair at byte 1",
	`"\udc00\ud800"`: "half of a surrogate pair at byte 1",
	"\"a\nb\"":       "a control character in a string at byte 2",
	"\"\xff\"":       "invalid UTF-8 at byte 1",
	"\"\xed\xa0\x80": "invalid UTF-8 at byte 1",
}

func TestErrorsSayWhatAndWhere(t *testing.T) {
	for text, want := range invalid {
		if _, err := scan(text); err == nil || err.Error() != want || err.OverLimit {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for limit, build := range map[int]func(int) string{
		MaxDepth:   func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) },
		MaxMembers: func(n int) string { return "[{" + strings.Repeat(`"a":[],`, n-1) + `"a":1}]` },
	} {
		if _, err := scan(build(limit)); err != nil {
			t.Errorf("at the limit of %d: %v", limit, err)
		}
		if _, err := scan(build(limit + 1)); err == nil || !err.OverLimit {
			t.Errorf("past the limit of %d: got %v", limit, err)
		}
	}
}

var surrogateEscape = regexp.MustCompile(`^\\u[dD][89a-fA-F]`)

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for text := range invalid {
		f.Add(text)
	}
	for _, text := range []string{
		` { "a b" : [ 1 , -0.5e+3 , true , false , null , "\\" , "\" " ] , "" : { } } `,
		`"\"\\\/\b\f\n\r\t\u0000\u001f\u00e9\ud83d\ude00\ufffd é😀�"`,
		`0`, `-0`, `1.0`, `9223372036854775807`, `9223372036854775808`, `-9223372036854775808`,
		`-9223372036854775809`, `18446744073709551617`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token, err := scan(text)
		valid := json.Valid([]byte(text)) && utf8.ValidString(text)
		if err != nil {
			if valid && !err.OverLimit && !surrogateEscape.MatchString(text[err.Offset:]) {
				t.Fatalf("refused valid JSON: %v", err)
			}
			return
		}
		var compact bytes.Buffer
		if !valid || json.Compact(&compact, []byte(text)) != nil {
			t.Fatal("accepted invalid JSON")
		}
		if got := Compact(text); got != compact.String() {
			t.Errorf("compacted to %q, want %q", got, &compact)
		}
		switch token.Kind {
		case String:
			for _, quoted := range [][]byte{[]byte(text), AppendQuoted(nil, token.Text())} {
				var want string
				if err := json.Unmarshal(quoted, &want); err != nil || token.Text() != want {
					t.Errorf("read %q where %s is %q (%v)", token.Text(), quoted, want, err)
				}
			}
		case Number:
			want, err := strconv.ParseInt(token.Text(), 10, 64)
			if got, ok := token.Int(); ok != (err == nil && token.Text() != "-0") || ok && got != want {
				t.Errorf("Int is %d, %v", got, ok)
			}
		}
	})
}
