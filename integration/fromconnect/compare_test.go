//go:build integration

package fromconnect

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// configuration is a connector with its topics. In its texts, <id> stands for a name that is unique to the test.
type configuration struct {
	name, settings string
	// tables are made beforehand.
	tables []string
	// topics must each end in a record that reaches the sink, as Debezium commits no other's offset.
	topics map[string][]message
	// rows is how many the sink leaves in all its tables, so that two empty databases do not pass.
	rows int
	// letters is how many records both sides find bad.
	letters int
}

func compare(t *testing.T, w worker, server testenv.Server, c configuration) {
	theirs := e2e.NewDatabase(t, server)
	ours := e2e.NewDatabase(t, server)
	id := "t" + theirs.Name[len(theirs.Name)-8:]
	withID := strings.NewReplacer("<id>", id).Replace
	broker := e2e.NewBroker(t, testenv.Kafka(t))
	var topics []string
	for topic, messages := range c.topics {
		topics = append(topics, withID(topic))
		produce(broker, withID(topic), messages)
	}
	for _, statement := range c.tables {
		if !server.IsPostgres() {
			statement = strings.NewReplacer(`"`, "`", "timestamptz", "timestamp", "timestamp", "datetime").Replace(statement)
		}
		theirs.Exec(withID(statement))
		ours.Exec(withID(statement))
	}
	settings := withID(c.settings)
	if !strings.Contains(settings, "topics.regex=") {
		settings += "\ntopics=" + strings.Join(topics, ",")
	}
	broker.DeleteAtEnd(id+".dlq", id+"-job.dlq")

	original := newConnector(t, id, theirs, settings)
	stop := w.start(t, original)
	// Under another name the job has a group of its own, and so reads the topics from their start.
	twin := newConnector(t, id+"-job", ours, strings.ReplaceAll(settings, id+".dlq", id+"-job.dlq"))
	job := w.translate(t, twin.json(t))
	member := e2e.Start(t, e2e.Command{Args: []string{"run", job}})
	awaitEnd(t, broker, original, topics, func() { w.requireHealth(t, original) })
	stop()
	awaitEnd(t, broker, twin, topics, func() { requireRunning(t, member) })
	member.Stop(syscall.SIGTERM).Expect(0)

	want := contentOf(theirs)
	got := contentOf(ours)
	e2e.EqualList(t, "the tables", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))...)
	counts := map[string]int{}
	total := 0
	for name, table := range want {
		e2e.EqualList(t, "the columns of "+name, got[name].columns, table.columns...)
		e2e.EqualList(t, "the key of "+name, got[name].key, table.key...)
		e2e.EqualList(t, "the rows of "+name, got[name].rows, table.rows...)
		total += len(table.rows)
		if !strings.Contains(settings, "insert.mode=update") { // which leaves rows that no message mentions
			counts[name] = len(table.rows)
		}
	}
	e2e.Equal(t, "the rows that Debezium has left", total, c.rows)
	e2e.Equal(t, "the job's letters", len(broker.ReadLetters(id+"-job.dlq")), c.letters)
	if strings.Contains(settings, "deadletterqueue.topic.name") {
		e2e.Equal(t, "Connect's letters", len(broker.Read(id+".dlq")), c.letters)
	}
	e2e.ExpectAgreement(t, job, counts)
}

// firstSent is the timestamp of a topic's first record. Each later one is seven hours younger.
var firstSent = time.Now().Add(-72 * time.Hour).Truncate(24 * time.Hour)

func produce(broker *e2e.Broker, topic string, messages []message) {
	broker.CreateTopic(topic, 1, nil)
	var records []*kgo.Record
	for i, m := range messages {
		record := m.record(topic)
		record.Timestamp = firstSent.Add(time.Duration(i)*7*time.Hour + 123*time.Millisecond)
		records = append(records, record)
	}
	broker.Send(records...)
}

// table has its columns in the order of their names, since the two sides may add them in different orders.
type table struct{ columns, key, rows []string }

// trailingZeros are all that differs between a time in a column of three digits and in one of six.
var trailingZeros = regexp.MustCompile(`(:\d\d)\.0+\b|(:\d\d\.\d*[1-9])0+\b`)

// contentOf returns the user's tables. On PostgreSQL, those outside the schema public have theirs in their names.
func contentOf(d *e2e.Database) map[string]table {
	inSchema := "table_schema = DATABASE()"
	quote := "`"
	if d.Server.IsPostgres() {
		inSchema = "table_schema NOT IN ('pg_catalog', 'information_schema')"
		quote = `"`
	}
	quoted := func(name string) string { return quote + name + quote }
	tables := map[string]table{}
	for _, found := range d.Rows("SELECT table_schema, table_name FROM information_schema.tables WHERE " + inSchema) {
		schema, name, _ := strings.Cut(found, "|")
		if strings.HasPrefix(name, "spillway_") {
			continue
		}
		where := fmt.Sprintf(" WHERE table_schema = '%s' AND table_name = '%s'", schema, name)
		var content table
		content.columns = d.Rows("SELECT column_name FROM information_schema.columns" + where)
		content.key = d.Rows("SELECT column_name FROM information_schema.key_column_usage" + where)
		slices.Sort(content.columns)
		slices.Sort(content.key)
		query := "SELECT " + quoted(
			strings.Join(content.columns, quoted(", ")),
		) + " FROM " + quoted(
			schema,
		) + "." + quoted(
			name,
		)
		for _, row := range d.Rows(query) {
			content.rows = append(content.rows, trailingZeros.ReplaceAllString(row, "$1$2"))
		}
		slices.Sort(content.rows)
		if d.Server.IsPostgres() && schema != "public" {
			name = schema + "." + name
		}
		tables[name] = content
	}
	return tables
}
