package datafile

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// save writes a text as some editor would.
func save(t *rapid.T, text string) []byte {
	text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
	as := rapid.SampledFrom([]encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}).Draw(t, "encoding")
	saved, err := as.NewEncoder().Bytes([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestEveryWayOfSavingGivesTheSameRows(t *testing.T) {
	names := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aé名😀 ,;\t|\n\"\\[]{}")), 1, 8, -1), 1, 6)
	rapid.Check(t, func(t *rapid.T) {
		var rows []map[string]string
		for _, name := range names.Draw(t, "names") {
			rows = append(rows,
				map[string]string{"id": rapid.StringMatching(`[0-9]{1,25}`).Draw(t, "id"), "full_name": "x" + name})
		}
		options := rapid.SampledFrom([]Options{auto, declared}).Draw(t, "job")
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", rapid.SampledFrom([]string{"", "  "}).Draw(t, "indent"))
		switch rapid.SampledFrom([]string{"array", "objects", "csv"}).Draw(t, "layout") {
		case "array":
			_ = encoder.Encode(rows)
		case "objects":
			for _, row := range rows {
				_ = encoder.Encode(row)
			}
		default:
			options.Name = "rows.csv"
			writer := csv.NewWriter(&text)
			writer.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "delimiter")
			text.WriteString(
				rapid.SampledFrom([]string{"", "\n", "All orders\n\n", "sep=" + string(writer.Comma) + "\n"}).Draw(t, "top"),
			)
			records := [][]string{{"id", "full_name"}}
			for _, row := range rows {
				records = append(records, []string{row["id"], row["full_name"]})
			}
			_ = writer.WriteAll(records)
		}
		messages, err := collect(bytes.NewReader(save(t, text.String())), options)
		got := make([]map[string]string, len(messages))
		for i, m := range messages {
			err = errors.Join(err, json.Unmarshal(m.Value, &got[i]))
		}
		if err != nil || !reflect.DeepEqual(got, rows) {
			t.Fatalf("%q: got %q, %v", text.String(), got, err)
		}
	})
}

func FuzzRead(f *testing.F) {
	jobs := []Options{auto, declared, csvJob, textJob, rawJob}
	for i := range jobs {
		for _, c := range examples {
			f.Add([]byte(c.file), uint8(i))
		}
		for _, c := range mistakes {
			f.Add([]byte(c.file), uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, file []byte, choice uint8) {
		const limit = 200
		options := jobs[int(choice&7)%len(jobs)]
		options.Format.MaxMessageBytes = limit
		options.ShortRows = choice&8 != 0
		if choice&16 != 0 {
			options.Key = "id"
			options.Decimal = DecimalComma
		}
		if choice&32 != 0 {
			options.Layout = CSV
		}
		messages, err := collect(bytes.NewReader(file), options)
		if err != nil && !errors.As(err, new(*Error)) {
			t.Fatalf("the error names no cause: %v", err)
		}
		line := 1
		for _, m := range messages {
			if m.Line < line || m.Line > len(file) || m.Value == nil || len(m.Value) > limit {
				t.Fatalf("after line %d comes %+v", line, m)
			}
			line = m.Line
			if options.Layout == CSV && options.Format.FieldDelimiter == "" && !json.Valid(m.Value) {
				t.Fatalf("a row has become %q", m.Value)
			}
		}
	})
}
