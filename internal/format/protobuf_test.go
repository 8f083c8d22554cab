package format

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spillway/spillway/internal/format/protobuf"
)

const fullProtobufOrder = `id=-9223372036854775808 delta=-7 big=18446744073709551615 crc=4294967295 balance=-5 paid=true weight=0.1 ` +
	`ratio=-2.5e-09 name="naïve ☕" note="" blob=AP8= status="SENT" at=2024-03-10T02:30:00.048491Z rank=0 sizes=[1,-1,300] labels={"-3":"c"} ` +
	`parts=[{"sku":"s1","next":{"sku":"s2","next":null}},{"sku":"","next":null}] email=null phone=0`

func TestProtobufThatGooglesLibraryWrote(t *testing.T) {
	config := protobufConfig(fixture("order.proto"), "Order")
	full := fixture("full.proto.bin")
	expect(
		t,
		config,
		example{full, fullProtobufOrder},
		example{
			fixture("sparse.proto.bin"),
			`id=1 delta=0 big=0 crc=0 balance=0 paid=false weight=0 ratio=0 name="" note=null blob= status="NEW" ` +
				`at=null rank=null sizes=[] labels={} parts=[] email=null phone=null`,
		},
		example{full[:len(full)-1], "MALFORMED"},
		example{`{"id":1}`, "MALFORMED"},
	)
	written, _ := sure(NewEncoder(EncoderConfig{Name: Protobuf, ProtobufSchema: fixture("order.proto"),
		ProtobufMessage: "shop.Order"})).
		Encode(nil, New(config).Decode([]byte(full), nil)[0].Row, nil)
	config.Framing = Stripped
	expect(t, config, example{string(written), fullProtobufOrder},
		example{unhex("0000000001 0202") + full, fullProtobufOrder})
}

const explicitEntry = "message AEntry { option map_entry = true; optional string key = 1; optional int32 value = 2; }"

func TestProtobufFields(t *testing.T) {
	const imports = `import "confluent/type/decimal.proto"; import "confluent/meta.proto"; import "google/type/date.proto";
		import "google/type/timeofday.proto"; import "google/protobuf/timestamp.proto"; import "google/type/decimal.proto";
		import "google/protobuf/struct.proto"; import "google/protobuf/duration.proto";`
	var deep []byte
	for range 500 {
		deep = protowire.AppendBytes([]byte{0x0a}, deep)
	}
	for _, c := range []struct{ syntax, fields, message, want string }{
		{"proto3", "int32 a = 1;", unhex("0801 1005 0802"), "a=2"},
		{"proto3", "int32 a = 1;", unhex("0a0178"), "MALFORMED"},
		{"proto3", "int32 a = 1;", "", "a=0"},
		{"proto3", "int32 a = 1;", unhex("00"), "MALFORMED"},
		{"proto3", "string a = 1;", unhex("0a01ff"), "BAD_VALUE a"},
		{"proto3", "bytes a = 1;", unhex("0affffffffffffffff7f"), "MALFORMED"},
		{"proto3", "repeated int32 a = 1;", unhex("0801 0a020203 0804"), "a=[1,2,3,4]"},
		{"proto3", "repeated int32 a = 1;", unhex("0a00"), "a=[]"},
		{"proto3", "enum E { Z = 0; } E a = 1;", unhex("0807"), `a="7"`},
		{"proto3", "oneof o { int32 a = 1; int32 b = 2; }", unhex("0801 1002"), "a=null b=2"},
		{"proto3", "message P { int32 x = 1; int32 y = 2; } P a = 1;", unhex("0a020801 0a021002"), `a={"x":1,"y":2}`},
		{"proto3", "map<string, int32> a = 1;", unhex("0a050a016b1001 0a00 0a050a016b1002"), `a={"k":2,"":0}`},
		{"proto3", "M a = 1;", string(deep), "TOO_LARGE"},
		{"proto3", "repeated M a = 1; int32 " + strings.Repeat("long", 500) + " = 2;", strings.Repeat("\x0a\x00", 5000),
			"TOO_LARGE"},
		{"proto3", `confluent.type.Decimal a = 1 [(confluent.field_meta) = {doc: "x"}];`, unhex("0a06 0a02cfc7 1802"),
			"a=-123.45"},
		{"proto3", "google.type.Date a = 1;", unhex("0a07 08e80f 1002 181d"), "a=2024-02-29"},
		{"proto3", "google.type.Date a = 1;", unhex("0a07 08e80f 1002 181e"), "BAD_VALUE a"},
		{"proto3", "google.type.TimeOfDay a = 1;", unhex("0a04 0802 101e"), "a=02:30:00"},
		{"proto3", "google.protobuf.Timestamp a = 1;", unhex("0a0a 08ffffffffffffffff7f"), "OUT_OF_RANGE a"},
		{"proto3", "repeated AEntry a = 1; " + explicitEntry, unhex("0a050a016b1001 0a00"), `a={"k":1,"":0}`},
		{"proto3", "google.protobuf.Duration a = 1;", unhex("0a0a 08cdbf05 1080cab5ee01"), `a="25:01:01.500000"`},
		{"proto3", "google.protobuf.Duration a = 1;", unhex("0a0d 0801 10ffffffffffffffffff01"), "BAD_VALUE a"},
		{"proto3", "google.protobuf.Value a = 1;", unhex("0a03 1a0178"), `a="x"`},
		{"proto3", "google.type.Decimal a = 1;", unhex("0a05 0a032e3530"), "a=0.50"},
		{"proto2", "optional int32 a = 1 [default = 5]; optional int32 b = 2; " +
			"required int32 c = 3;", unhex("1801"), "a=5 b=null c=1"},
		{"proto2", "optional int32 a = 1; required int32 c = 3;", unhex("0801"), "MALFORMED c"},
		{"proto2", "optional group G = 1 { optional int32 x = 2; }", unhex("0b 1001 0c"), `g={"x":1}`},
	} {
		expect(t, protobufConfig(`syntax = "`+c.syntax+`"; `+imports+" message M { "+c.fields+" }", ""),
			example{c.message, c.want})
	}
}

