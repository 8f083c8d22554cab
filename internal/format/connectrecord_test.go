package format

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/kafkaconnect"
	"github.com/spillway/spillway/internal/hocon"
)

// asConnect reads JSON with no schemas for Confluent's sink, through transforms as a job file has them.
func asConnect(t *testing.T, transforms string) Config {
	t.Helper()
	settings := &kafkaconnect.Settings{
		Vendor: kafkaconnect.Confluent, KeyConverter: kafkaconnect.SchemalessJSON,
		ValueConverter: kafkaconnect.SchemalessJSON, HeaderConverter: kafkaconnect.Simple, Zone: time.UTC,
	}
	var report hocon.Report
	for _, block := range sure(hocon.Parse("job", []byte("all = ["+transforms+"]"), nil)).Children[0].Children {
		transform, unknown := kafkaconnect.ReadTransform(&report, block)
		if len(report.Mistakes)+len(unknown) > 0 {
			t.Fatal(report.Mistakes, unknown)
		}
		settings.Transforms = append(settings.Transforms, transform)
	}
	return Config{Name: KafkaConnect, Connect: settings, Tombstones: true}
}

// expectRecord reads a value twice with one decoder, in a record whose key has the id 7. An empty one is a tombstone.
func expectRecord(t *testing.T, config Config, value, want string) {
	t.Helper()
	record := &kgo.Record{
		Topic: "shop.orders", Partition: 2, Offset: 40, Timestamp: time.UnixMilli(1709211909123), Key: []byte(`{"id":7}`),
		Headers: []kgo.RecordHeader{{Key: "tenant", Value: []byte("north")}},
	}
	if value != "" {
		record.Value = []byte(value)
	}
	decoder := New(config)
	for range 2 {
		rows, err := decoder.DecodeRecord(t.Context(), record, nil)
		if got := showChanges(rows); err != nil || got != want {
			t.Errorf("%s (%v, %v)\n got %s\nwant %s", value, err, rows[0].Rejection, got, want)
			return
		}
	}
}

func TestConnectsTransforms(t *testing.T) {
	const toMillis = `{ type = "TimestampConverter$Value", field = a, target.type = unix, format = "yyyy-MM-dd HH:mm" }`
	const hide = `{ type = "MaskField$Value", fields = "a,b,c" `
	for _, c := range []struct{ transforms, value, want string }{
		{`{ type = "Cast$Value", spec = "a:int8,b:string,c:boolean" }`, `{"a":-2.9,"b":7,"c":"yes"}`, `a=-2 b="7" c=false`},
		{`{ type = "Cast$Value", spec = "a:int8" }`, `{"a":300}`, "OUT_OF_RANGE a"},
		{`{ type = "Cast$Value", spec = "a:int32" }`, `{"a":"many"}`, "BAD_VALUE a"},
		{`{ type = "ExtractField$Value", field = "a.b", field.syntax.version = V2 }`, `{"a":{"b":{"c":1}}}`, "c=1"},
		{`{ type = "Flatten$Value", delimiter = _ }`, `{"a":{"b":{"c":1},"d":[2]}}`, "a_b_c=1 a_d=[2]"},
		{`{ type = "Flatten$Value", delimiter = _ }`, `{"a":{"b":1},"a_b":2}`, "RULE_ERROR a_b"},
		{`{ type = "HoistField$Value", field = n }`, `5`, "n=5"},
		{
			`{ type = "InsertField$Value", topic.field = t, offset.field = "o!", static.field = s, static.value = x }`,
			`{"a":1}`, `a=1 t="shop.orders" o=40 s="x"`,
		},
		{hide + "}", `{"a":"pin","b":4,"c":null}`, `a="" b=0 c=null`},
		{hide + `, replacement = "***" }`, `{"b":4}`, "BAD_VALUE b"},
		{hide + "}", "", "RULE_ERROR"},
		{hide + `, when { topic_matches = "shop" } }`, `{"b":4}`, "b=4"},
		{hide + `, when { has_header = trace, negate = true } }`, `{"b":4}`, "b=0"},
		{`{ type = "ReplaceField$Value", exclude = a, renames = "b:a" }`, `{"a":1,"b":2}`, "a=2"},
		{toMillis, `{"a":"2024-02-29 13:05"}`, "a=1709211900000"},
		{toMillis, `{"a":"2024-02-31 13:05"}`, "BAD_VALUE a"},
		{`{ type = Filter, when { is_tombstone = true } }`, "", "filtered"},
		{`{ type = Filter, when { is_tombstone = true } }`, `{"a":1}`, "a=1"},
	} {
		expectRecord(t, asConnect(t, c.transforms), c.value, c.want)
	}
}

