package format

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

var shanghai = row.Coercer{Zone: time.FixedZone("east", 8*3600)}

func columnOf(kind row.Kind) logical.Destination {
	return logical.Destination{Kind: kind, IsColumn: true}
}

func columnWith(kind row.Kind, places int) logical.Destination {
	return logical.Destination{Kind: kind, IsColumn: true, Places: places, HasPlaces: true, StatesPlaces: places > 0}
}

var (
	datetime0 = columnWith(row.Timestamp, 0)
	datetime3 = columnWith(row.Timestamp, 3)
	datetime6 = columnWith(row.Timestamp, 6)
	// bareTimestamp is PostgreSQL's type with no precision given.
	bareTimestamp = logical.Destination{Kind: row.Timestamp, IsColumn: true, Places: 6, HasPlaces: true}
)

// readField decodes a message, and shows its field v as it is read for a column. A value with two readings is "?".
func readField(config Config, message string, to logical.Destination) string {
	config.Coercer = shanghai
	decoded := New(config).Decode([]byte(message), nil)[0]
	rejection := decoded.Rejection
	var v row.Value
	if rejection == nil {
		position := sure(decoded.Row.Schema.Find("v"))
		v = decoded.Row.Values[position]
		if reader := decoded.Row.Schema.Field(position).Type.Reader; reader != nil {
			v, rejection = reader.(logical.ColumnReader).ReadFor(v, to)
		}
	}
	switch {
	case rejection != nil && errors.Is(rejection, ErrUnsettled):
		return "?"
	case rejection != nil:
		return string(rejection.Code)
	case v.Kind() == row.Bytes:
		return "0x" + hex.EncodeToString([]byte(v.Text()))
	default:
		return v.Text()
	}
}

func readBare(values DebeziumValues, connector, value string, to logical.Destination) string {
	message := fmt.Sprintf(`{"op":"c","after":{"v":%s},"source":{"connector":%q,"db":"shop","table":"t"}}`, value,
		connector)
	return readField(Config{Name: DebeziumJSON, Debezium: DebeziumConfig{DebeziumValues: values}}, message, to)
}

type bareExample struct {
	connector, value string
	to               logical.Destination
	want             string
}

func expectBare(t *testing.T, values DebeziumValues, examples ...bareExample) {
	t.Helper()
	for _, e := range examples {
		if got := readBare(values, e.connector, e.value, e.to); got != e.want {
			t.Errorf("%s from %q for %+v: got %s, want %s", e.value, e.connector, e.to, got, e.want)
		}
	}
}

func unitOfV(unit TimeUnit) DebeziumValues {
	return DebeziumValues{TimeUnit: ByColumn[TimeUnit]{Named: map[string]TimeUnit{"v": unit}}}
}

