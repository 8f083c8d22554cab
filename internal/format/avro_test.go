package format

import (
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/row"
)

const fullAvroOrder = `id=9223372036854775807 qty=-2147483648 paid=true weight=0.1 ratio=-2.5e-09 note="naïve ☕" either="x" blob=AP8= ` +
	`status="SENT" price=-1234567890123456789012345.67 fee=-0.005 day=1969-12-31 clock=23:59:59.999999 at=2024-03-10T02:30:00.048491Z ` +
	`tags=["a","b\""] states={"k":"NEW","none":null} part={"sku":"s1","next":{"sku":"s2","next":null}}`

func TestAvroThatApachesLibraryWrote(t *testing.T) {
	full := fixture("full.avro.bin")
	single := fixture("single-object.avro.bin")
	expect(
		t,
		avroConfig(fixture("order.avsc")),
		example{full, fullAvroOrder},
		example{single, fullAvroOrder},
		// The specification's fingerprint, as fastavro gives it.
		example{unhex("c301 1815bb284c0c9ef8") + full, fullAvroOrder},
		example{
			fixture("sparse.avro.bin"),
			`id=0 qty=0 paid=false weight=0 ratio=0 note=null either=7 blob= status="NEW" price=0.00 fee=1.000 ` +
				`day=0001-01-01 clock=00:00:00 at=1900-03-10T02:30:00.048491Z tags=[] states={} part=null`,
		},
		example{single[:2] + "another!" + full, "MALFORMED"},
		example{full + "\x00", "MALFORMED"},
	)
	for size := 1; size < len(full); size++ {
		expect(t, avroConfig(fixture("order.avsc")), example{full[:size], "MALFORMED"})
	}
}

func TestAvroIsWrittenAsApachesLibraryWritesIt(t *testing.T) {
	encoder := sure(NewEncoder(EncoderConfig{Name: Avro, AvroSchema: fixture("order.avsc")}))
	for _, name := range []string{"full.avro.bin", "sparse.avro.bin"} {
		decoded := New(avroConfig(fixture("order.avsc"))).Decode([]byte(fixture(name)), nil)[0]
		if written, rejection := encoder.Encode(nil, decoded.Row, nil); string(written) != fixture(name) {
			t.Errorf("%s (%v)\n got %x\nwant %x", name, rejection, written, fixture(name))
		}
	}
}

func TestAvroTypes(t *testing.T) {
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`
	for _, c := range []struct{ fieldType, hex, want string }{
		{`"boolean"`, "02", "MALFORMED"},
		{`{"type":"enum","name":"e","symbols":["A"]}`, "02", "MALFORMED"},
		{`{"type":"enum","name":"e","symbols":["A"]}`, "01", "MALFORMED"},
		{`"int"`, "8080808010", "MALFORMED"},
		{`"long"`, "ffffffffffffffffff01", "v=-9223372036854775808"},
		{`"long"`, "ffffffffffffffffff02", "MALFORMED"},
		{`"string"`, "02ff", "BAD_VALUE v"},
		{`"string"`, "01", "MALFORMED"},
		{`"bytes"`, "feffffffffffffff7f", "MALFORMED"},
		{`["null","int"]`, "04", "MALFORMED"},
		{`{"type":"array","items":"int"}`, "03 04 0204 02 06 00", "v=[1,2,3]"},
		{`{"type":"array","items":"int"}`, "feffffffffffffff7f 02", "MALFORMED"},
		{`{"type":"array","items":"null"}`, "feffffffffffffff7f 00", "TOO_LARGE"},
		{`{"type":"map","values":"null"}`, "a29c01" + strings.Repeat("00", 10_002), "TOO_LARGE"},
		{`["null","r"]`, strings.Repeat("02", 5000) + "00", "TOO_LARGE"},
		{`"r"`, "00", "TOO_LARGE"},
		{decimal, "02ff", "v=-0.01"},
		{decimal, "00", "BAD_VALUE v"},
		{decimal, "a01f" + strings.Repeat("7f", 2000), "TOO_LARGE v"},
		{`{"type":"array","items":` + decimal + `}`, "02 043039 00", "v=[123.45]"},
		{`{"type":"int","logicalType":"date"}`, "feffffff0f", "OUT_OF_RANGE v"},
		{`{"type":"int","logicalType":"time-millis"}`, "d20f", "v=00:00:01.001"},
		{`{"type":"long","logicalType":"timestamp-millis"}`, "01", "v=1969-12-31T23:59:59.999Z"},
		{`{"type":"long","logicalType":"local-timestamp-nanos"}`, "02", "v=1970-01-01 00:00:00.000000001"},
		{`{"type":"string","logicalType":"date"}`, "0278", `v="x"`},
		{`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, "02", "v=1970-01-01 00:00:00.000001"},
		{`{"type":"fixed","name":"u","size":16,"logicalType":"uuid"}`, "00112233445566778899aabbccddeeff",
			`v="00112233-4455-6677-8899-aabbccddeeff"`},
		{`{"type":"fixed","name":"d","size":12,"logicalType":"duration"}`, "01000000 02000000 b90b0000", `v="P1M2DT3.001S"`},
		{`{"type":"record","name":"n","connect.name":"io.debezium.data.VariableScaleDecimal",` +
			`"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`, "06 043039", "v=12.345"},
	} {
		expect(t, avroConfig(avroField(c.fieldType)), example{unhex(c.hex), c.want})
	}
}

