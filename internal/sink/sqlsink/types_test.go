package sqlsink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/protobuf"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sinktest"
)

// cell is a value in Connect's JSON, and what a column makes of it: a text, or the code of a rejection.
type cell struct {
	column string
	// schema is empty for plain JSON.
	schema, value string
	// read is an expression of %s, unless the column's text will do.
	read, want string
}

func debeziumType(name string) string { return `"name":"io.debezium.` + name + `"` }

func bitsType(length int) string {
	return fmt.Sprintf(`%s,"parameters":{"length":"%d"}`, debeziumType("data.Bits"), length)
}

var jsonArrayType = `"type":"array","items":{"type":"string",` + debeziumType("data.Json") + `}`

const (
	// somePoint is POINT(3.5 -7.25), and someLine LINESTRING(0 0,4 2).
	somePoint      = `"AQEAAAAAAAAAAAAMQAAAAAAAAB3A"`
	bigEndianPoint = `"AAAAAAFADAAAAAAAAMAdAAAAAAAA"`
	someLine       = `"AQIAAAACAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABBAAAAAAAAAAEA="`
	// extendedPoint has SRID 4326 inside it, as PostGIS writes one.
	extendedPoint = `"AQEAACDmEAAAAAAAAAAADEAAAAAAAAAdwA=="`
)

func connectUnit(t *testing.T, message string) sink.Unit {
	t.Helper()
	decoded := format.New(format.Config{Name: format.ConnectJSON}).Decode([]byte(message), nil)[0]
	if decoded.Rejection != nil {
		t.Fatalf("%s: %v", message, decoded.Rejection)
	}
	return sink.Unit{Rows: []chain.Output{{Row: decoded.Row}}}
}

// checkCells gives each cell a column and a row of one table, and writes them as one batch.
func checkCells(t *testing.T, d database, cells []cell) {
	t.Helper()
	create := "CREATE TABLE t (id int PRIMARY KEY"
	var units []sink.Unit
	for i, c := range cells {
		create += fmt.Sprintf(", c%d %s", i, c.column)
		schema := "null"
		if c.schema != "" {
			schema = fmt.Sprintf(`{"type":"struct","fields":[{"field":"c%d",%s}]}`, i, c.schema)
		}
		units = append(units,
			connectUnit(t, fmt.Sprintf(`{"schema":%s,"payload":{"id":%d,"c%[2]d":%s}}`, schema, i, c.value)))
	}
	d.exec(t, create+")")
	must(t, d.open(t, "table = t").try(t.Context(), units))
	asText := "CAST(%s AS CHAR)"
	if d.engine == onPostgres {
		asText = "%s::text"
	}
	for i, c := range cells {
		var got string
		if rejection := units[i].Rejection; rejection != nil {
			got = string(rejection.Code)
		} else {
			read := fmt.Sprintf(cmp.Or(c.read, asText), fmt.Sprint("c", i))
			got = strings.Join(d.lines(t, fmt.Sprintf("SELECT %s FROM t WHERE id = %d", read, i)), " ")
		}
		if got != c.want {
			t.Errorf("%s into %s: got %s (%v), want %s", c.value, c.column, got, units[i].Rejection, c.want)
		}
	}
}

var commonCells = []cell{
	{column: "int", schema: debeziumType("time.Date"), value: `-19000`, want: "-19000"},
	{column: "int", schema: debeziumType("time.Date"), value: `-2147472692`, want: "-2147472692"},
	{column: "bigint", schema: debeziumType("time.MicroTimestamp"), value: `-1700000000000001`, want: "-1700000000000001"},
	{
		column: "bigint",
		schema: debeziumType("time.NanoTimestamp"),
		value:  `1700000000000000001`,
		want:   "1700000000000000001",
	},
	{column: "bigint", schema: debeziumType("time.MicroTime"), value: `5400000000`, want: "5400000000"},
	{column: "bigint", schema: debeziumType("time.MicroTime"), value: `-90000000001`, want: "-90000000001"},
	{column: "bigint", schema: debeziumType("time.MicroDuration"), value: `31557600000000`, want: "31557600000000"},
	{
		column: "text",
		schema: debeziumType("time.ZonedTimestamp"),
		value:  `"2023-11-14T22:13:20.500000+02:00"`,
		want:   "2023-11-14T22:13:20.500000+02:00",
	},
	{column: "text", schema: bitsType(70), value: `"BQ=="`, want: strings.Repeat("0", 67) + "101"},
	{column: "bigint", schema: bitsType(2147483647), value: `"AQI="`, want: "513"},
	{column: "date", value: `"Sun, 10 Mar 2024 02:30:00 GMT"`, want: "2024-03-10"},
}

