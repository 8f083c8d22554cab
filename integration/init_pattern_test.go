//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

const (
	idColumn      = `{"field":"id","type":"int32"}`
	idAndDay      = idColumn + `,{"field":"day","type":"int32","optional":true,"name":"io.debezium.time.Date"}`
	publicOrders  = `"connector":"postgresql","db":"shop","schema":"public","table":"orders"`
	archiveOrders = `"connector":"postgresql","db":"shop","schema":"archive","table":"orders"`
)

func withConnectSchema(name, fields, payload string) string {
	return fmt.Sprintf(`{"schema":{"type":"struct","name":%q,"fields":[%s]},"payload":%s}`, name, fields, payload)
}

// typedInsert is Debezium's event for a row with idAndDay.
func typedInsert(source string, id int) *kgo.Record {
	after := `{"field":"after","type":"struct","optional":true,"fields":[` + idAndDay + `]}`
	payload := fmt.Sprintf(`{"op":"c","before":null,"after":{"id":%d,"day":20000},"source":{%s}}`, id, source)
	return record(withConnectSchema("Key", idColumn, idKey(id)), withConnectSchema("Envelope", after, payload))
}

// fillTopic makes a topic whose name is the sandbox's, a dot and a suffix.
func fillTopic(s *e2e.Sandbox, suffix string, records ...*kgo.Record) {
	topic := s.Name + "." + suffix
	s.CreateTopic(topic, 1, nil)
	for _, r := range records {
		r.Topic = topic
	}
	s.Send(records...)
}

func initMirror(t *testing.T, s *e2e.Sandbox, flags ...string) e2e.Result {
	t.Helper()
	dropOwnSchemaAtEnd(t, s)
	arguments := []string{
		"init", s.JobFile, "--brokers", s.Kafka, "--pattern", regexp.QuoteMeta(s.Name+".") + ".*",
		"--url", s.URL(), "--user", s.User, "--name", s.Name,
	}
	return inSandbox(t, s, append(arguments, flags...)...)
}

// expectShown checks for lines of a table, whatever the widths of its columns.
func expectShown(t *testing.T, result e2e.Result, lines ...string) {
	t.Helper()
	e2e.Contains(t, "the output", strings.Join(strings.Fields(result.Stdout), " "), lines...)
}

// mirrorAll runs the job that init wrote, and expects no letter.
func mirrorAll(t *testing.T, s *e2e.Sandbox) {
	t.Helper()
	checkAndRun(t, s)
	var status e2e.Status
	inSandbox(t, s, "status", s.JobFile, "--json").Expect(0).Decode(&status)
	if status.Rejected > 0 {
		t.Fatalf("there are letters:\n%s", inSandbox(t, s, "dlq", "list", s.JobFile).Output())
	}
}

func TestInitMirrorsADatabaseWithNoDDL(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		gone := typedInsert(publicOrders, 2)
		fillTopic(s, "public.orders", typedInsert(publicOrders, 1), &kgo.Record{Key: gone.Key})
		logged := typedInsert(`"connector":"postgresql","db":"shop","schema":"public","table":"log"`, 5)
		logged.Key = nil
		fillTopic(s, "public.log", logged)
		fillTopic(s, "public.later")
		fillTopic(s, "heartbeat", record("", withConnectSchema("Beat", `{"field":"ts_ms","type":"int64"}`, `{"ts_ms":1}`)))
		fillTopic(s, "transaction", record("", `{"status":"BEGIN","id":"571","event_count":null,"ts_ms":1}`))
		fillTopic(s, "history", record("", `{"source":{},"databaseName":"shop","ddl":"DROP TABLE x"}`))
		result := initMirror(t, s).Expect(0, "reads debezium_json", "heartbeats", "transactions", "schema changes",
			"No row yet in "+s.Name+".public.later", "No key is known for log")
		expectShown(t, result, "shop.public.orders orders id 2 will be made", "shop.public.log log none 2 will be made")
		expectAbsent(t, "the advice", result.Stdout, "cascading")
		expectAbsent(t, "the advice", result.Stdout, "schemas.enable")
		e2e.EqualList(t, "the tables after init", s.Tables())
		if lines := strings.Count(jobText(t, s), "\n"); lines > 20 {
			t.Errorf("the job has %d lines", lines)
		}

		later := typedInsert(`"connector":"postgresql","db":"shop","schema":"public","table":"later"`, 9)
		later.Topic = s.Name + ".public.later"
		s.Send(later)
		mirrorAll(t, s)
		for table, id := range map[string]string{"orders": "1", "log": "5", "later": "9"} {
			e2e.EqualList(t, table, s.Rows("SELECT id FROM "+table+" WHERE day = '2024-10-04'"), id)
		}
		if o.SQL != e2e.SQLite {
			e2e.EqualList(t, "the tables beside the copies", s.Tables(), "later", "log", "orders")
		}
		expectShown(t, initMirror(t, s, "--force").Expect(0), "shop.public.orders orders id 2 exists")
	})
}

