package format

import (
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/row"
)

var debeziumExamples = []example{
	{
		`{"op":"r","before":null,"after":{"id":1},"source":{"db":"shop","schema":"public","table":"t"}}`,
		"shop.public.t: id=1",
	},
	{`{"schema":null,"payload":{"op":"c","after":{"id":2},"source":{"db":"shop","table":"t"}}}`, "shop.t: id=2"},
	{`{"op":"u","before":null,"after":{"id":2,"s":"c"}}`, `+U id=2 s="c"`},
	{`{"op":"u","before":{"id":1},"after":{"id":2,"s":"__debezium_unavailable_value"}}`, `-U id=1 +U id=2 s=absent`},
	{`{"op":"d","before":{"id":1},"after":null}`, "-D id=1"},
	{`[{"op":"c","after":{"id":1}},{"op":"x"}]`, "id=1 | MALFORMED"},
	{`{"op":"c","after":null,"source":{"table":"t"}}`, "t: MALFORMED"},
	{`{"op":"d","before":null}`, "MALFORMED"},
	{`{"op":"c","after":"text"}`, "MALFORMED"},
	{`{"op":"c","after":{"a":1,"a":2}}`, "MALFORMED a"},
	{`{"id":1,"status":"END2","ts_ms":5}`, "MALFORMED"},
	{`{}`, "MALFORMED"},
	{`{"schema":5,"payload":{"op":"c","after":{}}}`, "MALFORMED"},
	{`{"schema":null,"payload":null}`, "filtered"},
	{`{"schema":{"type":"struct"},"payload":{"ts_ms":1}}`, "filtered"},
	{`{"status":"BEGIN","id":"5","event_count":null}`, "filtered"},
	{`{"source":{"db":"shop"},"databaseName":"shop","ddl":"DROP TABLE t"}`, "filtered"},
	{`{"op":"m","message":{"prefix":"p"}}`, "filtered"},
}

func TestDebezium(t *testing.T) {
	expect(t, Config{Name: DebeziumJSON}, debeziumExamples...)
	only := Config{Name: DebeziumJSON, Debezium: DebeziumConfig{Only: TablePath{Database: "shop", Table: "t"}}}
	expect(t, only, debeziumExamples[0],
		example{`{"op":"c","after":{"id":1},"source":{"db":"shop","table":"other"}}`, "filtered"})
	expectKeys(t, only, example{`{"id":1}`, "filtered"})
}

func wrapped(fieldSchema, value string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"v",` + fieldSchema +
		`}]}]},` +
		`"payload":{"op":"c","after":{"v":` + value + `}}}`
}

func named(name string) string { return `"type":"int64","name":"io.debezium.` + name + `"` }

const connectDecimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`