func TestConnectsKeysAndTables(t *testing.T) {
	for _, c := range []struct {
		mode                           kafkaconnect.KeyMode
		table, transforms, value, want string
	}{
		{kafkaconnect.RecordKey, "", "", `{"a":1,"id":8}`, "id=7 a=1"},
		{kafkaconnect.RecordKey, "", "", "", "-D id=7"},
		{kafkaconnect.RecordKey, "", `{ type = ValueToKey, fields = b }`, `{"a":1,"b":2}`, "b=2 a=1"},
		{kafkaconnect.RecordKey, "", `{ type = "ExtractField$Key", field = id }`, `{"a":1}`, "MISSING_KEY"},
		{kafkaconnect.KafkaKey, "", "", `{}`, `__connect_topic="shop.orders" __connect_partition=2 __connect_offset=40`},
		{
			kafkaconnect.RecordHeader, "",
			`{ type = DropHeaders, headers = tenant }, { type = InsertHeader, header = h, value.literal = 3 },
			{ type = "HeaderFrom$Value", fields = a, headers = k, operation = move }`, `{"a":1,"b":2}`, "h=3 k=1 b=2",
		},
		{
			kafkaconnect.NoKey, "ods_${topic}",
			`{ type = RegexRouter, regex = "shop[.](.*)", replacement = "$1_all" }, { type = TimestampRouter }`,
			`{"a":1}`, "ods_orders_all-20240229: a=1",
		},
		{kafkaconnect.NoKey, "a.b.${topic}", "", `{"a":1}`, "a.b.shop.orders: NO_ROUTE"},
	} {
		config := asConnect(t, c.transforms)
		config.Connect.KeyMode = c.mode
		config.Connect.Table = c.table
		expectRecord(t, config, c.value, c.want)
	}
}

func TestExtractNewRecordState(t *testing.T) {
	const (
		update   = `{"op":"u","before":null,"after":{"id":7,"a":2},"source":{"table":"t","lsn":9}}`
		deletion = `{"op":"d","before":{"id":7,"a":2},"after":null,"source":{"table":"t","lsn":9}}`
		truncate = `{"op":"t","before":null,"after":null,"source":{"table":"t","lsn":9}}`
	)
	for mode, want := range map[string][3]string{
		"tombstone":              {"id=7 a=2 __pos=9", "-D id=7", "filtered"},
		"drop":                   {"id=7 a=2 __pos=9", "filtered", "filtered"},
		"rewrite":                {`id=7 a=2 __pos=9 __deleted="false"`, `id=7 a=2 __pos=9 __deleted="true"`, "filtered"},
		"rewrite-with-tombstone": {`id=7 a=2 __pos=9 __deleted="false"`, `id=7 a=2 __pos=9 __deleted="true"`, "-D id=7"},
	} {
		config := asConnect(t, fmt.Sprintf(
			`{ type = ExtractNewRecordState, add.fields = "lsn:pos", delete.tombstone.handling.mode = %s }`, mode))
		config.Connect.KeyMode = kafkaconnect.RecordKey
		expectRecord(t, config, update, want[0])
		expectRecord(t, config, deletion, want[1])
		expectRecord(t, config, "", want[2])
		expectRecord(t, config, truncate, "filtered")
	}
	expectRecord(t, asConnect(t, ""), update, "MALFORMED")
}

func TestConnectsConverters(t *testing.T) {
	const schema = `{"type":"struct","fields":[{"field":"id","type":"int32","optional":false},` +
		`{"field":"state","type":"string","optional":true,"default":"new"}]}`
	wrap := func(payload string) string { return `{"schema":` + schema + `,"payload":` + payload + "}" }
	config := asConnect(t, "")
	config.Connect.ValueConverter = kafkaconnect.JSON
	expectRecord(t, config, wrap(`{"id":1,"state":null,"more":2}`), "id=1 state=null")
	expectRecord(t, config, wrap(`{"id":null}`), "BAD_VALUE id")
	expectRecord(t, config, `{"id":1}`, "MALFORMED")
	config.Connect.ValueDefaults = true
	expectRecord(t, config, wrap(`{"id":1,"state":null}`), `id=1 state="new"`)

	config = asConnect(t, `{ type = "Flatten$Value" }`)
	_, config.Registry = seededRegistry(t)
	config.Connect.ValueConverter = kafkaconnect.Avro
	expectRecord(t, config, frame(3, "\x06"), "in.v=3")
	expectRecord(t, config, frame(3, "\x06\x00"), "MALFORMED")
	expectRecord(t, config, "\x06", "MALFORMED")
	config.Connect.ValueConverter = kafkaconnect.JSONSchema
	expectRecord(t, config, frame(6, `{"a":{"b":1}}`), "a.b=1")
	config.Connect.ValueConverter = kafkaconnect.Protobuf
	expectRecord(t, config, frame(4, "\x00\x08\x05"), "n=5")
}
