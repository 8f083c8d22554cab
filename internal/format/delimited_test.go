package format

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row"
)

var textExamples = []example{
	{"1||a", `id=1 s="a"`},
	{"\uFEFF 1 || \"a|b\" ", `id=1 s=" \"a|b\" "`},
	{"1||a||extra", "MALFORMED"},
	{"1||a||", "MALFORMED"},
	{"3||", "id=3 s=null"},
	{"3", "id=3 s=null"},
	{"x||\xff", "BAD_VALUE id s"},
	{"", "filtered"},
}

func TestText(t *testing.T) {
	expect(t, Config{Name: Text, FieldDelimiter: "||", Schema: declare("id int", "s string")}, textExamples...)
	nested, _ := declare("a array<int>", "m map<string,array<int>>",
		"b bytes").With(row.Field{Name: "r", Type: row.Type{Kind: row.Object,
		Fields: []row.Field{{Name: "x", Type: row.Type{Kind: row.Int}}, {Name: "y", Type: row.Type{Kind: row.Date}}}}})
	expect(
		t,
		Config{Name: Text, Schema: nested},
		example{
			"1\x02\x023,k\x031\x032\x02j,\xff,7\x022024/3/1",
			`a=[1,null,3] m={"k":[1,2],"j":null} b=/w== r={"x":7,"y":"2024-03-01"}`,
		},
		example{"1\x02x", "BAD_VALUE a"},
	)
}

var csvExamples = []example{
	{`1,"a,""b"""`, `id=1 s="a,\"b\""`},
	{"\uFEFF1,\"\"\r\n\r\n2,\r\n3", `id=1 s="" | id=2 s=null | id=3 s=null`},
	{"\"1\",\"a\r\nb\"\n", `id=1 s="a\r\nb"`},
	{"1,a,extra\n2,\"b,c\"\n3,d,", `MALFORMED | id=2 s="b,c" | MALFORMED`},
	{`1,5" nail`, `id=1 s="5\" nail"`},
	{"x,a\n2,\xff\n3,c", `BAD_VALUE id | BAD_VALUE s | id=3 s="c"`},
	{"1,a\n2,\"b", "MALFORMED"},
	{`1,"a"b`, "MALFORMED"},
	{`1,"a""`, "MALFORMED"},
	{"\r\n", "filtered"},
}

func TestCSV(t *testing.T) {
	config := Config{Name: CSV, Schema: declare("id int", "s string")}
	expect(t, config, csvExamples...)
	expect(t, config, example{strings.Repeat("1\n", maxRowsPerMessage+1), "TOO_LARGE"})
}

func TestNative(t *testing.T) {
	record := &kgo.Record{
		Key:       []byte("k"),
		Offset:    7,
		Partition: 2,
		Timestamp: time.UnixMilli(1500),
		Headers: []kgo.RecordHeader{
			{Key: "a", Value: []byte("1")}, {Key: "none"}, {Key: "a", Value: []byte("2")},
		},
	}
	const want = `headers={"none":null,"a":"2"} key=aw== offset=7 partition=2 timestamp=1500 timestampType="CreateTime" value=null`
	if got := show(sure(New(Config{Name: Native}).DecodeRecord(t.Context(), record, nil))); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
