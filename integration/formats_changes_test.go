//go:build integration

package integration_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const upsertByID = `table = "t", primary_keys = [id]`

// Each story inserts 1 and 2, rejects 3, moves 1 to 9, deletes 2, and ends in DDL.
func TestChangeEventsKeepTheirTableEqual(t *testing.T) {
	t.Parallel()
	for format, messages := range map[string][]string{
		"debezium_json": {
			`{"op":"r","after":{"id":1,"s":"a"}}`,
			`{"schema":null,"payload":{"op":"c","after":{"id":2,"s":"b"}}}`,
			`{"op":"c","after":{"id":3,"s":"too long"}}`,
			`{"op":"u","before":null,"after":{"id":1,"s":"__debezium_unavailable_value"}}`,
			`{"op":"u","before":{"id":1},"after":{"id":9,"s":"a"}}`,
			`{"op":"d","before":{"id":2}}`,
			`{"ddl":"ALTER TABLE t COMMENT 'x'"}`,
		},
		"canal_json": {
			`{"type":"INSERT","data":[{"id":"1","s":"a"}]}`,
			`{"type":"INSERT","data":[{"id":"2","s":"b"}]}`,
			`{"type":"INSERT","data":[{"id":"3","s":"too long"}]}`,
			`{"type":"UPDATE","data":[{"id":"9","s":"a"}],"old":[{"id":"1"}]}`,
			`{"type":"DELETE","data":[{"id":"2","s":"b"}]}`,
			`{"type":"ALTER","isDdl":true}`,
		},
		"maxwell_json": {
			`{"type":"bootstrap-insert","data":{"id":1,"s":"a"}}`,
			`{"type":"insert","data":{"id":2,"s":"b"}}`,
			`{"type":"insert","data":{"id":3,"s":"too long"}}`,
			`{"type":"update","data":{"id":9,"s":"a"},"old":{"id":1}}`,
			`{"type":"delete","data":{"id":2}}`,
			`{"type":"table-drop"}`,
		},
		"ogg_json": {
			`{"op_type":"I","after":{"ID":1,"S":"a"}}`,
			`{"op_type":"I","after":{"ID":2,"S":"b"}}`,
			`{"op_type":"I","after":{"ID":3,"S":"too long"}}`,
			`{"op_type":"U","before":{"ID":1,"S":"a"},"after":{"ID":9}}`,
			`{"op_type":"D","before":{"ID":2}}`,
			`{"op_type":"DDL"}`,
		},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			e2e.OnServers(t, func(t *testing.T, options e2e.Options) {
				s := sandbox(t, options, "CREATE TABLE t (id int PRIMARY KEY, s varchar(3))")
				s.Produce(messages...)
				s.WriteJob(e2e.Job{Source: "schema = auto, format = " + format, Sink: upsertByID})
				s.Run("run").Expect(0)
				expectRows(t, s, "9|a")
				expectLetters(t, s, "2 SINK TOO_LONG")
				e2e.Equal(t, "the ledger", s.Status().Ledger,
					e2e.Ledger{Consumed: len(messages), Written: len(messages) - 2, Filtered: 1, Rejected: 1})
			})
		})
	}
}

func TestDebeziumInAvroWithFramedTombstones(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, options e2e.Options) {
		s := sandbox(t, options, "CREATE TABLE t (id bigint PRIMARY KEY, day date)")
		_, registry := schemaRegistry(
			t,
			sr.Schema{Schema: idAvroSchema},
			sr.Schema{Schema: `{"type":"record","name":"Envelope","fields":[
			{"name":"after","type":{"type":"record","name":"Value","fields":[
				{"name":"id","type":"long"},{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}}]}},
			{"name":"op","type":"string"}]}`},
		)
		s.Produce(framedWith(2, "\x02\x00\x02c"), framedWith(2, "\x04\x00\x02c"), framedWith(2, "\x04\x02\x02u"))
		s.ProduceRecords(&kgo.Record{Key: []byte(framedWith(1, "\x02"))})
		s.WriteJob(e2e.Job{Source: "format = debezium_avro, " + registry, Sink: upsertByID + ", delete_on_tombstone = true"})
		s.Run("run").Expect(0)
		e2e.EqualList(t, "the rows", s.Rows("SELECT id, CAST(day AS char(10)) FROM t"), "2|1970-01-02")
		expectLetters(t, s)
	})
}

func TestRowKindExtractorKeepsEveryChange(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (at int, row_kind text, qty int)")
	s.WriteJob(e2e.Job{
		Source: "schema = auto, format = debezium_json",
		Transform: "FilterRowKind { exclude_kinds = [UPDATE_AFTER] }\nRowKindExtractor {}\nMetadata { metadata_fields { " +
			"Offset = at } }",
	})
	s.Produce(`{"op":"c","after":{"qty":1}}`, `{"op":"u","before":{"qty":1},"after":{"qty":2}}`,
		`{"op":"d","before":{"qty":2}}`)
	s.Run("run").Expect(0)
	expectRows(t, s, "0|+I|1", "1|-U|1", "2|-D|2")
}

func TestTableFilterGoesByAChangeEventsTable(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (db text, name text)")
	s.WriteJob(e2e.Job{
		Source: "schema = auto, format = maxwell_json",
		Transform: "TableFilter { database_pattern = shop, table_pattern = \"orders.*\" }\nMetadata { metadata_fields { " +
			"Database = db, Table = name } }",
	})
	for _, table := range [][2]string{{"shop", "orders_1"}, {"shop", "users"}, {"test", "orders_1"}} {
		s.Produce(fmt.Sprintf(`{"database":%q,"table":%q,"type":"insert","data":{}}`, table[0], table[1]))
	}
	s.Run("run").Expect(0)
	expectRows(t, s, "shop|orders_1")
}
