//go:build integration

package fromconnect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// ofConfluent are not run through Confluent's sink, so their rows are worked out by hand from its rules.
var ofConfluent = []struct {
	name, settings string
	messages       []message
	query          string
	rows           []string
}{
	{
		name: "deletes", messages: changes, settings: "insert.mode=upsert\npk.mode=record_key\ndelete.enabled=true",
		query: "SELECT id, qty FROM deletes", rows: []string{"1|5", "3|9"},
	},
	{
		name: "large",
		messages: []message{
			events[0], event(orderSchema, "u", 1, 30, "null", orderJSON(1, "__debezium_unavailable_value", 7)),
		},
		settings: unwrapped + "insert.mode=upsert\npk.mode=record_key\ntransforms=unwrap,name\n" +
			"transforms.name.type=ReplaceField$Value\ntransforms.name.renames=customerName:customer",
		query: "SELECT * FROM large", rows: []string{"1|Ann|7|pin 1"},
	},
	{
		name: "tolerant", messages: []message{inserts[0], {value: "{"}, inserts[1]},
		settings: "pk.mode=kafka\npk.fields=t,p,o\nfields.whitelist=qty\nerrors.tolerance=all",
		query:    "SELECT o, qty FROM tolerant", rows: []string{"0|2", "2|3"},
	},
	{
		name: "zoned", messages: someTimes[:1], settings: "db.timezone=Asia/Tokyo\nfields.whitelist=moment,dbz_day",
		query: "SELECT CAST(moment AS char(23)), dbz_day FROM zoned", rows: []string{"2024-02-29 22:05:09.123|19782"},
	},
	{
		name:     "avro",
		messages: []message{{key: "a", value: "\x00\x00\x00\x00\x01\x06"}},
		settings: "value.converter=io.confluent.connect.avro.AvroConverter\nvalue.converter.schema.registry.url=<registry>\n" +
			"key.converter=StringConverter\ninsert.mode=upsert\npk.mode=record_key\npk.fields=code",
		query: "SELECT * FROM avro",
		rows:  []string{"a|3"},
	},
}

func TestAFolderOfConfluentsSinksRunsInOneProcess(t *testing.T) {
	t.Parallel()
	e2e.On(t, []testenv.Server{testenv.MySQLFamily(t)[0], testenv.PostgresServer(t)}, runFolder)
}

func runFolder(t *testing.T, o e2e.Options) {
	s := e2e.New(t, o)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema(
		"avro",
		1,
		1,
		sr.Schema{Schema: `{"type":"record","name":"r","fields":[{"name":"v","type":"int"}]}`},
	)
	secrets := writeFile(t, "db.properties", "password="+s.Password)
	files := fstest.MapFS{}
	for _, c := range ofConfluent {
		name := s.Name + "-" + c.name
		produce(s.Broker, name, c.messages)
		s.DeleteAtEnd(name + ".dlq")
		files[c.name+".properties"] = &fstest.MapFile{Data: fmt.Appendf(nil, `name=%s
			connector.class=io.confluent.connect.jdbc.JdbcSinkConnector
			topics=%[1]s
			connection.url=%s
			connection.user=%s
			connection.password=${file:%s:password}
			table.name.format=%s
			auto.create=true
			%s`, name, s.URL(), s.User, secrets, c.name, strings.ReplaceAll(c.settings, "<registry>", registry.URL()))}
	}
	connectors := filepath.Join(s.Dir, "connectors")
	if err := os.CopyFS(connectors, files); err != nil {
		t.Fatal(err)
	}
	jobs := filepath.Join(s.Dir, "jobs")
	workerFile := writeFile(t, "worker.properties", "key.converter=JsonConverter\nvalue.converter=JsonConverter")
	e2e.Run(t, "init", jobs, "--from-connect", connectors, "--worker", workerFile, "--brokers", s.Kafka).Expect(0)
	e2e.Run(t, "check", jobs).Expect(0)

	member := e2e.Start(t, e2e.Command{Args: []string{"run", jobs}})
	for _, c := range ofConfluent {
		name := s.Name + "-" + c.name
		awaitEnd(t, s.Broker, connector{Name: name}, []string{name}, func() { requireRunning(t, member) })
		e2e.EqualList(t, "the rows of "+c.name, s.Rows(c.query+" ORDER BY 1"), c.rows...)
		e2e.ExpectAgreement(t, filepath.Join(jobs, name+".conf"), map[string]int{c.name: len(c.rows)})
	}
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.Equal(t, "the letters that Connect would have lost", len(s.ReadLetters(s.Name+"-tolerant.dlq")), 1)
}

func TestARowIsNeverMatchedOnAnotherKeyThanTheConnectors(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(`CREATE TABLE t (sk integer PRIMARY KEY, id integer UNIQUE, "customerName" text, qty integer, secret text)`)
	topic := s.Name + "-changes"
	produce(s.Broker, topic, changes)
	connector := writeFile(t, "t.properties", fmt.Sprintf(`name=%s
		connector.class=io.confluent.connect.jdbc.JdbcSinkConnector
		topics=%[1]s
		connection.url=%s
		table.name.format=t
		insert.mode=upsert
		pk.mode=record_key
		delete.enabled=true
		auto.evolve=true
		key.converter=JsonConverter
		value.converter=JsonConverter`, topic, s.URL()))
	file := filepath.Join(s.Dir, "t.conf")
	e2e.Run(t, "init", file, "--from-connect", connector, "--brokers", s.Kafka).Expect(0)
	e2e.Run(t, "run", file).Expect(3, "set primary_keys = [id]")
	e2e.Equal(t, "rows", s.Count("t"), 0)
}