var postgresCells = []cell{
	{
		column: "hstore",
		value:  `{"a\"\\":"x=>y, z","n":1.50,"o":{"k":1},"z":null}`,
		want:   `"n"=>"1.50", "o"=>"{\"k\":1}", "z"=>NULL, "a\"\\"=>"x=>y, z"`,
	},
	{
		column: "hstore",
		schema: `"type":"string",` + debeziumType("data.Json"),
		value:  `"{\"a\":\"NULL\"}"`,
		want:   `"a"=>"NULL"`,
	},
	{column: "hstore", value: `[["a","b"]]`, want: `"a"=>"b"`},
	{column: "hstore", value: `"a=>b"`, want: `"a"=>"b"`},
	{column: "hstore", value: `{}`, want: ``},
	{column: "hstore", value: `"nonsense"`, want: "BAD_VALUE"},
	{column: "hstore", value: `[1]`, want: "BAD_VALUE"},
	{column: "hstore[]", value: `[{"a":"b"},"{\"c\":null}"]`, want: `{"\"a\"=>\"b\"","\"c\"=>NULL"}`},

	{column: "point", value: `{"x":3.5,"y":-7.25,"wkb":` + somePoint + `,"srid":null}`, want: "(3.5,-7.25)"},
	{column: "point", value: `{"x":1e300,"y":0.1}`, want: "(1e+300,0.1)"},
	{column: "point", value: `"POINT(1 2)"`, want: "(1,2)"},
	{column: "point", value: `"(1,2)"`, want: "(1,2)"},
	{column: "point", value: `{"wkb":` + someLine + `}`, want: "BAD_VALUE"},
	{column: "box[]", value: `["(1,1),(0,0)","(2,2),(0,0)"]`, want: "{(1,1),(0,0);(2,2),(0,0)}"},
	{column: "circle", schema: `"type":"bytes"`, value: `"PCgxLDIpLDM+"`, want: "<(1,2),3>"},

	{column: "varbit", schema: bitsType(2147483647), value: `"ZQ=="`, want: "1100101"},
	{column: "bit(70)", schema: bitsType(70), value: `"AQAAAAAAAAAg"`, want: "1" + strings.Repeat("0", 68) + "1"},
	{column: "bit(70)", schema: bitsType(70), value: `""`, want: strings.Repeat("0", 70)},
	{column: "bit(3)", schema: bitsType(70), value: `"ZQ=="`, want: "BAD_VALUE"},
	{column: "bytea", schema: bitsType(10), value: `"AQ=="`, want: `\x0001`},
	{column: "bytea", value: `"\\x00ff10"`, want: `\x00ff10`},
	{column: "bytea", value: `"\\x0"`, want: "BAD_VALUE"},

	{column: "jsonb[]", schema: jsonArrayType, value: `["{\"k\":1}","null",null]`, want: `{"{\"k\": 1}","null",NULL}`},
	{column: "jsonb[]", value: `["1",[1]]`, want: `{"\"1\"",[1]}`},
	{column: "jsonb", schema: jsonArrayType, value: `["{\"k\":1}"]`, want: `[{"k": 1}]`},
	{column: "text[]", schema: debeziumType("data.EnumSet"), value: `"a,b"`, want: `{a,b}`},
	{column: "text[]", schema: debeziumType("data.EnumSet"), value: `""`, want: `{}`},
	{
		column: "int[]",
		schema: `"type":"array","items":{` + debeziumType("time.Date") + `}`,
		value:  `[19000,null]`,
		want:   `{19000,NULL}`,
	},
	{column: "float8[]", value: `["NaN","-Infinity",0.1]`, want: `{NaN,-Infinity,0.1}`},

	{column: "size", value: `{"W":4,"unit":"c\"m,)"}`, want: `(4,"c""m,)")`},
	{column: "size", value: `{"unit":""}`, want: `(,"")`},
	{column: "size", value: `[4,"cm"]`, want: `(4,cm)`},
	{column: "size", value: `"(4,cm)"`, want: `(4,cm)`},
	{column: "size", schema: `"type":"bytes"`, value: `"KDQsY20p"`, want: `(4,cm)`},
	{column: "size", value: `{"w":4,"h":5}`, want: "BAD_VALUE"},
	{column: "size", value: `{"w":4.5}`, want: "BAD_VALUE"},
	{
		column: "parcel", value: `{"sizes":[{"w":1,"unit":"a \\ b"}],"note":{"k":"v"},"due":"10 March 2024"}`,
		read: "concat_ws('|', (%s).sizes[1].unit, (%[1]s).note ->> 'k', (%[1]s).due)", want: `a \ b|v|2024-03-10`,
	},

	{column: "timestamptz", schema: debeziumType("time.ZonedTimestamp"), value: `"-infinity"`, want: "-infinity"},
	{column: "timestamp", schema: debeziumType("time.MicroTimestamp"), value: `9223372036825200000`, want: "infinity"},
	{column: "timestamp", schema: debeziumType("time.Timestamp"), value: `-9223372036832400`, want: "-infinity"},
	{column: "date", schema: debeziumType("time.Date"), value: `-2147472692`, want: "infinity"},
	{column: "date", schema: debeziumType("time.Date"), value: `-2440588`, want: "4714-11-24 BC"},
	{column: "date", schema: debeziumType("time.IsoDate"), value: `"+10000-01-01Z"`, want: "10000-01-01"},
	{
		column: "timestamp",
		schema: debeziumType("time.MicroTimestamp"),
		value:  `-62135596800000001`,
		want:   "0001-12-31 23:59:59.999999 BC",
	},
	{
		column: "timestamptz", schema: debeziumType("time.ZonedTimestamp"), value: `"-0043-03-15T12:00:00.000000Z"`,
		read: "(%s AT TIME ZONE 'UTC')::text", want: "0044-03-15 12:00:00 BC",
	},
	{column: "interval", schema: debeziumType("time.MicroDuration"), value: `-90061000001`, want: "-25:01:01.000001"},
	{
		column: "interval",
		schema: debeziumType("time.Interval"),
		value:  `"P1Y2M-3DT4H5M6.78S"`,
		want:   "1 year 2 mons -3 days +04:05:06.78",
	},
	{column: "timetz", schema: debeziumType("time.ZonedTime"), value: `"10:00:00.5Z"`, want: "10:00:00.5+00"},
	{column: "real", value: `3.4028235E38`, want: "3.4028235e+38"},
}