func TestBareDatesAndTimestamps(t *testing.T) {
	date := columnOf(row.Date)
	expectBare(
		t,
		DebeziumValues{},
		bareExample{"", "19792", date, "2024-03-10"},
		bareExample{"", "-3650", date, "1960-01-04"},
		bareExample{"", "20240310", date, "2024-03-10"},
		bareExample{"", `"2024-03-10Z"`, date, "2024-03-10"},
		bareExample{"postgresql", "-2147472692", date, "infinity"},
		bareExample{"postgresql", "2932897", date, "10000-01-01"},
		bareExample{"", "1710037800000", datetime6, "2024-03-10 02:30:00"},
		bareExample{"", "1710037800048491", datetime6, "2024-03-10 02:30:00.048491"},
		bareExample{"sqlserver", "1710037800048491100", datetime6, "2024-03-10 02:30:00.0484911"},
		bareExample{"mysql", "1700000000000", bareTimestamp, "2023-11-14 22:13:20"},
		bareExample{"mysql", "1710037800000", datetime6, "2024-03-10 02:30:00"},
		bareExample{"postgresql", "-315360000000000", bareTimestamp, "1960-01-04 00:00:00"},
		bareExample{"mysql", "0", datetime6, "1970-01-01 00:00:00"},
		bareExample{"mysql", "1209600000", datetime0, "1970-01-15 00:00:00"},
		bareExample{"mysql", "253402300799000", datetime6, "9999-12-31 23:59:59"},
		bareExample{"postgresql", "253402300799999999", datetime6, "9999-12-31 23:59:59.999999"},
		bareExample{"postgresql", "-9223372036832400", datetime3, "-infinity"},
		bareExample{"postgresql", "9223372036825200000", datetime6, "infinity"},
		// Each of these is also a time in another unit.
		bareExample{"mysql", "1209600000", bareTimestamp, "?"},
		bareExample{"", "1209600000000", bareTimestamp, "?"},
		bareExample{"postgresql", "1209600000001", bareTimestamp, "?"},
		bareExample{"postgresql", "189302400000000", bareTimestamp, "?"},
		bareExample{"mysql", "189302400000000", datetime0, "?"},
		bareExample{"postgresql", "-63517780800000000", datetime6, "?"},
		bareExample{"mysql", "19792", datetime3, "?"},
		bareExample{"mysql", "20000", datetime0, "?"},
		bareExample{"mysql", "1252800000000", bareTimestamp, "?"},
		bareExample{"postgresql", "1220645123000", bareTimestamp, "?"},
		bareExample{"postgresql", "1209600000000", datetime0, "?"},
		bareExample{"postgresql", "1220645000000", datetime0, "?"},
		bareExample{"", `"2024-03-10T02:30:00Z"`, datetime6, "?"},
		bareExample{"", `"2024-03-10T02:30:00Z"`, columnWith(row.Instant, 6), "2024-03-10T02:30:00Z"},
		bareExample{"", "1710037800048491", datetime3, "BAD_VALUE"},
		bareExample{
			"postgresql",
			"[14,null,[-1]]",
			logical.Destination{Kind: row.Array, Element: &date},
			`["1970-01-15",null,["1969-12-31"]]`,
		},
	)
	expectBare(t, unitOfV(Micros),
		bareExample{"mysql", "1209600000000", datetime0, "1970-01-15 00:00:00"},
		bareExample{"postgresql", "-63517780800000000", datetime6, "0044-03-15 12:00:00 BC"})
	expectBare(t, unitOfV(Days), bareExample{"mysql", "19792", datetime3, "2024-03-10"})
	expectBare(t, unitOfV(ISOString), bareExample{"", `"2024-03-10T02:30:00Z"`, datetime6, "2024-03-10T02:30:00"})
	expectBare(t, unitOfV(Zoned), bareExample{"", `"2024-03-10T02:30:00Z"`, datetime6, "2024-03-10T02:30:00Z"})
	expectBare(t, DebeziumValues{TimeUnit: ByColumn[TimeUnit]{Single: Micros}},
		bareExample{"mysql", "1710037800000", bareTimestamp, "2024-03-10 02:30:00"},
		bareExample{"mysql", "1209600000", bareTimestamp, "?"},
		bareExample{"postgresql", "189302400000000", bareTimestamp, "1976-01-01 00:00:00"})
}

func TestDaysThatTheJobNamesAreDatesInTextAndJSON(t *testing.T) {
	document := logical.Destination{Form: logical.Document, IsColumn: true}
	expectBare(t, unitOfV(Days),
		bareExample{"", "14", columnOf(row.String), "1970-01-15"},
		bareExample{"", "[14,null]", document, `["1970-01-15",null]`})
	expectBare(t, DebeziumValues{}, bareExample{"", "[14]", document, "[14]"})
}

func TestBareTimesAndIntervals(t *testing.T) {
	time0 := columnWith(row.Time, 0)
	time6 := columnWith(row.Time, 6)
	expectBare(t, DebeziumValues{},
		bareExample{"", "1200000000", time6, "00:20:00"},
		bareExample{"", "1500000", time6, "?"},
		bareExample{"mysql", "36000000", time0, "00:00:36"},
		bareExample{"mysql", "1", time6, "00:00:00.000001"},
		bareExample{"mysql", "52200000", time6, "?"},
		bareExample{"mysql", "-3020399000000", time0, "-838:59:59"},
		bareExample{"mysql", "-3601500000", time0, "BAD_VALUE"},
		bareExample{"postgresql", "1200000", time0, "00:20:00"},
		bareExample{"postgresql", "36000000", time0, "?"},
		bareExample{"postgresql", "86400000000", time6, "24:00:00"},
		bareExample{"postgresql", "1200000000000", time6, "00:20:00"},
		bareExample{"", "1200000000000", time6, "?"},
		bareExample{"sqlserver", "30000000000", time6, "?"},
		bareExample{"postgresql", "90061000001", logical.Destination{Form: logical.Interval}, "25:01:01.000001"})
	expectBare(t, unitOfV(Millis), bareExample{"mysql", "52200000", time6, "14:30:00"})
}