func TestAvroKeepsWhatGoavroAloneWouldLose(t *testing.T) {
	for _, c := range []struct{ fieldType, hex, want string }{
		{`{"type":"map","values":"int"}`, "06 027a02 026104 026d06 00", `v={"z":1,"a":2,"m":3}`},
		{`[{"type":"array","items":"int"},{"type":"map","values":"int"}]`, "02 02 026102 00", `v={"a":1}`},
		{`{"type":"record","name":"名","fields":[{"name":"größe","type":"int"}]}`, "02", `v={"größe":1}`},
		{`{"type":"enum","name":"e","symbols":["A","in-use"]}`, "02", `v="in-use"`},
		{`{"type":"record","name":"array","fields":[{"name":"a","type":{"type":"array","items":"int"}}]}`, "02 02 00",
			`v={"a":[1]}`},
		{`["null","int"],"default":7`, "02 02", "v=1"},
	} {
		schema := avroField(c.fieldType)
		message := unhex(c.hex)
		expect(t, avroConfig(schema), example{message, c.want})
		decoded := New(avroConfig(schema)).Decode([]byte(message), nil)[0]
		written, rejection := sure(NewEncoder(EncoderConfig{Name: Avro, AvroSchema: schema})).Encode(nil, decoded.Row, nil)
		if string(written) != message {
			t.Errorf("%s is written as %x (%v)", c.fieldType, written, rejection)
		}
	}
}

func TestABadAvroByteIsOnlyInTheCause(t *testing.T) {
	rejection := New(avroConfig(avroField(`"boolean"`))).Decode([]byte{123}, nil)[0].Rejection
	if strings.Contains(rejection.Message, "123") || !strings.Contains(rejection.Cause.Error(), "123") {
		t.Errorf("%s (%v)", rejection.Message, rejection.Cause)
	}
}

func TestAnAvroBombIsNotBuilt(t *testing.T) {
	decoder := New(
		avroConfig(avroField(`{"type":"array","items":{"type":"record","name":"e","fields":[{"name":"n","type":"null"}]}}`)),
	)
	message := []byte(unhex("80897a 00")) // a million records
	var rows []Decoded
	if allocations := testing.AllocsPerRun(1, func() { rows = decoder.Decode(message, nil) }); allocations > 20 ||
		show(rows) != "TOO_LARGE" {
		t.Errorf("%v allocations for %.100s", allocations, show(rows))
	}
}

func TestAvroUnderADeclaredSchema(t *testing.T) {
	config := avroConfig(
		`{"type":"record","name":"r","fields":[{"name":"unread","type":"string"},{"name":"id","type":"long"}]}`,
	)
	config.Schema = declare("id tinyint", "note string")
	expect(t, config, example{unhex("02ff 0e"), "id=7 note=null"}, example{unhex("00 8004"), "OUT_OF_RANGE id"})
	config.Framing = Stripped
	expect(t, config, example{unhex("0000000009 00 0e"), "id=7 note=null"})
}

func TestAvroFieldsHaveTheirTypes(t *testing.T) {
	shape := New(avroConfig(fixture("order.avsc"))).Decode([]byte(fixture("sparse.avro.bin")), nil)[0].Row.Schema
	for name, want := range map[string]row.Kind{"note": row.String, "either": row.Absent, "price": row.Decimal,
		"at": row.Instant, "blob": row.Bytes} {
		if got := shape.Field(sure(shape.Find(name))).Type.Kind; got != want || !shape.Open() {
			t.Errorf("%s is %s, not %s", name, got, want)
		}
	}
}

func TestBadAvroSchemas(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":`:                               "not valid JSON",
		avroField(`"strnig"`):                    `no type "strnig"`,
		avroField(`[["int"]]`):                   "holds a union",
		avroField(`{"type":"fixed","name":"f"}`): "no size",
		`{"type":"record","name":"r"}`:           "list of",
		`{"type":"record","name":"r","fields":[{"name":"a","type":"int"},{"name":"a","type":"int"}]}`: "two with the same",
	} {
		if _, err := avro.Parse(schema); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", schema, err)
		}
	}
}

func avroOrder() (Config, string, []byte) {
	schema := sure(avro.Derive(declare("id bigint", "customer string", "sku string", "status string", "country string",
		"note string", "qty int", "price decimal(10,2)", "created_at timestamp")))
	message, _ := sure(NewEncoder(EncoderConfig{Name: Avro, AvroSchema: schema})).Encode(nil,
		New(auto).Decode(order, nil)[0].Row, nil)
	return avroConfig(schema), schema, message
}

func TestAnAvroOrderAllocatesOnlyForItsDecimal(t *testing.T) {
	config, _, message := avroOrder()
	decoder := New(config)
	rows := make([]Decoded, 0, 1)
	allocations := testing.AllocsPerRun(1000, func() { rows = decoder.Decode(message, rows[:0]) })
	if allocations > 3 || rows[0].Row.Schema == nil {
		t.Errorf("%v allocations for %s", allocations, show(rows))
	}
}

func BenchmarkAvroOrder(b *testing.B) {
	config, schema, message := avroOrder()
	b.Run("auto", func(b *testing.B) {
		b.ReportAllocs()
		decoder := New(config)
		rows := make([]Decoded, 0, 1)
		for b.Loop() {
			rows = decoder.Decode(message, rows[:0])
		}
	})
	b.Run("goavro", func(b *testing.B) {
		b.ReportAllocs()
		codec := sure(goavro.NewCodec(schema))
		for b.Loop() {
			if _, _, err := codec.NativeFromBinary(message); err != nil {
				b.Fatal(err)
			}
		}
	})
}