const asWKT = "CONCAT(ST_SRID(%s), ' ', ST_AsText(%[1]s))"

var mysqlCells = []cell{
	{
		column: "point",
		value:  `{"x":3.5,"y":-7.25,"wkb":` + somePoint + `,"srid":null}`,
		read:   asWKT,
		want:   "0 POINT(3.5 -7.25)",
	},
	{column: "point", value: `{"wkb":` + bigEndianPoint + `,"srid":3857}`, read: asWKT, want: "3857 POINT(3.5 -7.25)"},
	{
		column: "point",
		value:  `{"wkb":` + extendedPoint + `}`,
		read:   "HEX(%s)",
		want:   "E610000001010000000000000000000C400000000000001DC0",
	},
	{column: "geometry", value: `{"wkb":` + someLine + `}`, read: asWKT, want: "0 LINESTRING(0 0,4 2)"},
	{column: "polygon", value: `"POLYGON((0 0,1 0,1 1,0 0))"`, read: asWKT, want: "0 POLYGON((0 0,1 0,1 1,0 0))"},
	{
		column: "geometrycollection",
		value:  `"GEOMETRYCOLLECTION(POINT(1 2))"`,
		read:   asWKT,
		want:   "0 GEOMETRYCOLLECTION(POINT(1 2))",
	},
	{
		column: "point",
		schema: `"type":"bytes"`,
		value:  `"AAAAAAEBAAAAAAAAAAAADEAAAAAAAAAdwA=="`,
		read:   asWKT,
		want:   "0 POINT(3.5 -7.25)",
	},
	{column: "point", value: `{"wkb":` + someLine + `}`, want: "BAD_VALUE"},
	{column: "geometry", value: `"POINT Z (1 2 3)"`, want: "BAD_VALUE"},
	{column: "geometry", value: `"POINT EMPTY"`, want: "BAD_VALUE"},
	{column: "geometry", value: `{"wkb":"AQIAAAD/////"}`, want: "BAD_VALUE"},

	{column: "bit(64)", schema: bitsType(2147483647), value: `"//////////8="`, read: "HEX(%s)", want: "FFFFFFFFFFFFFFFF"},
	{column: "varbinary(9)", value: `"\\x00ff10"`, read: "HEX(%s)", want: "00FF10"},
	{column: "json", schema: jsonArrayType, value: `["{\"k\":1}"]`, read: "JSON_EXTRACT(%s, '$[0].k')", want: "1"},
	{
		column: "json",
		schema: `"type":"array","items":{` + debeziumType("time.Date") + `}`,
		value:  `[0]`,
		want:   `["1970-01-01"]`,
	},
	{column: "datetime", schema: debeziumType("time.MicroTimestamp"), value: `9223372036825200000`, want: "OUT_OF_RANGE"},
	{column: "date", schema: debeziumType("time.Date"), value: `-2440588`, want: "OUT_OF_RANGE"},
	{column: "time(1)", schema: debeziumType("time.ZonedTime"), value: `"10:00:00.5Z"`, want: "10:00:00.5"},
	{column: "time", schema: debeziumType("time.Interval"), value: `"P0Y0M0DT-838H-59M-59S"`, want: "-838:59:59"},
	{column: "time(1)", schema: debeziumType("time.Interval"), value: `"P0Y0M1DT0H0M-1.5S"`, want: "23:59:58.5"},
	{column: "time", schema: debeziumType("time.Interval"), value: `"P0Y-1M0DT0H0M0S"`, want: "BAD_VALUE"},
	{column: "enum('a,b','c')", value: `"a\\,b"`, want: "a,b"},
	{column: "json", schema: `"type":"map"`, value: `{"a":["x\",:\\",1],"b":{}}`, want: `{"a": ["x\",:\\", 1], "b": {}}`},
	{column: "json", schema: debeziumType("data.EnumSet"), value: `"a,b"`, read: "JSON_LENGTH(%s)", want: "2"},
	{column: "year", schema: `"type":"int32",` + debeziumType("time.Year"), value: `2155`, want: "2155"},
	{column: "double", schema: `"type":"double"`, value: `"NaN"`, want: "BAD_VALUE"},
	{column: "float", value: `-3.4028235E38`, read: "%s < -3.4028234e38", want: "1"},
}

