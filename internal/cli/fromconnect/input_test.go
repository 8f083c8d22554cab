package fromconnect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	configJSON = `{"name": "orders-sink", "connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector",
		"topics": "orders", "connection.url": "jdbc:postgresql://db/shop", "auto.create": true, "tasks.max": 2}`
	connectorJSON = `{"name": "orders-sink", "config": ` + configJSON + `, "tasks": [], "type": "sink"}`
	strimzi       = `apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata:
  name: orders-sink
spec:
  class: io.confluent.connect.jdbc.JdbcSinkConnector
  tasksMax: 2
  config:
    topics: orders
    connection.url: jdbc:postgresql://db/shop
    auto.create: true
`
)

func TestEveryFormGivesTheSameJob(t *testing.T) {
	const properties = ofConfluent + "auto.create = true \n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(connectorJSON)
	if err != nil {
		t.Fatal(err)
	}
	want := read(t, mustRun(t, optionsFor(t, properties, "")).Jobs[0].File)
	expectIn(t, want, `consumer.group = "connect-orders-sink"`, "!schema_save_mode")
	for name, text := range map[string]string{
		"the config alone":  configJSON,
		"one connector":     connectorJSON,
		"an array":          "[" + connectorJSON + "]",
		"the expanded list": `{"orders-sink": {"info": ` + connectorJSON + `, "status": {"connector": {"state": "RUNNING"}}}}`,
		"its tasks":         `[{"id": {"connector": "orders-sink", "task": 0}, "config": ` + configJSON + `}]`,
		"Strimzi":           strimzi,
		"among resources":   "apiVersion: v1\nkind: Secret\n---\n" + strimzi + "---\n",
		"a list of kubectl": "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(strimzi, "\n", "\n  "),
		"BOM and CRLF":      "\uFEFF" + strings.ReplaceAll(properties, "\n", "\r\n"),
		"UTF-16":            utf16,
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(t, mustRun(t, optionsFor(t, text, "")).Jobs[0].File); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func TestBadInputIsNamedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"connection.password\": hunter2}":      "is not valid JSON, at line 2",
		`["orders-sink", "users-sink"]`:             "/connectors?expand=info",
		"kind: KafkaConnector\nspec: [hunter2":      "is not YAML",
		strimzi + "    password: {deep: hunter2}\n": "a config of plain values",
		"": "has no JDBC sink",
		"connector.class=io.debezium.connector.mysql.MySqlConnector": "is not a JDBC sink",
	} {
		expectIn(t, refusal(t, optionsFor(t, text, "")), want, "!hunter2")
	}
	o := optionsFor(t, ofConfluent, "")
	write(t, o.Worker, "apiVersion: kafka.strimzi.io/v1beta2\nkind: KafkaConnect\n")
	expectIn(t, refusal(t, o), "strimzi-connect.properties")
	o.Worker = ""
	expectIn(t, refusal(t, o), "bootstrap.servers: is the worker's setting", "value.converter: is not set")
}

func TestAFolderIsTranslatedWhollyOrNotAtAll(t *testing.T) {
	o := optionsFor(t, "", "")
	o.Connectors = t.TempDir()
	add := func(name, text string) string { return write(t, filepath.Join(o.Connectors, name), text) }
	add("a.yaml", strimzi+"  state: paused\n")
	add("b.properties", ofDebezium+"name=_users/../eu\n")
	add("source.json", `{"name": "cdc", "connector.class": "io.debezium.connector.mysql.MySqlConnector"}`)
	add("README.md", "Our connectors")
	broken := add("c.properties", ofConfluent+"name=c\ninsert.mode=merge\npk.mode=hash\n")
	expectIn(t, refusal(t, o), "c: insert.mode: must be one of", "c: pk.mode: must be one of")

	write(t, broken, ofConfluent+"name=Orders-Sink\n")
	expectIn(t, refusal(t, o), "would both be written to")

	write(t, broken, ofConfluent+"name=c\n")
	var printed strings.Builder
	mustRun(t, o).Print(&printed)
	expectIn(t, printed.String(), "jobs/orders-sink.conf", "jobs/users_.._eu.conf", "jobs/c.conf", "paused or stopped",
		"MySqlConnector is not a JDBC sink", "README.md")
}

func TestNothingIsOverwrittenUnasked(t *testing.T) {
	o := optionsFor(t, ofConfluent+"connection.password=hunter2\n", "")
	o.Target = filepath.Join(t.TempDir(), "orders.conf")
	if err := os.WriteFile(o.Target, []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Run(o); err == nil || !strings.Contains(err.Error(), "--force") || read(t, o.Target) != "mine" {
		t.Fatalf("got %v, and the file has %q", err, read(t, o.Target))
	}
	o.Force = true
	mustRun(t, o)
	expectIn(t, read(t, o.Target), `password = "hunter2"`, "This file holds a secret")
	if info, err := os.Stat(o.Target); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("a file with a secret has %v, %v", info.Mode(), err)
	}
}
