package format

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/spillway/spillway/internal/format/registry"
)

const debeziumAvroSchema = `{"type":"record","name":"Envelope","fields":[
	{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"id","type":"int"},{"name":"s","type":"string"},
		{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}}]}]},
	{"name":"after","type":["null","Value"]},
	{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"db","type":"string"},{"name":"table","type":"string"}]}},
	{"name":"op","type":"string"}]}`

func seededRegistry(t testing.TB) (*srfake.Registry, *registry.Client) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	for id, schema := range []sr.Schema{
		1: {Schema: avroField(`"int"`)},
		2: {Schema: `{"type":"record","name":"r","fields":[{"name":"v","type":"long"},{"name":"s","type":"string"}]}`},
		3: {Schema: `{"type":"record","name":"outer","fields":[{"name":"in","type":"r"}]}`,
			References: []sr.SchemaReference{{Name: "r", Subject: "b", Version: 1}}},
		4: {Schema: fixture("order.proto"), Type: sr.TypeProtobuf},
		5: {Schema: `syntax = "proto3"; import "order.proto"; message M { shop.Other o = 1; }`, Type: sr.TypeProtobuf,
			References: []sr.SchemaReference{{Name: "order.proto", Subject: "e", Version: 1}}},
		6:  {Schema: `{"type":"object"}`, Type: sr.TypeJSON},
		7:  {Schema: `"long"`},
		8:  {Schema: debeziumAvroSchema},
		9:  {Schema: `{"type":"record","name":"Heartbeat","fields":[{"name":"ts_ms","type":"long"}]}`},
		10: {Schema: avroField(`"nothing"`)},
	} {
		if id > 0 {
			fake.SeedSchema(string(rune('a'+id)), 1, id, schema)
		}
	}
	return fake, sure(registry.New(registry.Config{URLs: []string{fake.URL()}}))
}

func frame(id uint32, body string) string { return string(registry.AppendHeader(nil, id)) + body }

func TestFramedMessages(t *testing.T) {
	_, client := seededRegistry(t)
	framed := func(name Name) Config { return Config{Name: name, Registry: client, Framing: Framed} }
	expect(t, framed(Avro),
		example{frame(1, "\x02"), "v=1"},
		example{frame(2, "\x04\x02x"), `v=2 s="x"`},
		example{frame(3, "\x06"), `in={"v":3}`},
		example{frame(1, ""), "MALFORMED"},
		example{frame(4, "\x00"), "MALFORMED"},
		example{frame(7, "\x02"), "MALFORMED"},
		example{frame(10, "\x02"), "MALFORMED"},
		example{frame(999, "\x02"), "MALFORMED"},
		example{frame(1<<31, "\x02"), "MALFORMED"},
		example{`{"id":5}`, "MALFORMED"},
		example{"\x00\x00", "MALFORMED"})
	expect(t, framed(Protobuf),
		example{frame(4, "\x00\x08\x05"), "n=5"},
		example{frame(4, "\x00"), "n=0"},
		example{frame(4, "\x02\x02"+fixture("full.proto.bin")), fullProtobufOrder},
		example{frame(4, "\x04\x02\x00\x0a\x01x"), `sku="x" next=null`},
		example{frame(5, "\x00\x0a\x02\x08\x05"), `o={"n":5}`},
		example{frame(4, "\x02\x04"), "MALFORMED"},
		example{frame(4, ""), "MALFORMED"},
		example{frame(6, "\x00"), "MALFORMED"})
	expect(t, framed(JSON), example{frame(6, `{"id":1}`), "id=1"}, example{frame(999, `{"id":1}`), "MALFORMED"},
		example{`{"id":1}`, "MALFORMED"})
	const event = `{"op":"d","before":{"id":1}}`
	expect(t, Config{Name: DebeziumJSON, Registry: client, Framing: MaybeFramed}, example{frame(6, event), "-D id=1"},
		example{event, "-D id=1"})
	const source = "\x02d\x02t"
	expect(
		t,
		framed(DebeziumAvro),
		example{
			frame(8, "\x02\x02\x00\x00"+"\x02\x04\x38"+defaultPlaceholder+"\x02"+source+"\x02u"),
			`d.t: -U id=1 s="" day=1970-01-01 +U id=2 s=absent day=1970-01-02`,
		},
		example{frame(8, "\x00\x00"+source+"\x02c"), "d.t: MALFORMED"},
		example{frame(8, "\x02\x02\x02\xff\x00\x00"+source+"\x02d"), "d.t: -D id=1 s=absent day=1970-01-01"},
		example{frame(9, "\x02"), "filtered"},
		example{frame(1, "\x02"), "MALFORMED"},
	)
	expectKeys(t, framed(Avro),
		example{frame(1, "\x02"), "-D v=1"},
		example{frame(7, "\x0e"), "-D =7"},
		example{frame(4, "\x00\x08\x05"), "-D n=5"},
		example{frame(6, `{"id":1}`), "-D id=1"},
		example{"plain", `-D ="plain"`},
		example{frame(999, "\x02"), "MALFORMED"})
}

func TestASickRegistryIsAnOutageAndNoRow(t *testing.T) {
	fake, client := seededRegistry(t)
	var sick atomic.Bool
	fake.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if sick.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return sick.Load()
	})
	decoder := New(Config{Name: Avro, Registry: client, Framing: Framed, Tombstones: true})
	for want, record := range map[string]*kgo.Record{"v=1": {Value: []byte(frame(1, "\x02"))},
		"=7": {Key: []byte(frame(7, "\x0e"))}} {
		sick.Store(true)
		if rows, err := decoder.DecodeRecord(t.Context(), record, nil); err == nil || len(rows) > 0 {
			t.Errorf("in the outage: %s, %v", show(rows), err)
		}
		sick.Store(false)
		if rows, err := decoder.DecodeRecord(t.Context(), record, nil); err != nil || show(rows) != want {
			t.Errorf("after it: %s, %v", show(rows), err)
		}
	}
}