const asDegrees = "CONCAT(ST_Longitude(%s), ' ', ST_Latitude(%[1]s))"

// geographicCells are for MySQL alone.
var geographicCells = []cell{
	{column: "point SRID 4326", value: `{"wkb":` + extendedPoint + `,"srid":4326}`, read: asDegrees, want: "3.5 -7.25"},
	{column: "point SRID 4326", value: `{"type":"Point","coordinates":[120,30]}`, read: asDegrees, want: "120 30"},
	{column: "point SRID 4326", value: `"SRID=4326;POINT(120 30)"`, read: asDegrees, want: "120 30"},
	{column: "point SRID 4326", value: `"POINT(20 30)"`, want: "BAD_VALUE"},
	{column: "point SRID 3857", value: `"POINT(20 30)"`, read: asWKT, want: "3857 POINT(20 30)"},
	{column: "point SRID 3857", value: `{"wkb":` + extendedPoint + `}`, want: "BAD_VALUE"},
}

func TestColumnsTakeWhatProducersSend(t *testing.T) {
	onServers(t, func(t *testing.T, d database) {
		switch d.engine {
		case onPostgres:
			d.exec(t, "CREATE EXTENSION hstore", "CREATE TYPE size AS (w int, unit text)",
				"CREATE TYPE parcel AS (sizes size[], note jsonb, due date)")
			checkCells(t, d, slices.Concat(commonCells, postgresCells))
		case onMariaDB:
			checkCells(t, d, slices.Concat(commonCells, mysqlCells))
		default:
			checkCells(t, d, slices.Concat(commonCells, mysqlCells, geographicCells))
		}
	})
}

