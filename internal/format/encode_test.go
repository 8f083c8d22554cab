package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/row"
)

var everyType = declare("id bigint", "ok boolean", "n int", "f double", "price decimal(30,2)", "s string", "b bytes",
	"day date", "clock time", "wall timestamp", "at timestamp_tz", "list array<int>", "labels map<string,string>")

const everyTypeProto = `syntax = "proto3";
	import "confluent/type/decimal.proto"; import "google/protobuf/timestamp.proto";
	import "google/type/date.proto"; import "google/type/timeofday.proto";
	message M {
		sint64 id = 1; optional bool ok = 2; optional int32 n = 3; optional double f = 4; confluent.type.Decimal price = 5;
		optional string s = 6; optional bytes b = 7; google.type.Date day = 8; google.type.TimeOfDay clock = 9;
		optional string wall = 10; google.protobuf.Timestamp at = 11; repeated int32 list = 12; map<string, string> labels = 13;
	}`

// drawRow keeps to what a format can hold: text has no quoting and no empty values.
func drawRow(t *rapid.T, name Name) row.Row {
	text := rapid.String()
	bytes := rapid.SliceOf(rapid.Byte())
	if name == Text {
		text = rapid.StringMatching(`[a-zé "\n]+`)
		bytes = rapid.SliceOfN(rapid.ByteMin('-'), 1, 9)
	}
	moment := time.UnixMilli(rapid.Int64Range(-62_135_596_800_000, 253_402_300_799_999).Draw(t, "moment")).UTC()
	values := []row.Value{
		row.IntValue(rapid.Int64().Draw(t, "id")),
		row.BoolValue(rapid.Bool().Draw(t, "ok")),
		row.IntValue(int64(rapid.Int32().Draw(t, "n"))),
		row.FloatValue(rapid.Float64().Filter(func(f float64) bool { return f != 0 }).Draw(t, "f")),
		row.DecimalValue(rapid.StringMatching(`(-?[1-9][0-9]{0,27}\.[0-9]{2}|0\.[0-9]{2}|-0\.0[1-9])`).Draw(t, "price")),
		row.StringValue(text.Draw(t, "s")),
		row.BytesValue(bytes.Draw(t, "b")),
		row.DateValue(moment), row.TimeValue(moment), row.TimestampValue(moment), row.InstantValue(moment),
		row.ArrayValue(strings.ReplaceAll(fmt.Sprint(rapid.SliceOfN(rapid.Int32(), 1, 4).Draw(t, "list")), " ", ",")),
		row.ObjectValue(`{"k":` + string(row.StringValue(text.Draw(t, "label")).AppendJSON(nil)) + "}"),
	}
	// The id stays, and so do the collections, whose null is empty in Protobuf.
	for i := 1; i < len(values)-2; i++ {
		if rapid.IntRange(0, 4).Draw(t, "null") == 0 {
			values[i] = row.NullValue()
		}
	}
	return row.Row{Schema: everyType, Values: values}
}

func TestRowsSurviveEachFormat(t *testing.T) {
	derived := sure(avro.Derive(everyType))
	secondOpinion := sure(goavro.NewCodec(derived))
	for _, name := range EncoderNames {
		t.Run(name, func(t *testing.T) {
			name := Name(name)
			encoder := sure(NewEncoder(EncoderConfig{Name: name, Shape: everyType, ProtobufSchema: everyTypeProto}))
			decoder := New(
				Config{
					Name:     name,
					Schema:   everyType,
					Avro:     sure(avro.Parse(derived)),
					Protobuf: protobufConfig(everyTypeProto, "M").Protobuf,
				},
			)
			rapid.Check(t, func(t *rapid.T) {
				want := Decoded{Row: drawRow(t, name)}
				if name.HasChanges() {
					want.Row.Change = rapid.SampledFrom([]row.Change{row.Insert, row.UpdateAfter, row.Delete}).Draw(t, "change")
					if want.Row.Change == row.UpdateAfter && rapid.Bool().Draw(t, "has before") {
						want.Before = new(drawRow(t, name))
						want.Before.Change = row.UpdateBefore
					}
					want = want.from(rapid.SampledFrom([]string{"", "t", "d.t", "d.s.t"}).Draw(t, "table"))
				}
				message, rejection := encoder.Encode([]byte("kept"), want.Row, want.Before)
				if rejection != nil || !strings.HasPrefix(string(message), "kept") {
					t.Fatalf("%q: %v", message, rejection)
				}
				message = message[len("kept"):]
				got := decoder.Decode(message, nil)
				if showChanges(got) != showChanges([]Decoded{want}) || !slices.Equal(got[0].Row.Values, want.Row.Values) {
					t.Fatalf("%q (%v)\n got %s\nwant %s", message, got[0].Rejection, showChanges(got), showChanges([]Decoded{want}))
				}
				if name == Avro {
					if native, rest, err := secondOpinion.NativeFromBinary(message); err != nil || len(rest) > 0 {
						t.Fatalf("goavro reads %v, and leaves %x: %v", native, rest, err)
					}
				}
			})
		})
	}
}

