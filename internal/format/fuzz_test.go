package format

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/protobuf"
	"github.com/spillway/spillway/row"
)

// checkRows holds a decoder's output to what the rest of the program relies on.
func checkRows(t *testing.T, rows []Decoded) {
	if len(rows) == 0 {
		t.Fatal("there is no source row")
	}
	for _, d := range rows {
		if hasRow := d.Row.Schema != nil; hasRow == (d.Filtered || d.Rejection != nil) || d.Filtered && d.Rejection != nil {
			t.Fatalf("%+v is not exactly one of a row, filtered and rejected", d)
		}
		for _, r := range []*row.Row{&d.Row, d.Before} {
			if r == nil || r.Schema == nil {
				continue
			}
			if len(r.Values) != r.Schema.Len() {
				t.Fatalf("%d values for %d fields", len(r.Values), r.Schema.Len())
			}
			for _, v := range r.Values {
				isJSON := v.Kind() == row.Array || v.Kind() == row.Object || v.Kind() == row.Decimal
				if isJSON && !json.Valid([]byte(v.Text())) || v.Kind() != row.Bytes && !utf8.ValidString(v.Text()) {
					t.Fatalf("a bad %s: %q", v.Kind(), v.Text())
				}
			}
		}
	}
}

// fuzzMessages reads each input as a value and as a tombstone's key.
func fuzzMessages(f *testing.F, seeds []example, configs ...Config) {
	for _, seed := range seeds {
		f.Add([]byte(seed.message))
	}
	var decoders []Decoder
	for _, config := range configs {
		config.Tombstones = true
		decoders = append(decoders, New(config))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, decoder := range decoders {
			checkRows(t, decoder.Decode(message, nil))
			checkRows(t, sure(decoder.DecodeRecord(t.Context(), &kgo.Record{Key: message}, nil)))
		}
	})
}

func fuzzEvents(f *testing.F, name Name, seeds []example) {
	fuzzMessages(f, seeds, Config{Name: name},
		Config{Name: name, Schema: declare("id date", "v decimal(9,2)", "s time", "at timestamp")})
}

func FuzzDebezium(f *testing.F) {
	fuzzEvents(f, DebeziumJSON, slices.Concat(debeziumExamples, wrappedExamples))
}
func FuzzCanal(f *testing.F)   { fuzzEvents(f, CanalJSON, canalExamples) }
func FuzzMaxwell(f *testing.F) { fuzzEvents(f, MaxwellJSON, maxwellExamples) }
func FuzzOgg(f *testing.F)     { fuzzEvents(f, OggJSON, oggExamples) }
func FuzzConnect(f *testing.F) { fuzzEvents(f, ConnectJSON, connectExamples) }

func FuzzText(f *testing.F) {
	fuzzMessages(
		f,
		append(textExamples, example{message: "1||a||k\x031\x032\x02j"}),
		Config{
			Name:           Text,
			FieldDelimiter: "||",
			Schema:         declare("id int", "s string", "m map<string,array<int>>", "b bytes"),
		},
	)
}

func FuzzCSV(f *testing.F) {
	fuzzMessages(f, csvExamples, Config{Name: CSV, Schema: declare("id int", "s string", "a array<int>")})
}

func FuzzAvroMessage(f *testing.F) {
	envelopes := avroConfig(debeziumAvroSchema)
	envelopes.Name = DebeziumAvro
	fuzzMessages(f, []example{{message: fixture("single-object.avro.bin")}, {message: fixture("sparse.avro.bin")},
		{message: "\x00\x02\x02\x00\x00\x02d\x02t\x02c"}}, avroConfig(fixture("order.avsc")), envelopes)
}

func FuzzProtobufMessage(f *testing.F) {
	stripped := protobufConfig(everyTypeProto, "M")
	stripped.Framing = Stripped
	fuzzMessages(f,
		[]example{{message: fixture("full.proto.bin")}, {message: frame(1, "\x02\x00\x2a\x04\x0a\x02\xcf\xc7")}},
		protobufConfig(fixture("order.proto"), "Order"), stripped)
}

// FuzzAvroSchema also writes back what it has read.
func FuzzAvroSchema(f *testing.F) {
	f.Add(fixture("order.avsc"), []byte(fixture("full.avro.bin")))
	f.Add(debeziumAvroSchema, []byte("\x00\x00\x00\x00\x00"))
	f.Add(avroField(`{"type":"array","items":["null","r"]},"default":[]`), []byte("\x02\x00\x00"))
	f.Fuzz(func(t *testing.T, text string, message []byte) {
		schema, err := avro.Parse(text)
		if err != nil {
			return
		}
		rows := New(Config{Name: Avro, Avro: schema}).Decode(message, nil)
		checkRows(t, rows)
		if rows[0].Row.Schema != nil {
			if written, rejection := (avro.Writer{Schema: schema}).Append(nil, rows[0].Row); rejection == nil {
				checkRows(t, New(Config{Name: Avro, Avro: schema}).Decode(written, nil))
			}
		}
	})
}

// FuzzProtobufSchema reads each message with the indexes of a frame before it.
func FuzzProtobufSchema(f *testing.F) {
	f.Add(fixture("order.proto"), []byte("\x02\x02"+fixture("full.proto.bin")))
	f.Add(`message M { required group G = 1 { repeated M m = 2; } optional bytes b = 2 [default = "x"]; }`,
		[]byte("\x00\x0b\x0c"))
	f.Fuzz(func(t *testing.T, text string, message []byte) {
		if file, err := protobuf.Parse(text, nil); err == nil {
			checkRows(t, New(Config{Name: Protobuf}).(*decoder).protobufFormat(file).decode(string(message), nil))
		}
	})
}
