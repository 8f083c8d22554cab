//go:build integration

package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const (
	idAvroSchema     = `{"type":"record","name":"r","fields":[{"name":"id","type":"long"}]}`
	idNoteAvroSchema = `{"type":"record","name":"r","fields":[{"name":"id","type":"long"},{"name":"note","type":["null","string"]}]}`
)

// formatFixture returns a schema, or a message that Apache's or Google's library wrote.
func formatFixture(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "internal", "format", "testdata", "fixtures", name))
	must(t, err)
	return string(content)
}

// schemaRegistry knows the schemas by ids from 1, and returns the source's keys for it.
func schemaRegistry(t *testing.T, schemas ...sr.Schema) (*srfake.Registry, string) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	for i, schema := range schemas {
		fake.SeedSchema(fmt.Sprint("subject", i), 1, i+1, schema)
	}
	return fake, fmt.Sprintf("schema_registry { url = %q, user = etl, password = hunter2 }", fake.URL())
}

func framedWith(id byte, body string) string { return string([]byte{0, 0, 0, 0, id}) + body }

func TestFramedAvroWhoseSchemaChanges(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, options e2e.Options) {
		s := sandbox(t, options, "CREATE TABLE t (id bigint PRIMARY KEY, note varchar(9) DEFAULT 'default')")
		_, registry := schemaRegistry(t, sr.Schema{Schema: idAvroSchema}, sr.Schema{Schema: idNoteAvroSchema})
		s.Produce(framedWith(1, "\x02"), framedWith(2, "\x04\x02\x04hi"), `{"id":5}`, framedWith(99, "\x02"),
			framedWith(2, "\x06\x00"), framedWith(2, "\x08\x02\x7e"))
		s.WriteJob(e2e.Job{Source: "format = avro, " + registry})
		s.Run("run").Expect(0)
		expectRows(t, s, "1|default", "2|hi", "3|NULL")
		expectLetters(t, s, "2 SOURCE MALFORMED", "3 SOURCE MALFORMED", "5 SOURCE MALFORMED")
	})
}

func TestMessagesOfOtherLibrariesReachTheirColumns(t *testing.T) {
	t.Parallel()
	_, registry := schemaRegistry(t, sr.Schema{Schema: formatFixture(t, "order.proto"), Type: sr.TypeProtobuf})
	const avroColumns, avroRow = "price decimal(30,2), day char(10)", "-1234567890123456789012345.67|1969-12-31"
	const protobufColumns, protobufRow = "big decimal(20,0), name varchar(9)", "18446744073709551615|naïve ☕"
	avroKeys := `format = avro, avro_schema = """` + formatFixture(t, "order.avsc") + `"""`
	protobufKeys := `format = protobuf, protobuf_message_name = Order, protobuf_schema = """` + formatFixture(t,
		"order.proto") + `"""`
	for name, c := range map[string]struct{ source, message, columns, want string }{
		"bare avro":     {avroKeys, formatFixture(t, "full.avro.bin"), avroColumns, avroRow},
		"single object": {avroKeys, formatFixture(t, "single-object.avro.bin"), avroColumns, avroRow},
		"bare protobuf": {protobufKeys, formatFixture(t, "full.proto.bin"), protobufColumns, protobufRow},
		"framed protobuf": {"format = protobuf, " + registry, framedWith(1, "\x02\x02"+formatFixture(t, "full.proto.bin")),
			protobufColumns, protobufRow},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e2e.OnServers(t, func(t *testing.T, options e2e.Options) {
				s := sandbox(t, options, "CREATE TABLE t (status varchar(9), "+c.columns+")")
				s.Produce(c.message, c.message[:len(c.message)-1])
				s.WriteJob(e2e.Job{Source: "unknown_fields = ignore, " + c.source})
				s.Run("run").Expect(0)
				expectRows(t, s, "SENT|"+c.want)
				expectLetters(t, s, "1 SOURCE MALFORMED")
			})
		})
	}
}

func TestARegistryOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	fake, registry := schemaRegistry(t, sr.Schema{Schema: idAvroSchema})
	statuses := []int{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusNotFound}
	var sick atomic.Bool
	var refusals atomic.Int32
	fake.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if !sick.Load() {
			return false
		}
		w.WriteHeader(statuses[int(refusals.Add(1))%len(statuses)])
		return true
	})
	s.WriteJob(e2e.Job{Streaming: true, Source: "format = avro, " + registry})
	member := s.StartMember()
	e2e.Eventually(t, "the member to join", func() bool { return s.GroupMembers(s.Group) == 1 })
	sick.Store(true)
	s.Produce(framedWith(1, "\x02"), framedWith(1, "\x04"))
	e2e.Eventually(t, "each kind of refusal", func() bool { return int(refusals.Load()) > len(statuses) })
	expectRows(t, s)
	sick.Store(false)
	awaitCommitted(t, s, 2)
	output := member.Stop(syscall.SIGTERM).Expect(0, "schema registry").Output()
	expectAbsent(t, "the log", output, "hunter2")
	expectRows(t, s, "1", "2")
	expectLetters(t, s)
}

func TestTextualFormats(t *testing.T) {
	t.Parallel()
	const fields = ", schema { fields { id = int, s = string } }"
	_, registry := schemaRegistry(t, sr.Schema{Schema: `{"type":"object"}`, Type: sr.TypeJSON})
	for name, c := range map[string]struct {
		source   string
		messages []string
		letter   string
	}{
		"text": {`format = text, field_delimiter = "|"` + fields, []string{"1|a,b", "x|b", "3|"},
			"1 SOURCE BAD_VALUE id"},
		"csv": {"format = csv" + fields, []string{"1,\"a,b\"\r\n3,", `2,"open`}, "1 SOURCE MALFORMED"},
		"framed json": {registry, []string{framedWith(1, `{"id":1,"s":"a,b"}`), `{"id":2}`, framedWith(1, `{"id":3}`)},
			"1 SOURCE MALFORMED"},
		"connect": {"format = compatible_kafka_connect_json, schema = auto",
			[]string{`{"schema":null,"payload":[{"id":1,"s":"a,b"},{"id":3}]}`, `{"id":2}`}, "1 SOURCE MALFORMED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sandbox(t, e2e.Options{}, "CREATE TABLE t (id int PRIMARY KEY, s text)")
			s.Produce(c.messages...)
			s.WriteJob(e2e.Job{Source: c.source})
			s.Run("run").Expect(0)
			expectRows(t, s, "1|a,b", "3|NULL")
			expectLetters(t, s, c.letter)
		})
	}
}

func TestNativeRecords(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, "CREATE TABLE t (`offset` bigint, `key` blob, `value` blob, headers text, "+
		"`partition` int, `timestamp` bigint, timestampType text)")
	now := time.Now()
	s.ProduceRecords(
		&kgo.Record{Value: []byte("v"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}}, Timestamp: now},
		&kgo.Record{Key: []byte("k"), Timestamp: now})
	s.WriteJob(e2e.Job{Source: "format = NATIVE"})
	s.Run("run").Expect(0)
	rest := fmt.Sprintf("|0|%d|CreateTime", now.UnixMilli())
	expectRows(t, s, `0|NULL|v|{"h":"1"}`+rest, "1|k|NULL|{}"+rest)
}