func TestACompositeTypeMayChangeUnderAJob(t *testing.T) {
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TYPE pair AS (a int, b int)", "CREATE TABLE t (id int, p pair)")
		s := d.open(t, "table = t")
		equal(t, "verdicts", sinktest.Verdicts(s.write(t, `{"id":1,"p":{"a":1,"b":2}}`)), "")
		d.exec(t, "ALTER TYPE pair DROP ATTRIBUTE a, ADD ATTRIBUTE a int")
		equal(t, "verdicts", sinktest.Verdicts(s.write(t, `{"id":2,"p":{"a":1,"b":2}}`)), "")
		d.holds(t, "SELECT (p).a, (p).b FROM t WHERE id = 2", "1,2")
	})
}

func TestAlteredNamesFindTheirColumns(t *testing.T) {
	onPostgresAlone(t, func(t *testing.T, d database) {
		long := strings.Repeat("x", 62) + "é_tail"
		d.exec(t, `CREATE TABLE t (id int PRIMARY KEY, `+long+` int, "unit price" int, "1st" int, "a b" int, "a-b" int)`)
		s := d.open(t, "table = t")
		units := s.write(t, `{"id":1,"`+long+`":1,"unit_price":2,"_1st":3,"a_u002db":4}`, `{"id":2,"a_b":1}`,
			`{"id":3,"unit price":1,"unit_price":2}`)
		equal(t, "verdicts", sinktest.Verdicts(units), "1:UNKNOWN_FIELD(a_b) 2:UNKNOWN_FIELD(unit_price)")
		d.holds(t, "SELECT * FROM t", "1,1,2,3,<null>,4")
	})
}

func TestAFieldFindsTheColumnThatItsSchemaNames(t *testing.T) {
	const parameters = `{"__debezium.source.column.name":"a-b"}`
	schema, err := avro.Parse(
		`{"type":"record","name":"r","fields":[{"name":"a_b","type":["null",{"type":"int","connect.parameters":` +
			parameters + `}]}]}`,
	)
	must(t, err)
	fromAvro := format.New(format.Config{Name: format.Avro, Avro: schema}).Decode([]byte{2, 4}, nil)[0].Row
	d := newSQLite(t)
	d.exec(t, `CREATE TABLE t ("a b" int, "a-b" int)`)
	must(t, d.open(t, "table = t").try(t.Context(), []sink.Unit{
		connectUnit(
			t,
			`{"schema":{"type":"struct","fields":[{"field":"a_b","type":"int32","parameters":`+parameters+
				`}]},"payload":{"a_b":1}}`,
		),
		{Rows: []chain.Output{{Row: fromAvro}}},
	}))
	d.holds(t, "SELECT * FROM t ORDER BY 2", "<null>,1 <null>,2")
}

func TestProtobufValuesSuitTheirColumns(t *testing.T) {
	file, err := protobuf.Parse(`syntax = "proto3"; import "google/protobuf/struct.proto"; enum S { NEW = 0; PAID = 4; }
		message M { S number = 1; S name = 2; repeated S list = 3; google.protobuf.Value j = 4; }`, nil)
	must(t, err)
	message, _ := file.Message("M")
	decoded := format.New(format.Config{Name: format.Protobuf, Protobuf: message}).
		Decode([]byte("\x08\x04\x10\x04\x1a\x02\x04\x07\x22\x03\x1a\x011"), nil)
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (number smallint, name text, list int[], j jsonb)")
		must(t, d.open(t, "table = t").try(t.Context(), []sink.Unit{{Rows: []chain.Output{{Row: decoded[0].Row}}}}))
		d.holds(t, "SELECT * FROM t", `4,PAID,{4,7},"1"`)
	})
	onMySQLFamily(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (number smallint, name enum('NEW','PAID'), list json, j json)")
		unnamed := format.New(format.Config{Name: format.Protobuf, Protobuf: message}).Decode([]byte("\x10\x02"), nil)
		units := []sink.Unit{{Rows: []chain.Output{{Row: decoded[0].Row}}}, {Rows: []chain.Output{{Row: unnamed[0].Row}}}}
		must(t, d.open(t, "table = t").try(t.Context(), units))
		equal(t, "verdicts", sinktest.Verdicts(units), "1:BAD_VALUE(name)")
		d.holds(t, "SELECT number, name, j FROM t", `4,PAID,"1"`)
	})
}
