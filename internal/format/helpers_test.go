package format

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/protobuf"
	"github.com/spillway/spillway/row"
)

// declare takes fields such as "id int".
func declare(fields ...string) *row.Schema {
	declared := make([]row.Field, len(fields))
	for i, field := range fields {
		name, typeName, _ := strings.Cut(field, " ")
		declared[i] = row.Field{Name: name, Type: sure(row.ParseType(typeName))}
	}
	return row.NewSchema(declared...)
}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(name string) string {
	return string(sure(os.ReadFile(filepath.Join("testdata", "fixtures", name))))
}

func unhex(text string) string {
	return string(sure(hex.DecodeString(strings.ReplaceAll(text, " ", ""))))
}

func avroConfig(schema string) Config { return Config{Name: Avro, Avro: sure(avro.Parse(schema))} }

// avroField is a record of one field, v.
func avroField(fieldType string) string {
	return `{"type":"record","name":"r","fields":[{"name":"v","type":` + fieldType + `}]}`
}

func protobufConfig(schema, name string) Config {
	message, found := sure(protobuf.Parse(schema, nil)).Message(name)
	if !found {
		panic("there is no message " + name)
	}
	return Config{Name: Protobuf, Protobuf: message}
}

// showChanges is show with each row's table, change and old image.
func showChanges(rows []Decoded) string {
	shown := make([]string, len(rows))
	for i, d := range rows {
		shown[i] = show(rows[i : i+1])
		if d.Row.Change != row.Insert {
			shown[i] = d.Row.Change.String() + " " + shown[i]
		}
		if d.Before != nil {
			shown[i] = d.Before.Change.String() + " " + show([]Decoded{{Row: *d.Before}}) + " " + shown[i]
		}
		if d.Row.Table != "" {
			shown[i] = d.Row.Table + ": " + shown[i]
		}
	}
	return strings.Join(shown, " | ")
}

// expect reads all examples with one decoder, twice, so that what one leaves behind would show.
func expect(t *testing.T, config Config, examples ...example) {
	t.Helper()
	decoder := New(config)
	for range 2 {
		for _, e := range examples {
			rows, err := decoder.DecodeRecord(t.Context(), &kgo.Record{Value: []byte(e.message)}, nil)
			if got := showChanges(rows); err != nil || got != e.want {
				t.Fatalf("%.300q (%v, %v)\n got %.1000s\nwant %s", e.message, err, rows[0].Rejection, got, e.want)
			}
		}
	}
}

// expectKeys reads each example as the key of a tombstone.
func expectKeys(t *testing.T, config Config, examples ...example) {
	t.Helper()
	config.Tombstones = true
	decoder := New(config)
	for _, e := range examples {
		rows, err := decoder.DecodeRecord(t.Context(), &kgo.Record{Key: []byte(e.message)}, nil)
		if got := showChanges(rows); err != nil || got != e.want || rows[0].IsTombstone() != strings.HasPrefix(got, "-D") {
			t.Errorf("the key %q (%v)\n got %s\nwant %s", e.message, err, got, e.want)
		}
	}
}
