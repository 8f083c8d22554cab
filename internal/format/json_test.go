package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/row"
)

// oracle reads a stream of values with encoding/json, keeping numbers as text.
func oracle(text []byte) ([]any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var values []any
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

func checkRow(t rapid.TB, got row.Row, want any) {
	fields := map[string]any{}
	for i, value := range got.Values {
		text := value.AppendJSON(nil)
		read, err := oracle(text)
		if parsed, _ := row.ParseJSON(string(text)); err != nil || parsed.Kind() != value.Kind() {
			t.Fatalf("the %s %s is a %s to ParseJSON (%v)", value.Kind(), text, parsed.Kind(), err)
		}
		fields[got.Schema.Field(i).Name] = read[0]
	}
	if !reflect.DeepEqual(fields, want) {
		t.Fatalf("got %v, want %v", fields, want)
	}
}

func anyValue(depth int) *rapid.Generator[any] {
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,4})?([eE][+-]?[0-9]{1,3})?`)
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.String().AsAny(),
		rapid.Map(number, func(text string) any { return json.Number(text) }),
	}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(anyValue(depth-1), 1, 3).AsAny(), anyObject(depth-1).AsAny())
	}
	return rapid.OneOf(choices...)
}

func anyObject(depth int) *rapid.Generator[map[string]any] {
	return rapid.MapOfN(rapid.StringN(0, 2, -1), anyValue(depth), 0, 4)
}

func TestRowsAreWhatEncodingJSONWrote(t *testing.T) {
	decoder := New(auto)
	someObjects := rapid.SliceOfN(anyObject(2), 1, 4)
	rapid.Check(t, func(t *rapid.T) {
		objects := someObjects.Draw(t, "objects")
		var message bytes.Buffer
		encoder := json.NewEncoder(&message)
		encoder.SetIndent("", rapid.SampledFrom([]string{"", "\t"}).Draw(t, "indent"))
		var err error
		if rapid.Bool().Draw(t, "as an array") {
			err = encoder.Encode(objects)
		} else {
			for _, object := range objects {
				err = errors.Join(err, encoder.Encode(object))
			}
		}
		rows := decoder.Decode(message.Bytes(), nil)
		if err != nil || len(rows) != len(objects) {
			t.Fatalf("%s gave %s (%v)", &message, show(rows), err)
		}
		for i, decoded := range rows {
			if decoded.Row.Schema == nil {
				t.Fatalf("%s gave %s", &message, show(rows))
			}
			checkRow(t, decoded.Row, objects[i])
		}
	})
}

func FuzzDecode(f *testing.F) {
	for _, example := range slices.Concat(anyJSON, autoJSON, declaredJSON) {
		f.Add([]byte(example.message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		want, err := oracle(bytes.TrimPrefix(message, []byte(byteOrderMark)))
		if len(want) == 1 {
			if elements, isArray := want[0].([]any); isArray {
				want = elements
			}
		}
		for _, config := range []Config{auto, declared} {
			rows := New(config).Decode(message, nil)
			if got := show(rows); len(rows) == 0 || err != nil && got != "MALFORMED" && got != "TOO_LARGE" {
				t.Fatalf("got %q where encoding/json says %v", got, err)
			}
			for i, decoded := range rows {
				isRow := decoded.Row.Schema != nil
				if isRow == (decoded.Filtered || decoded.Rejection != nil) {
					t.Fatalf("row %d is %+v", i, decoded)
				}
				if isRow && config.Schema == nil {
					checkRow(t, decoded.Row, want[i])
				}
			}
		}
	})
}