func TestBareDecimals(t *testing.T) {
	cents := columnWith(row.Decimal, 2)
	expectBare(t, DebeziumValues{},
		bareExample{"", `"1234"`, cents, "?"},
		bareExample{"", `"1234"`, columnOf(row.Int), "?"},
		bareExample{"", `"BOI="`, cents, "?"},
		bareExample{"", `"12.50"`, cents, "12.50"},
		bareExample{"", `"12.5000"`, cents, "12.5000"},
		bareExample{"", `"12.501"`, cents, "BAD_VALUE"},
		bareExample{"", `"Infinity"`, columnOf(row.Float), "Infinity"},
		bareExample{"", `{"scale":3,"value":"MDk="}`, columnOf(row.Decimal), "12.345"},
		bareExample{"", `{"scale":3,"value":"MDk="}`, cents, "BAD_VALUE"},
		bareExample{"", `"1234"`, columnOf(row.String), "1234"})
	expectBare(
		t,
		DebeziumValues{Decimals: ByColumn[DecimalText]{Single: PreciseDecimals}},
		bareExample{"", `"+123"`, cents, "-3036.89"},
		bareExample{"", `"BOI="`, columnOf(row.Decimal), "?"},
		bareExample{"", `"BOI="`, columnOf(row.Int), "?"},
		bareExample{
			"",
			`"AIAAAAAAAAAA"`,
			logical.Destination{Kind: row.Int, Form: logical.Unsigned64},
			"9223372036854775808",
		},
	)
}

func TestBareBytesAndBits(t *testing.T) {
	bytes := columnOf(row.Bytes)
	expectBare(t, DebeziumValues{},
		bareExample{"", `"3q2+7w=="`, bytes, "0xdeadbeef"},
		bareExample{"", `""`, bytes, "0x"},
		bareExample{"", `"deadbeef"`, bytes, "?"},
		bareExample{"", `"3q2-7w=="`, bytes, "?"},
		bareExample{"", `"AQg="`, logical.Destination{Kind: row.Int, Form: logical.BitField}, "2049"},
		bareExample{"", `"Aw=="`, logical.Destination{Form: logical.BitField, Length: 12}, "000000000011"},
		bareExample{"", `""`, logical.Destination{Form: logical.BitField, Length: 5}, "00000"},
		bareExample{"", `"KCwp"`, logical.Destination{Form: logical.Literal}, "(,)"},
		bareExample{"", `"abcd"`, logical.Destination{Form: logical.Literal}, "abcd"})
	bits := DebeziumValues{Binary: ByColumn[BinaryText]{Named: map[string]BinaryText{"t.v": BitsBinary}}}
	expectBare(t, bits, bareExample{"", `"AQg="`, columnOf(row.Int), "2049"}, bareExample{"", `"AQg="`, bytes, "0x0801"})
}

func TestTheSettingThatNamesMostOfAColumnWins(t *testing.T) {
	units := ByColumn[TimeUnit]{
		Single: Seconds,
		Named:  map[string]TimeUnit{"at": Millis, "t.at": Micros, "shop.t.at": Nanos, "u.*": Days},
	}
	for _, c := range []struct {
		table, column string
		want          setting[TimeUnit]
	}{
		{"shop.t", "at", setting[TimeUnit]{Nanos, oneColumn}},
		{"other.t", "at", setting[TimeUnit]{Micros, oneColumn}},
		{"shop.at", "at", setting[TimeUnit]{Millis, oneColumn}},
		{"shop.u", "other", setting[TimeUnit]{Days, everyColumn}},
		{"", "other", setting[TimeUnit]{Seconds, wholeSource}},
	} {
		if got := units.of(c.table, c.column); got != c.want {
			t.Errorf("%s.%s: got %v, want %v", c.table, c.column, got, c.want)
		}
	}
}