var wrappedExamples = []example{
	{wrapped(named("time.Date"), "-1"), "v=1969-12-31"},
	{wrapped(named("time.Date"), "null"), "v=null"},
	{wrapped(named("time.Date"), `"x"`), "BAD_VALUE v"},
	{wrapped(named("time.Timestamp"), "-1"), "v=1969-12-31 23:59:59.999"},
	{wrapped(named("time.MicroTimestamp"), "1710037800048491"), "v=2024-03-10 02:30:00.048491"},
	{wrapped(named("time.MicroTimestamp"), "9223372036825200000"), `v="infinity"`},
	{wrapped(named("time.Timestamp"), "9223372036854775807"), "OUT_OF_RANGE v"},
	{wrapped(named("time.NanoTimestamp"), "1"), "v=1970-01-01 00:00:00.000000001"},
	{wrapped(named("time.MicroTime"), "1000001"), "v=00:00:01.000001"},
	{wrapped(named("time.MicroTime"), "-90000000000"), `v="-25:00:00"`},
	{wrapped(named("time.ZonedTimestamp"), `"2024-03-10T04:30:00+02:00"`), "v=2024-03-10T02:30:00Z"},
	{wrapped(named("time.IsoDate"), `"2024-03-10Z"`), "v=2024-03-10"},
	{wrapped(named("time.IsoTimestamp"), `"2024-03-10T02:30:00Z"`), "v=2024-03-10 02:30:00"},
	{wrapped(named("data.VariableScaleDecimal"), `{"scale":3,"value":"MDk="}`), "v=12.345"},
	{wrapped(named("data.VariableScaleDecimal"), `{"scale":2000000000,"value":"MDk="}`), "TOO_LARGE v"},
	{wrapped(named("time.MicroDuration"), `-90061000001`), `v="-25:01:01.000001"`},
	{wrapped(named("data.Bits")+`,"parameters":{"length":"10"}`, `"AQI="`), "v=513"},
	{wrapped(`"type":"string","name":"io.debezium.data.Json"`, `"{\"a\": 1}"`), `v="{\"a\": 1}"`},
	{wrapped(connectDecimal, `"z8c="`), "v=-123.45"},
	{wrapped(connectDecimal, `1.50`), "v=1.50"},
	{wrapped(connectDecimal, `"*"`), "BAD_VALUE v"},
	{wrapped(`"type":"bytes"`, `"AP8="`), "v=AP8="},
	{wrapped(`"type":"bytes"`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`), "v=absent"},
	{wrapped(`"type":"array","items":{`+named("time.Date")+`}`, `[0, null]`), `v=["1970-01-01",null]`},
	{wrapped(`"type":"array","items":{"type":"string"}`, `[ "__debezium_unavailable_value" ]`), "v=absent"},
	{
		wrapped(`"type":"array","items":{"type":"int32"}`,
			`[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`),
		"v=absent",
	},
}

func TestDebeziumsLogicalTypes(t *testing.T) {
	expect(t, Config{Name: DebeziumJSON}, wrappedExamples...)
}

func TestDebeziumUnderADeclaredSchema(t *testing.T) {
	east := row.Coercer{Zone: time.FixedZone("east", 8*3600)}
	bare := func(value string) string { return `{"op":"c","after":{"v":` + value + `}}` }
	for _, c := range []struct {
		declared string
		config   DebeziumConfig
		example
	}{
		{"date", DebeziumConfig{}, example{bare("19792"), "v=2024-03-10"}},
		{"date", DebeziumConfig{}, example{bare(`"2024-03-10"`), "v=2024-03-10"}},
		{"timestamp", DebeziumConfig{}, example{bare("1710037800048491"), "v=2024-03-10 02:30:00.048491"}},
		{"timestamp", DebeziumConfig{}, example{bare(`"2024-03-10T02:30:00Z"`), "BAD_VALUE v"}},
		{"timestamp", DebeziumConfig{}, example{wrapped(named("time.Timestamp"), "1"), "v=1970-01-01 00:00:00.001"}},
		{"time", DebeziumConfig{}, example{bare("45296000"), "BAD_VALUE v"}},
		{"time", DebeziumConfig{}, example{bare("3600000000"), "v=01:00:00"}},
		{"time", DebeziumConfig{}, example{bare("36000000"), "BAD_VALUE v"}},
		{"time", DebeziumConfig{DebeziumValues: DebeziumValues{TimeUnit: ByColumn[TimeUnit]{Single: Micros}}},
			example{bare("36000000"), "v=00:00:36"}},
		{"decimal(9,2)", DebeziumConfig{}, example{bare(`"z8c="`), "v=-123.45"}},
		{"decimal(9,2)", DebeziumConfig{}, example{bare(`"1.25"`), "v=1.25"}},
		{"decimal(9,2)", DebeziumConfig{}, example{bare(`"1234"`), "BAD_VALUE v"}},
		{"decimal(9,2)", DebeziumConfig{DebeziumValues: DebeziumValues{Decimals: ByColumn[DecimalText]{Single: StringDecimals}}}, example{bare(`"1234"`), "v=1234"}},
		{"decimal(9,2)", DebeziumConfig{DebeziumValues: DebeziumValues{Decimals: ByColumn[DecimalText]{Single: PreciseDecimals}}}, example{bare(`"1234"`), "v=-26588.24"}},
		{"decimal(9,4)", DebeziumConfig{}, example{wrapped(connectDecimal, `"z8c="`), "v=-123.45"}},
		{"bytes", DebeziumConfig{}, example{bare(`"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`), "v=absent"}},
	} {
		expect(t, Config{Name: DebeziumJSON, Schema: declare("v " + c.declared), Coercer: east, Debezium: c.config},
			c.example)
	}
	expect(t, Config{Name: DebeziumJSON, Schema: declare("id int", "n int")},
		example{`{"op":"u","before":{"id":1,"n":"bad"},"after":{"id":2}}`, "-U id=1 n=absent +U id=2 n=absent"},
		example{`{"op":"c","after":{"id":2}}`, "id=2 n=null"},
		example{`{"op":"u","before":{"id":1},"after":{"id":1,"n":"bad"}}`, "BAD_VALUE n"},
		example{`{"op":"d","before":{"id":1,"n":"bad"}}`, "-D id=1 n=absent"},
		example{`{"op":"d","before":{"id":"bad"}}`, "BAD_VALUE id"})
}

var canalExamples = []example{
	{
		`{"type":"INSERT","database":"d","table":"t","data":[{"id":"1"},7,{"id":"2"}],"old":[null]}`,
		`d.t: id="1" | d.t: MALFORMED | d.t: id="2"`,
	},
	{`{"type":"UPDATE","data":[{"id":"9","s":"a"},{"id":"2"},{"id":"3"}],"old":[{"id":"1"},{"s":"x"}]}`,
		`-U id="1" s="a" +U id="9" s="a" | -U id="2" s="x" +U id="2" s=null | +U id="3"`},
	{`{"type":"DELETE","data":[{"id":"1"}]}`, `-D id="1"`},
	{
		`{"type":"INSERT","mysqlType":{"b":"varbinary(9)","t":"blob"},"sqlType":{"t":2005},"data":[{"b":"\u0000ÿ","t":"ÿ"}]}`,
		`b=AP8= t="ÿ"`,
	},
	{`{"type":"ALTER","isDdl":true,"data":null}`, "filtered"},
	{`{"type":"QUERY","isDdl":false,"data":null}`, "filtered"},
	{`{"type":"INSERT","data":[]}`, "filtered"},
	{`{"type":"INSERT","data":null}`, "MALFORMED"},
	{`{"type":"UPSERT","data":[{}]}`, "MALFORMED"},
	{`{"id":1}`, "MALFORMED"},
}

var maxwellExamples = []example{
	{`{"database":"d","table":"t","type":"bootstrap-insert","data":{"id":1}}`, "d.t: id=1"},
	{`{"type":"update","data":{"id":2,"s":"a"},"old":{"id":1}}`, `-U id=1 s="a" +U id=2 s="a"`},
	{`{"type":"delete","data":{"id":2}}`, "-D id=2"},
	{`{"type":"bootstrap-start","data":{}}`, "filtered"},
	{`{"type":"table-alter","old":{},"def":{}}`, "filtered"},
	{`{"type":"insert"}`, "MALFORMED"},
}

var oggExamples = []example{
	{`{"table":"S.T","op_type":"I","after":{"ID":1}}`, "S.T: ID=1"},
	{`{"op_type":"U","before":{"ID":1},"after":{"N":5}}`, "-U ID=1 +U ID=1 N=5"},
	{`{"op_type":"U","after":{"ID":1}}`, "+U ID=1"},
	{`{"op_type":"D","before":{"ID":1}}`, "-D ID=1"},
	{`{"op_type":"D","after":{"ID":1}}`, "MALFORMED"},
}

func TestCanalMaxwellAndOgg(t *testing.T) {
	expect(t, Config{Name: CanalJSON}, canalExamples...)
	expect(t, Config{Name: CanalJSON},
		example{`{"type":"INSERT","data":[{}` + strings.Repeat(",{}", maxRowsPerMessage) + "]}", "TOO_LARGE"})
	expect(t, Config{Name: MaxwellJSON}, maxwellExamples...)
	expect(t, Config{Name: OggJSON}, oggExamples...)
	expect(t, Config{Name: OggJSON, Schema: declare("ID int", "N int", "AT timestamp")},
		example{`{"op_type":"U","after":{"ID":1,"AT":"2024-03-10:02:30:00.5"}}`, "+U ID=1 N=absent AT=2024-03-10 02:30:00.5"})
}

func TestOggsTimesHaveADateFormat(t *testing.T) {
	coercer := row.Coercer{DateFormat: sure(row.ParseDateFormat("yyyy-MM-dd:HH:mm:ss[.S]"))}
	got, _ := coercer.To(row.StringValue("2024-03-10:02:30:00.123456000"), row.Type{Kind: row.Timestamp})
	if got.Text() != "2024-03-10 02:30:00.123456" {
		t.Error(got)
	}
}

const connectRow = `{"type":"struct","fields":[{"field":"at","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"}]}`

var connectExamples = []example{
	{`{"schema":` + connectRow + `,"payload":{"at":1,"extra":2}}`, "at=1970-01-01T00:00:00.001Z extra=2"},
	{
		`{"schema":{"type":"array","items":` + connectRow + `},"payload":[{"at":0},5]}`,
		"at=1970-01-01T00:00:00Z | MALFORMED",
	},
	{`{"schema":null,"payload":null}`, "filtered"},
	{`{"id":1}`, "MALFORMED"},
}

func TestConnect(t *testing.T) {
	expect(t, Config{Name: ConnectJSON}, connectExamples...)
	expect(t, Config{Name: ConnectJSON, BareValues: true}, example{`{"payload":1}`, "payload=1"})
}

func TestEventsOfOneShapeShareASchema(t *testing.T) {
	decoder := New(Config{Name: DebeziumJSON})
	message := wrapped(connectDecimal, `"z8c="`)
	rows := decoder.Decode([]byte(message), decoder.Decode([]byte(message), nil))
	if shape := rows[0].Row.Schema; shape != rows[1].Row.Schema || !shape.Open() ||
		shape.Field(0).Type.Kind != row.Decimal {
		t.Errorf("%+v and %+v", shape, rows[1].Row.Schema)
	}
}

func TestTombstoneKeys(t *testing.T) {
	expectKeys(t, auto,
		example{`{"id":1}`, "-D id=1"},
		example{`{"payload":1}`, "-D payload=1"},
		example{`{"schema":` + connectRow + `,"payload":{"at":0}}`, "-D at=1970-01-01T00:00:00Z"},
		example{`{"schema":{"type":"int32"},"payload":7}`, "-D =7"},
		example{`{"schema":null,"payload":null}`, "MISSING_KEY"},
		example{`"a"`, `-D ="a"`},
		example{`7`, `-D ="7"`},
		example{"\xff", "-D =/w=="},
		example{`{"id":`, "MALFORMED"},
		example{``, "MISSING_KEY"})
	expectKeys(t, Config{Name: DebeziumJSON, Schema: declare("day date", "s string")},
		example{`{"day":19792}`, "-D day=2024-03-10 s=absent"},
		example{`{"payload":{"day":"x"}}`, "BAD_VALUE day"})
}
