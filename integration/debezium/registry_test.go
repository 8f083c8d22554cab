//go:build integration

package debezium

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const confluentAPI = "/apis/ccompat/v6"

// version is a schema, and a message of it in the form that follows the frame.
type version struct{ schema, message string }

// Each format has two versions of a schema, and the second adds a field.
var registered = []struct {
	format, schemaType string
	versions           []version
}{
	{
		"avro",
		"AVRO",
		[]version{
			{`{"type":"record","name":"Order","fields":[{"name":"id","type":"long"}]}`, "\x02"},
			{
				`{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"item","type":["null","string"],"default":null}]}`,
				"\x04\x02\x06tea",
			},
		},
	},
	{
		"protobuf",
		"PROTOBUF",
		[]version{
			{`syntax = "proto3"; package shop; message Order { int64 id = 1; }`, "\x00\x08\x01"},
			{
				`syntax = "proto3"; package shop; message Other { bool on = 1; } message Order { int64 id = 1; string item = 2; }`,
				"\x02\x02\x08\x02\x12\x03tea",
			},
		},
	},
	{
		"json",
		"JSON",
		[]version{
			{
				`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"id":{"type":"integer"}}}`,
				`{"id":1}`,
			},
			{
				`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"id":{"type":"integer"},"item":{"type":"string"}}}`,
				`{"id":2,"item":"tea"}`,
			},
		},
	},
}

func TestSchemasInARealRegistry(t *testing.T) {
	if !*whole {
		t.Skip("building Apicurio takes minutes, so this runs only with -whole, as in make test-debezium")
	}
	servers := startServers(t, "kafka", "postgres", "apicurio")
	for _, c := range registered {
		t.Run(c.format, func(t *testing.T) {
			t.Parallel()
			s := e2e.New(t, e2e.Options{Kafka: servers.kafka, SQL: servers.postgres, NoRedis: true})
			s.Exec("CREATE TABLE t (id bigint PRIMARY KEY, item text)")
			for _, v := range c.versions {
				s.Produce(framed(register(t, servers.registry, s.Name+"-value", c.schemaType, v.schema), v.message))
			}
			const unknownID = 1 << 30
			s.Produce(framed(unknownID, c.versions[0].message))

			s.WriteJob(
				e2e.Job{
					Source: fmt.Sprintf("format = %s, schema = auto, schema_registry.url = %q", c.format,
						servers.registry+confluentAPI),
				},
			)
			s.Run("run").Expect(0)
			e2e.EqualList(t, "rows", s.Rows("SELECT * FROM t ORDER BY id"), "1|NULL", "2|tea")
			e2e.EqualList(t, "letters", s.Rows("SELECT source_offset, error_code FROM errors"), "2|MALFORMED")
		})
	}
}

func register(t *testing.T, registry, subject, schemaType, schema string) uint32 {
	t.Helper()
	body, err := json.Marshal(map[string]string{"schemaType": schemaType, "schema": schema})
	if err != nil {
		t.Fatal(err)
	}
	var answer struct{ ID uint32 }
	err = json.Unmarshal(call(t, http.MethodPost, registry+confluentAPI+"/subjects/"+subject+"/versions", body), &answer)
	if err != nil {
		t.Fatal(err)
	}
	return answer.ID
}

func framed(id uint32, message string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + message
}
