package format

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/spillway/spillway/internal/format/registry"
)

// labelled is a record's key or value, its headers as names and values in turn, and the row that it makes.
type labelled struct {
	name    Name
	part    string
	headers []string
	want    string
}

func expectLabelled(t *testing.T, client *registry.Client, examples ...labelled) {
	t.Helper()
	for _, e := range examples {
		record := &kgo.Record{Value: []byte(e.part)}
		if strings.Contains(e.headers[0], "key") {
			record = &kgo.Record{Key: []byte(e.part)}
		}
		for i := 0; i < len(e.headers); i += 2 {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: e.headers[i], Value: []byte(e.headers[i+1])})
		}
		decoder := New(Config{Name: e.name, Registry: client, Framing: Framed, Tombstones: true})
		rows, err := decoder.DecodeRecord(t.Context(), record, nil)
		if got := showChanges(rows); err != nil || got != e.want {
			t.Errorf("%q with %q (%v)\n got %s\nwant %s", e.part, e.headers, err, got, e.want)
		}
	}
}

func TestConfluentsIDsInHeaders(t *testing.T) {
	fake, client := seededRegistry(t)
	api := sure(sr.NewClient(sr.URLs(fake.URL())))
	guid := func(id int) string {
		version := sure(api.SchemaByVersion(t.Context(), string(rune('a'+id)), 1))
		return "\x01" + unhex(strings.ReplaceAll(version.GUID, "-", ""))
	}
	const key, value = "__key_schema_id", "__value_schema_id"
	expectLabelled(t, client,
		labelled{Avro, "\x02", []string{value, guid(1)}, "v=1"},
		labelled{Avro, "\x00\x06abc", []string{value, guid(1), value, frame(2, "")}, `v=0 s="abc"`},
		labelled{Avro, "\x02", []string{value, "\x01" + strings.Repeat("x", 16)}, "MALFORMED"},
		labelled{Avro, "\x02", []string{value, "1"}, "MALFORMED"},
		labelled{Protobuf, "\x0a\x01x", []string{value, guid(4) + "\x04\x02\x00"}, `sku="x" next=null`},
		labelled{Protobuf, "", []string{value, guid(4) + "\x00"}, "n=0"},
		labelled{JSON, `{"id":1}`, []string{value, guid(6)}, "id=1"},
		labelled{Avro, "\x0e", []string{key, guid(7)}, "-D =7"},
		labelled{Avro, "", []string{key, guid(4) + "\x00"}, "-D n=0"},
		labelled{Avro, `{"id":1}`, []string{key, guid(6)}, "-D id=1"},
		labelled{Avro, "\x02", []string{"apicurio.value.globalId", unhex("0000000000000001")}, "MALFORMED"})
}

func TestApicuriosIDsInHeaders(t *testing.T) {
	answers := map[string]string{
		"/ids/globalIds/1":                       avroField(`"int"`),
		"/ids/contentIds/1":                      `"string"`,
		"/ids/globalIds/2":                       `{"type":"record","name":"outer","fields":[{"name":"in","type":"r"}]}`,
		"/ids/globalIds/2/references":            `[{"groupId":null,"artifactId":"r","version":"1","name":"r"}]`,
		"/groups/default/artifacts/r/versions/1": avroField(`"int"`),
		"/ids/globalIds/3":                       `syntax = "proto3"; message A { int32 a = 1; } message B { int32 b = 1; }`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, found := answers[strings.TrimPrefix(r.URL.Path, "/apis/registry/v2")]
		if !found {
			exception := "ArtifactNotFoundException"
			if strings.HasSuffix(r.URL.Path, "/references") {
				exception = "NotFoundException"
			}
			w.WriteHeader(http.StatusNotFound)
			answer = fmt.Sprintf(`{"error_code":404,"name":%q}`, exception)
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	id := func(n int) string { return unhex(fmt.Sprintf("%016x", n)) }
	const global = "apicurio.value.globalId"
	expectLabelled(t, sure(registry.New(registry.Config{URLs: []string{server.URL + "/apis/ccompat/v7"}})),
		labelled{Avro, "\x02", []string{global, id(1), "apicurio.value.encoding", "BINARY"}, "v=1"},
		labelled{Avro, `{"v":1}`, []string{global, id(1), "apicurio.value.encoding", "JSON"}, "MALFORMED"},
		labelled{Avro, "\x06", []string{global, id(2)}, `in={"v":3}`},
		labelled{Avro, "\x02", []string{global, id(99)}, "MALFORMED"},
		labelled{Protobuf, "\x08\x05", []string{global, id(3), "apicurio.protobuf.type", "B"}, "b=5"},
		labelled{Protobuf, "\x08\x05", []string{global, id(3)}, "MALFORMED"},
		labelled{Avro, "\x02k", []string{"apicurio.key.contentId", id(1)}, `-D ="k"`},
		labelled{Avro, "\x08\x05", []string{"apicurio.key.globalId", id(3), "apicurio.protobuf.type.key", "A"}, "-D a=5"})
}

func TestAFrameWithALongIDNamesTheProducersSetting(t *testing.T) {
	_, client := seededRegistry(t)
	decoder := New(Config{Name: Avro, Registry: client, Framing: Framed})
	rows, err := decoder.DecodeRecord(t.Context(), &kgo.Record{Value: []byte(unhex("00000000000000000102"))}, nil)
	if err != nil || rows[0].Rejection == nil ||
		!strings.Contains(rows[0].Rejection.Message, "apicurio.registry.headers.enabled") {
		t.Errorf("got %+v, %v", rows, err)
	}
}