// A column of the source's own type gets the source's value or a letter, and from 1980 to 2199 seldom a letter.
func TestABareTimestampIsRightOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		connector := rapid.SampledFrom([]string{"mysql", "postgresql"}).Draw(t, "connector")
		places := rapid.SampledFrom([]int{0, 3, 6}).Draw(t, "places")
		year := rapid.OneOf(rapid.IntRange(1, 9998), rapid.IntRange(1960, 2030)).Draw(t, "year")
		since := time.Duration(rapid.Int64Range(0, int64(365*logical.Day)-1).Draw(t, "since"))
		tick := map[int]time.Duration{0: time.Second, 3: time.Millisecond, 6: time.Microsecond}[places]
		at := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Add(since.Truncate(tick))
		count := at.UnixMilli()
		if places == 6 {
			count = at.UnixMicro()
		}
		isEarly1970 := places == 6 && at.Sub(time.Unix(0, 0)).Abs() < 12*7*logical.Day
		asMillis := time.UnixMilli(count).UTC()
		isOrdinary := asMillis.Year() >= 1900 && asMillis.Year() < 1968 || asMillis.Year() >= 1978 && asMillis.Year() < 2200
		if isEarly1970 && isOrdinary && connector == "mysql" && count%1e3 == 0 && count%1e6 != 0 {
			at = asMillis // the very message that a plain DATETIME of that later time gives
		}
		got := readBare(DebeziumValues{}, connector, fmt.Sprint(count), columnWith(row.Timestamp, places))
		mayBeRefused := year < 1980 || year >= 2200 || connector == "postgresql" && places < 6 && count%1e6 == 0
		if want := row.TimestampValue(at).Text(); got != want && (got != "?" || !mayBeRefused) {
			t.Fatalf("%d: got %s, want %s", count, got, want)
		}
	})
}

func TestBareBytesAreRightInTheirModeAndNeverWrongWithout(t *testing.T) {
	encoders := map[BinaryText]func([]byte) string{
		BytesBinary:   base64.StdEncoding.EncodeToString,
		URLSafeBinary: base64.URLEncoding.EncodeToString,
		HexBinary:     hex.EncodeToString,
	}
	rapid.Check(t, func(t *rapid.T) {
		bytes := rapid.SliceOfN(rapid.Byte(), 0, 9).Draw(t, "bytes")
		mode := rapid.SampledFrom([]BinaryText{BytesBinary, URLSafeBinary, HexBinary}).Draw(t, "mode")
		value := `"` + encoders[mode](bytes) + `"`
		want := "0x" + hex.EncodeToString(bytes)
		got := readBare(DebeziumValues{Binary: ByColumn[BinaryText]{Single: mode}}, "", value, columnOf(row.Bytes))
		if got != want {
			t.Fatalf("%s in %s: got %s", value, mode, got)
		}
		if got := readBare(DebeziumValues{}, "", value, columnOf(row.Bytes)); got != want && got != "?" {
			t.Fatalf("%s: got %s", value, got)
		}
	})
}

func TestValuesThatHaveASchemaFollowDebeziumsConventions(t *testing.T) {
	const connectTimestamp = `"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"`
	for _, c := range []struct {
		schema, value string
		mode          BinaryText
		to            logical.Destination
		want          string
	}{
		{connectTimestamp, "1710037800000", "", datetime0, "2024-03-10 02:30:00"},
		{`"type":"array","items":{` + connectTimestamp + `}`, "[0]", "", columnOf(row.Array), `["1970-01-01T00:00:00"]`},
		{named("time.MicroTimestamp"), "1710037800048491", "", datetime3, "BAD_VALUE"},
		{named("time.MicroTimestamp"), "1710037800048000", "", datetime3, "2024-03-10 02:30:00.048"},
		{connectDecimal, `"z8c="`, "", columnWith(row.Decimal, 1), "BAD_VALUE"},
		{connectDecimal, `"BOI="`, "", columnWith(row.Decimal, 1), "12.50"},
		{`"type":"string"`, `"deadbeef"`, "", columnOf(row.Bytes), "?"},
		{`"type":"string"`, `"deadbeef"`, HexBinary, columnOf(row.Bytes), "0xdeadbeef"},
		{`"type":"string"`, `"deadbeef"`, HexBinary, columnOf(row.String), "deadbeef"},
		{`"type":"string"`, `"282c29"`, HexBinary, logical.Destination{Form: logical.Literal}, "(,)"},
		{`"type":"array","items":{"type":"string"}`, `["00ff"]`, HexBinary,
			logical.Destination{Kind: row.Array, Element: new(columnOf(row.Bytes))}, `["AP8="]`},
		{`"type":"string"`, `"NEGATIVE_INFINITY"`, "", columnOf(row.Decimal), "-Infinity"},
		{`"type":"string"`, `"ab"`, BytesBinary, columnOf(row.Bytes), "0x6162"},
		{`"type":"string"`, `"a b"`, "", columnOf(row.Bytes), "0x612062"},
	} {
		config := Config{Name: DebeziumJSON}
		config.Debezium.Binary.Single = c.mode
		if got := readField(config, wrapped(c.schema, c.value), c.to); got != c.want {
			t.Errorf("%s as %s: got %s, want %s", c.value, c.schema, got, c.want)
		}
	}
}

