//go:build integration

package debezium

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// settings are a connector's, as Kafka Connect takes them.
type settings map[string]string

// cures keep Debezium from changing or dropping values before Spillway sees them.
var (
	cures = settings{
		"skipped.operations":                        "none",
		"key.converter.replace.null.with.default":   "false",
		"value.converter.replace.null.with.default": "false",
	}
	mysqlCures = settings{
		"bigint.unsigned.handling.mode": "precise",
		"enable.time.adjuster":          "false",
	}
	postgresCures = settings{
		"interval.handling.mode":    "string",
		"include.unknown.datatypes": "true",
	}
)

// connector is one Debezium source on the worker.
type connector struct {
	name     string
	encoding encoding
	source   *e2e.Database
	// tables are those that its encoding can carry.
	tables []table
	// stop returns when all that the connector has read is in Kafka.
	stop func()

	t      *testing.T
	url    string
	broker *e2e.Broker
}

func startConnector(t *testing.T, s servers, w *workload, e encoding) *connector {
	t.Helper()
	c := &connector{name: w.db.Name + "_" + e.name, encoding: e, source: w.db, t: t, broker: e2e.NewBroker(t, s.kafka)}
	c.url = s.connect + "/connectors/" + c.name
	c.tables = e.tablesOf(w)
	body, err := json.Marshal(c.settings(s))
	if err != nil {
		t.Fatal(err)
	}
	call(t, http.MethodPut, c.url+"/config", body)
	c.stopAtCleanup()
	return c
}

func (c *connector) stopAtCleanup() {
	c.stop = sync.OnceFunc(func() { call(c.t, http.MethodDelete, c.url, nil) })
	c.t.Cleanup(c.stop)
}

func (c *connector) settings(s servers) settings {
	host, port, _ := net.SplitHostPort(c.source.Address)
	included := []string{`.*\.` + marks.name}
	ordered := []string{c.sharedTopic()}
	var shared []string
	for _, table := range c.tables {
		included = append(included, `.*\.`+table.name)
		if table.has(onePartition) {
			ordered = append(ordered, c.topicOf(table))
		}
		if table.has(sharedTopic) {
			shared = append(shared, c.topicPrefix()+table.name)
		}
	}
	all := settings{
		"topic.prefix":       c.name,
		"database.hostname":  host,
		"database.port":      port,
		"database.user":      c.source.User,
		"database.password":  c.source.Password,
		"table.include.list": strings.Join(included, ","),
		"poll.interval.ms":   "50",
		"key.converter":      "org.apache.kafka.connect.json.JsonConverter",
		"value.converter":    "org.apache.kafka.connect.json.JsonConverter",

		"topic.creation.default.replication.factor": "1",
		"topic.creation.default.partitions":         "3",
		"topic.creation.groups":                     "ordered",
		"topic.creation.ordered.include":            strings.Join(ordered, ","),
		"topic.creation.ordered.partitions":         "1",
	}
	maps.Copy(all, cures)
	if c.source.Server.IsPostgres() {
		maps.Copy(all, postgresCures)
		maps.Copy(all, settings{
			"connector.class":  "io.debezium.connector.postgresql.PostgresConnector",
			"database.dbname":  c.source.Name,
			"plugin.name":      "pgoutput",
			"slot.name":        c.name,
			"publication.name": c.name,
		})
	} else {
		maps.Copy(all, mysqlCures)
		// The snapshot reads text, in which MySQL gives a FLOAT only six digits.
		floats := c.source.Name + ".floats"
		all["snapshot.select.statement.overrides"] = floats
		all["snapshot.select.statement.overrides."+floats] = "SELECT id, CAST(single AS DOUBLE) AS single, twice FROM " +
			floats
		maps.Copy(all, settings{
			"connector.class":         "io.debezium.connector.mysql.MySqlConnector",
			"database.include.list":   c.source.Name,
			"database.server.id":      fmt.Sprint(2 + rand.Int32N(1<<30)),
			"schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
		})
	}
	for key, value := range c.encoding.settings {
		all[key] = strings.ReplaceAll(value, "<registry>", s.registry)
	}
	if len(shared) > 0 {
		maps.Copy(all, settings{
			"transforms":                              strings.TrimSuffix("share,"+all["transforms"], ","),
			"transforms.share.type":                   "io.debezium.transforms.ByLogicalTableRouter",
			"transforms.share.topic.regex":            strings.Join(shared, "|"),
			"transforms.share.topic.replacement":      c.sharedTopic(),
			"transforms.share.key.enforce.uniqueness": "false",
		})
	}
	return all
}

func (c *connector) topicPrefix() string {
	if c.source.Server.IsPostgres() {
		return c.name + ".public."
	}
	return c.name + "." + c.source.Name + "."
}

func (c *connector) sharedTopic() string { return c.topicPrefix() + "family" }

func (c *connector) topicOf(table table) string {
	if table.has(sharedTopic) {
		return c.sharedTopic()
	}
	return c.topicPrefix() + table.name
}

// awaitMarks waits until the connector has sent so many rows of the table of marks.
func (c *connector) awaitMarks(count int64) {
	c.t.Helper()
	e2e.Eventually(c.t, fmt.Sprint("mark ", count, " from ", c.name), func() bool {
		var sent int64
		for _, end := range c.broker.Ends(c.topicOf(marks)) {
			sent += end
		}
		if sent < count {
			c.requireHealth()
		}
		return sent >= count
	})
}

func (c *connector) requireHealth() {
	c.t.Helper()
	var status struct {
		Tasks []struct{ State, Trace string }
	}
	if err := json.Unmarshal(call(c.t, http.MethodGet, c.url+"/status", nil), &status); err != nil {
		c.t.Fatal(err)
	}
	for _, task := range status.Tasks {
		if task.State == "FAILED" {
			c.t.Fatalf("%s has failed: %s", c.name, task.Trace)
		}
	}
}

// call sends JSON to the worker or the registry, and returns the answer.
func call(t *testing.T, method, url string, body []byte) []byte {
	t.Helper()
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: e2e.Patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s, %v: %s", method, url, response.Status, err, answer)
	}
	return answer
}

func (c *connector) topicsOf(tables []table) (topics []string) {
	for _, table := range tables {
		topics = append(topics, c.topicOf(table))
	}
	return slices.Compact(topics)
}