func TestEncoding(t *testing.T) {
	avroOf := func(fieldType string) EncoderConfig {
		return EncoderConfig{Name: Avro, AvroSchema: avroField(fieldType)}
	}
	protobufOf := func(fields string) EncoderConfig {
		return EncoderConfig{Name: Protobuf, ProtobufSchema: `syntax = "proto3"; message M { ` + fields + " }"}
	}
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`
	for _, c := range []struct {
		config    EncoderConfig
		row, want string
	}{
		{EncoderConfig{Name: JSON}, `{"a":1.50,"gone":0,"b":null}`, `{"a":1.50,"b":null}`},
		{EncoderConfig{Name: CSV, FieldDelimiter: ";"}, `{"a":"x;\"","b":"","c":null,"d":[1]}`, `"x;""";"";;[1]`},
		{EncoderConfig{Name: Text}, `{"a":"x,y"}`, "BAD_VALUE"},
		{EncoderConfig{Name: Text, FieldDelimiter: "||"}, `{"a":"x|","b":1}`, "BAD_VALUE"},
		{avroOf(`"int"`), `{"V":"7"}`, "\x0e"},
		{avroOf(`"int"`), `{"v":3000000000}`, "OUT_OF_RANGE"},
		{avroOf(`"int"`), `{}`, "NULL_NOT_ALLOWED"},
		{avroOf(`"int","default":2`), `{}`, "\x04"},
		{avroOf(`["null","long","string"]`), `{"v":"7"}`, "\x04\x027"},
		{avroOf(`{"type":"enum","name":"e","symbols":["A"]}`), `{"v":"B"}`, "BAD_VALUE"},
		{avroOf(decimal), `{"v":-1.275}`, "\x02\x80"},
		{avroOf(decimal), `{"v":100}`, "OUT_OF_RANGE"},
		{avroOf(decimal), `{"v":1e999999}`, "TOO_LARGE"},
		{avroOf(`["r",{"type":"record","name":"q","fields":[{"name":"v","type":["r","q"]}]}]`),
			strings.Repeat(`{"v":`, 60) + "1" + strings.Repeat("}", 60), "TOO_LARGE"},
		{protobufOf("uint32 v = 1;"), `{"v":-1}`, "OUT_OF_RANGE"},
		{protobufOf("int32 v = 1;"), `{"v":0}`, "\x08\x00"},
		{protobufOf("repeated int32 v = 1;"), `{"v":[null]}`, "NULL_NOT_ALLOWED"},
		{protobufOf("oneof o { int32 a = 1; int32 b = 2; }"), `{"a":1,"b":2}`, "BAD_VALUE"},
	} {
		r := New(auto).Decode([]byte(c.row), nil)[0].Row
		if gone := sure(r.Schema.Find("gone")); gone >= 0 {
			r.Values[gone] = row.Value{}
		}
		message, rejection := sure(NewEncoder(c.config)).Encode(nil, r, nil)
		got := string(message)
		if rejection != nil {
			got += string(rejection.Code)
		}
		if got != c.want {
			t.Errorf("%+v: %s gives %q, not %q", c.config, c.row, got, c.want)
		}
	}
}

func TestEncoderMistakesNameTheirKey(t *testing.T) {
	for key, configs := range map[string][]EncoderConfig{
		"format":                {{Name: Native}},
		"field_delimiter":       {{Name: CSV, FieldDelimiter: `"`}},
		"avro_schema":           {{Name: Avro}, {Name: Avro, Shape: autoShape}, {Name: Avro, AvroSchema: `"int"`}},
		"protobuf_schema":       {{Name: Protobuf}},
		"protobuf_message_name": {{Name: Protobuf, ProtobufSchema: fixture("order.proto")}},
	} {
		for _, config := range configs {
			_, err := NewEncoder(config)
			if mistake, ok := errors.AsType[*EncoderError](err); !ok || mistake.Key != key {
				t.Errorf("%+v: %v", config, err)
			}
		}
	}
}