func TestInitKeepsNamesakesApart(t *testing.T) {
	t.Parallel()
	for prefix, sources := range map[string][2]string{
		"public":  {publicOrders, archiveOrders},
		"current": {`"connector":"mysql","db":"current","table":"orders"`, `"db":"archive","table":"orders"`},
	} {
		s := sandbox(t, e2e.Embedded(t))
		fillTopic(s, "a.orders", typedInsert(sources[0], 1))
		fillTopic(s, "b.orders", typedInsert(sources[1], 1))
		output := initMirror(t, s).Expect(0, "share a name, such as orders").Stdout
		e2e.Equal(t, "a word on cascades", strings.Contains(output, "cascading foreign key"), prefix == "current")
		mirrorAll(t, s)
		e2e.Equal(t, "the first copy", s.Count(prefix+"_orders"), 1)
		e2e.Equal(t, "the second copy", s.Count("archive_orders"), 1)
	}
}

func TestInitMirrorsTopicsOfDifferentFormats(t *testing.T) {
	t.Parallel()
	const avroEvent = `{"type":"record","name":"Envelope","fields":[
		{"name":"after","type":` + idAvroSchema + `},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"table","type":"string"}]}},
		{"name":"op","type":"string"}]}`
	schemas, _ := schemaRegistry(t, sr.Schema{Schema: idAvroSchema}, sr.Schema{Schema: avroEvent})
	s := sandbox(t, e2e.Embedded(t))
	twice := func(key, value string) []*kgo.Record { return []*kgo.Record{record(key, value), record(key, value)} }
	deleted := func(key, value string) []*kgo.Record { return []*kgo.Record{record(key, value), record(key, "")} }
	fillTopic(s, "a", twice(framedWith(1, "\x0e"), framedWith(2, "\x0e\x08avro\x02c"))...)
	fillTopic(s, "b", typedInsert(publicOrders, 7), typedInsert(publicOrders, 7))
	fillTopic(s, "c", twice("", `{"type":"INSERT","isDdl":false,"database":"shop","table":"canal","pkNames":["id"],`+
		`"mysqlType":{"id":"int"},"data":[{"id":"7"}]}`)...)
	fillTopic(s, "m", twice(`{"database":"shop","table":"maxwell","pk.id":7}`,
		`{"type":"insert","database":"shop","table":"maxwell","data":{"id":7}}`)...)
	fillTopic(s, "o", twice("7", `{"op_type":"I","table":"shop.ogg","primary_keys":["id"],"after":{"id":7}}`)...)
	fillTopic(s, "public.flat", twice(idKey(7), withConnectSchema("shop.public.flat.Value", idColumn, idKey(7)))...)
	fillTopic(s, "public.keyed", append(twice(idKey(7), idKey(7)), deleted(idKey(8), idKey(8))...)...)
	fillTopic(s, "totals", record(idKey(7), `{"n":1}`))
	fillTopic(s, "plain", append(twice(framedWith(1, "\x0e"), framedWith(1, "\x0e")),
		deleted(framedWith(1, "\x10"), framedWith(1, "\x10"))...)...)
	fillTopic(s, "unkeyed", record("", withConnectSchema("Row", idColumn, idKey(7))))
	fillTopic(s, "bare", record("7", withConnectSchema("Row", idColumn, idKey(7))))
	fillTopic(s, "clicks", record("", idKey(7)))
	fillTopic(s, "text", record("", "7,tea"))
	fillTopic(s, "other.dlq", record("", `{"error_id":"a","error_stage":"SINK","source_topic":"b"}`))

	initMirror(t, s).Expect(2, "--registry")
	initMirror(t, s, "--registry", schemas.URL()).Expect(0, "reads debezium_avro", ".c is read as canal_json",
		".flat is read as compatible_kafka_connect_json, flattened", ".bare is left out", ".clicks is left out",
		".text is left out", ".totals is left out", ".other.dlq is left out: it holds dead letters", "cascading foreign key")
	mirrorAll(t, s)
	for _, table := range []string{
		"avro", "orders", "canal", "maxwell", "ogg", "flat", "keyed", s.Name + "_plain", s.Name + "_unkeyed",
	} {
		e2e.EqualList(t, table, s.Rows("SELECT id FROM "+table), "7")
	}
}

