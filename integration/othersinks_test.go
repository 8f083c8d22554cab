//go:build integration

package integration_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func messagesOn(s *e2e.Sandbox, topic string) (messages []string) {
	for _, record := range s.Read(topic) {
		messages = append(messages, strings.TrimSpace(string(record.Key)+" "+string(record.Value)))
	}
	return messages
}

func TestOtherSinksGetOnlyWhatSQLAccepted(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, "CREATE TABLE t (id int PRIMARY KEY, s text)")
	audit := s.Name + ".audit"
	addSinks(t, s, e2e.Job{},
		fmt.Sprintf("Kafka { bootstrap.servers = %q, topic = %q, partition_key_fields = [id] }\nConsole {}", s.Kafka, audit))
	s.Run("run").Expect(1, audit, "does not exist")

	s.CreateTopic(audit, 1, map[string]string{"max.message.bytes": "2000"})
	s.Run("check").Expect(0, "Kafka sink is at least once")
	s.Produce(`{"id":1,"s":"a"}`, `{"id":1,"s":"again"}`, `{"id":2,"s":"`+strings.Repeat("x", 3000)+`"}`, `{"id":3}`)
	printed := s.Run("run").Expect(0).Stdout
	expectRows(t, s, "1|a", "3|NULL")
	e2e.EqualList(t, "the audit trail", messagesOn(s, audit), `{"id":1} {"id":1,"s":"a"}`, `{"id":3} {"id":3}`)
	e2e.Equal(t, "lines printed", strings.Count(printed, "\n"), 2)
	e2e.Equal(t, "the plugin of the large row's letter",
		expectLetters(t, s, "1 SINK DUPLICATE_KEY", "2 SINK TOO_LARGE")[1].PluginName, "Kafka")
}

func TestAKafkaSinkThatFailsHoldsBackTheCommit(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	audit := s.Name + ".audit"
	s.CreateTopic(audit, 1, map[string]string{"cleanup.policy": "compact"}) // which refuses a record with no key
	addSinks(t, s, e2e.Job{Streaming: true}, fmt.Sprintf("Kafka { bootstrap.servers = %q, topic = %q }", s.Kafka, audit))
	s.Produce(ids(1, 2)...)
	member := s.StartMember()
	e2e.Eventually(t, "a stall", func() bool { return strings.Contains(s.Status().Reason, "produce to "+audit) })
	expectRows(t, s)
	s.SetTopicConfig(audit, "cleanup.policy", "delete")
	awaitCommitted(t, s, 2)
	member.Stop(syscall.SIGTERM).Expect(0)
	expectRows(t, s, "1", "2")
	e2e.EqualList(t, "the audit trail", messagesOn(s, audit), ids(1, 2)...)
	expectLetters(t, s)
}

func TestAKafkaSinkRoutesChangesByAField(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, "CREATE TABLE t (id int PRIMARY KEY, region text)")
	s.CreateTopic(s.Name+"-eu", 1, nil)
	s.CreateTopic(s.Name+"-events", 1, nil)
	addSinks(t, s, e2e.Job{Source: "format = debezium_json, schema = auto"}, fmt.Sprintf(`
		Kafka { bootstrap.servers = %q, topic = "%s-${region}", partition_key_fields = [id] }
		Kafka { bootstrap.servers = %[1]q, topic = "%[2]s-events", format = maxwell_json }`, s.Kafka, s.Name))
	s.Produce(`{"op":"c","after":{"id":1,"region":"eu"}}`, `{"op":"c","after":{"id":2,"region":"moon"}}`,
		`{"op":"u","before":{"id":1,"region":"eu"},"after":{"id":5,"region":"eu"}}`,
		`{"op":"d","before":{"id":5,"region":"eu"}}`)
	s.Run("run").Expect(0)
	expectLetters(t, s, "1 SINK NO_ROUTE region")
	e2e.EqualList(t, "the region's topic", messagesOn(s, s.Name+"-eu"),
		`{"id":1} {"id":1,"region":"eu"}`, `{"id":1}`, `{"id":5} {"id":5,"region":"eu"}`, `{"id":5}`)
	events := messagesOn(s, s.Name+"-events")
	e2e.Equal(t, "events", len(events), 3)
	e2e.Contains(t, "the events", strings.Join(events, "\n"), `"insert"`, `"old":{"id":1`, `"delete"`)
}