func TestCanalsMembers(t *testing.T) {
	text := columnOf(row.String)
	for _, c := range []struct {
		mysqlType, sqlType, value string
		to                        logical.Destination
		want                      string
	}{
		{"enum('new','paid')", "4", "2", text, "paid"},
		{"enum('new','paid')", "4", "0", text, ""},
		{"enum('new','paid')", "4", "new", text, "new"},
		{"enum('new','paid')", "4", "3", text, "BAD_VALUE"},
		{`ENUM('it''s','A,)')`, "4", "1", text, "it's"},
		{`ENUM('it''s','A,)')`, "4", "2", text, "A,)"},
		{"enum('0','1')", "4", "1", text, "0"},
		{"enum('0','1')", "12", "1", text, "1"},
		{"enum('0','1')", "null", "1", text, "?"},
		{"set('a','b','c')", "-7", "5", text, "a,c"},
		{"set('a','b','c')", "-7", "a,c", text, "a,c"},
		{"set('a','b','c')", "-7", "8", text, "BAD_VALUE"},
		{"set(" + strings.Repeat("'x',", 63) + "'last')", "-7", "-9223372036854775808", text, "last"},
		{"enum", "4", "2", text, "?"},
		{"enum", "4", "2", logical.Destination{Kind: row.String, Members: []string{"a", "b"}}, "b"},
		{"decimal(9,4)", "3", "1.2345", columnWith(row.Decimal, 2), "BAD_VALUE"},
		{"datetime(3)", "93", "2024-03-10 02:30:00.500", datetime0, "BAD_VALUE"},
	} {
		message := fmt.Sprintf(`{"type":"INSERT","data":[{"v":%q}],"mysqlType":{"v":%q},"sqlType":{"v":%s}}`, c.value,
			c.mysqlType, c.sqlType)
		if got := readField(Config{Name: CanalJSON}, message, c.to); got != c.want {
			t.Errorf("%s in %s: got %q, want %q", c.value, c.mysqlType, got, c.want)
		}
	}
}

func TestDoubtsInAMessage(t *testing.T) {
	const unsigned = `"type":"int64","parameters":{"__debezium.source.column.type":"BIGINT UNSIGNED"}`
	for message, want := range map[string]string{
		wrapped(`"optional":true,"default":7`, "7"):                                             "{[v] false []}",
		wrapped(`"optional":true,"default":7`, "8"):                                             "{[] false []}",
		wrapped(`"optional":false,"default":7`, "7"):                                            "{[] false []}",
		wrapped(`"optional":true,"default":7`, "null"):                                          "{[] true []}",
		wrapped(unsigned, "-1"):                                                                 "{[] false [v]}",
		`{"schema":{"fields":[{"field":"v","optional":true,"default":""}]},"payload":{"v":""}}`: "{[v] false []}",
		"not JSON": "{[] false []}",
	} {
		if got := fmt.Sprint(FindDoubts([]byte(message))); got != want {
			t.Errorf("%s: got %s, want %s", message, got, want)
		}
	}
}

func TestNoColumnIsAddedForAValueThatLooksEncoded(t *testing.T) {
	reader := newDebeziumValues(DebeziumConfig{}, row.Coercer{}).readerOf(debeziumTable{connector: "mysql"}, "v")
	for text, refused := range map[string]bool{
		`"BOI="`: true, `1710037800000`: true, `1710037800048491`: true, `1710037800048491000`: true,
		`"open"`: false, `"a=b="`: false, `10`: false, `5000000000`: false, `9007199254740993`: false,
	} {
		if _, got := NewColumn("v", sure(row.ParseJSON(text)), reader); (got != nil) != refused {
			t.Errorf("%s: got %v", text, got)
		}
	}
	if _, got := NewColumn("__source_ts_ms", row.IntValue(1710037800000), reader); got != nil {
		t.Errorf("a field that the connector adds: got %v", got)
	}
}