func TestAProtobufSchemaImportsNothingFromTheDisk(t *testing.T) {
	_, err := protobuf.Parse(`syntax = "proto3"; import "testdata/fixtures/order.proto"; message M {}`, nil)
	if err == nil || !strings.Contains(err.Error(), "is not available") {
		t.Error(err)
	}
}

func TestProtobufAsARegistryHoldsIt(t *testing.T) {
	var imports string
	for name := range strings.FieldsSeq(`calendar_period color date datetime dayofweek decimal expr fraction interval latlng
		localized_text money month phone_number postal_address quaternion timeofday`) {
		imports += `import "google/type/` + name + `.proto";`
	}
	file := sure(protobuf.Parse(`syntax = "proto3"; package shop; `+imports+` option (confluent.file_meta) = { doc: "x" };
		message M {
			repeated .shop.M.AEntry a = 1; `+explicitEntry+`
			message Inner { google.type.Month month = 1 [(confluent.field_meta) = { params: [{ key: "k", value: "v" }] }, deprecated = true]; }
		}`, nil))
	// The path to Inner counts the entry before it.
	message, body, rejection := file.CutIndexes(unhex("04 00 02 0803"))
	if inner, _ := file.Message("Inner"); rejection != nil || message != inner || body != unhex("0803") {
		t.Errorf("got the body %x and %v", body, rejection)
	}
}

func TestAProtobufStructIsJSON(t *testing.T) {
	const schema = `syntax = "proto3"; import "google/protobuf/struct.proto"; message M { google.protobuf.Struct a = 1; }`
	const document = `{"k":[1.5,null,"",false,{"n":null},[]]}`
	var original, again structpb.Struct
	if err := original.UnmarshalJSON([]byte(document)); err != nil {
		t.Fatal(err)
	}
	message := protowire.AppendBytes([]byte{0x0a}, sure(proto.Marshal(&original)))
	config := protobufConfig(schema, "")
	expect(t, config, example{string(message), "a=" + document})

	written, _ := sure(NewEncoder(EncoderConfig{Name: Protobuf, ProtobufSchema: schema})).Encode(nil,
		New(config).Decode(message, nil)[0].Row, nil)
	content, _ := protowire.ConsumeBytes(written[1:])
	if err := proto.Unmarshal(content, &again); err != nil || !proto.Equal(&original, &again) {
		t.Errorf("wrote %v, %v", &again, err)
	}
}

func TestADeclaredIntegerTakesAnEnumsNumber(t *testing.T) {
	config := protobufConfig(`syntax = "proto3"; enum S { NEW = 0; PAID = 4; } message M { S a = 1; S b = 2; }`, "")
	config.Schema = declare("a smallint", "b string")
	expect(t, config, example{unhex("0804 1004"), `a=4 b="PAID"`})
}