func TestInitAndCheckSayThatEventsNeedTheirSchemas(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	fillTopic(s, "public.orders",
		record(idKey(1), `{"op":"c","after":{"id":1,"total":"BNI="},"source":{`+publicOrders+`}}`))
	initMirror(t, s).Expect(0, "dates and decimals cannot be told", "schemas.enable", "gets no column for total")
	inSandbox(t, s, "check", s.JobFile).Expect(1, "gets no column for total", "schemas.enable")
}

func TestInitRefusesAPatternAndWritesNoFile(t *testing.T) {
	t.Parallel()
	for says, c := range map[string]struct {
		topics map[string][]*kgo.Record
		flags  []string
	}{
		"no topic matches":            {nil, nil},
		"--pattern: is not a regular": {nil, []string{"--pattern", "("}},
		"takes no --topic":            {nil, []string{"--topic", "orders"}},
		"no message to tell":          {map[string][]*kgo.Record{"a": nil}, nil},
		"spillway init --topic":       {map[string][]*kgo.Record{"a": {record("", idKey(1))}}, nil},
		"choose a --name":             {map[string][]*kgo.Record{"dlq": {typedInsert(publicOrders, 1)}}, nil},
		"would share a table": {map[string][]*kgo.Record{
			"eu.public.orders": {typedInsert(publicOrders, 1)}, "us.public.orders": {typedInsert(publicOrders, 1)},
		}, nil},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			s := sandbox(t, e2e.Embedded(t))
			for suffix, records := range c.topics {
				fillTopic(s, suffix, records...)
			}
			initMirror(t, s, c.flags...).Expect(2, says)
			if _, err := os.Stat(s.JobFile); err == nil {
				t.Error("a file was written")
			}
		})
	}
}

func TestInitWritesAMirrorBeforeItsTopicsExist(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	initMirror(t, s, "--format", "debezium_json").Expect(0, "No topic has a row yet")
	fillTopic(s, "public.orders", typedInsert(publicOrders, 1))
	mirrorAll(t, s)
	e2e.Equal(t, "orders", s.Count("orders"), 1)
}

func TestInitKeepsTheBookkeepingApartOnlyIfItIsNewAndMay(t *testing.T) {
	t.Parallel()
	e2e.On(t, []testenv.Server{testenv.MySQLFamily(t)[0], testenv.PostgresServer(t)}, func(t *testing.T, o e2e.Options) {
		isApart := func(s *e2e.Sandbox) bool {
			initJob(t, s, "--force").Expect(0)
			return strings.Contains(jobText(t, s), "bookkeeping { schema = ")
		}
		s := sandbox(t, o, idTable)
		e2e.Equal(t, "apart in a new installation", isApart(s), true)
		s.WriteJob(e2e.Job{})
		s.Run("run").Expect(0)
		e2e.Equal(t, "apart beside another job", isApart(s), false)

		s = sandbox(t, o, idTable)
		useOwnUser(t, s, "ALL")
		e2e.Equal(t, "apart for a user who may not", isApart(s), false)
	})
}

func TestInitMirrorsIntoADatabaseThatIsNotThereYet(t *testing.T) {
	t.Parallel()
	e2e.On(t, []testenv.Server{testenv.MySQLFamily(t)[0], testenv.PostgresServer(t)}, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		fresh := s.Database.Name + "_new"
		t.Cleanup(func() {
			for _, name := range []string{fresh, fresh + "_spillway"} {
				_, err := s.DB.ExecContext(context.Background(), "DROP DATABASE IF EXISTS "+name)
				must(t, err)
			}
		})
		// Here the topic has the very name of its source table.
		fillTopic(s, "public.orders", typedInsert(`"db":"`+s.Name+`","schema":"public","table":"orders"`, 1))
		url := strings.Replace(s.URL(), s.Database.Name, fresh, 1)
		expectShown(t, initMirror(t, s, "--url", url).Expect(0), " orders id 2 will be made")
		e2e.Contains(t, "the job", jobText(t, s), "bookkeeping { schema = ")
		mirrorAll(t, s)
		expectShown(t, initMirror(t, s, "--url", url, "--force").Expect(0), " orders id 2 exists")
	})
}
