//go:build integration

package integration_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func recordOn(topic string, id int) *kgo.Record {
	return &kgo.Record{Topic: topic, Value: []byte(ids(id)[0])}
}

func TestAListOfTopics(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	second := s.Name + ".second"
	s.CreateTopic(second, 2, nil)
	s.Send(recordOn(s.Name, 1), recordOn(second, 2), recordOn(second, -1))
	s.WriteJob(e2e.Job{Source: fmt.Sprintf(`schema = auto, topic = "%s,%s"`, s.Name, second)})
	s.Run("run").Expect(0)
	expectRows(t, s, "1", "2")
	e2e.Equal(t, "the letter's topic", expectLetters(t, s, "1 SINK")[0].Topic, second)
	e2e.EqualList(t, "the group's offsets", s.GroupOffsets(s.Group, second), 2, 0)
}

func TestAPatternFindsNewTopicsButNeverTheLetters(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	unrelated := "not." + s.Name
	late := s.Name + ".late"
	s.CreateTopic(unrelated, 1, nil)
	s.Send(recordOn(s.Name, 1), recordOn(s.Name, -1), recordOn(unrelated, 9))
	s.WriteJob(
		e2e.Job{
			Streaming: true,
			Source:    `schema = auto, pattern = true, partition-discovery.interval-millis = 200, topic = "` + s.Name + `.*"`,
		},
	)
	member := s.StartMember()
	awaitCommitted(t, s, 2)

	// Whatever finds this topic sees the dead-letter topic too, with a letter on it.
	s.CreateTopic(late, 1, nil)
	s.Send(recordOn(late, 2))
	e2e.Eventually(t, "the new topic's row", func() bool { return s.Count("t") >= 2 })
	member.Stop(syscall.SIGTERM).Expect(0)
	expectRows(t, s, "1", "2")
	expectLetters(t, s, "1 SINK")
	e2e.EqualList(t, "the topics read", s.Rows("SELECT topic FROM spillway_positions ORDER BY 1"), s.Name, late)
}

func TestWhereAJobStartsAndEnds(t *testing.T) {
	t.Parallel()
	const first = 1_700_000_000_000 // the messages 0 to 4 are a second apart
	for _, c := range []struct {
		name, source string
		// inherited is where another consumer has left the group, if not 0.
		inherited int64
		want      string
	}{
		{"by default", "", 0, "0 1 2 3 4"},
		{"after another consumer", "", 3, "3 4"},
		{"auto.offset.reset", "kafka.config { auto.offset.reset = latest }", 0, ""},
		{"earliest", "start_mode = earliest", 3, "0 1 2 3 4"},
		{"latest", "start_mode = latest", 3, ""},
		{"timestamp", fmt.Sprint("start_mode = timestamp, start_mode.timestamp = ", first+1500), 0, "2 3 4"},
		{"specific_offsets", `start_mode = specific_offsets, start_mode.offsets { "TOPIC-0" = 4 }`, 0, "4"},
		{"end_timestamp", fmt.Sprint("start_mode.end_timestamp = ", first+2500), 0, "0 1 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := sandbox(t, e2e.Options{}, idTable)
			for id := range 5 {
				s.ProduceRecords(&kgo.Record{Value: []byte(ids(id)[0]), Timestamp: time.UnixMilli(first + 1000*int64(id))})
			}
			s.Group = "old-" + s.Name
			if c.inherited > 0 {
				s.MoveOffset(s.Group, s.Name, c.inherited)
			}
			s.WriteJob(
				e2e.Job{
					Source: "schema = auto, consumer.group = " + s.Group + "\n" + strings.ReplaceAll(c.source, "TOPIC", s.Name),
				},
			)
			s.Run("run").Expect(0)
			want := strings.Fields(c.want)
			expectRows(t, s, want...)

			// From now on the job has a position, and its start mode says nothing.
			s.Produce(ids(5)...)
			s.Run("run").Expect(0)
			if c.name != "end_timestamp" {
				want = append(want, "5")
				e2e.EqualList(t, "the group's offsets", s.Committed(), 6)
			}
			expectRows(t, s, want...)
			expectLetters(t, s)
		})
	}
}

func TestAbortedTransactionsAreNotRead(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.Kafka), kgo.TransactionalID(s.Name))
	must(t, err)
	defer producer.Close()
	// The topic ends in an aborted transaction, so no row tells a BATCH run that it is done.
	for i, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), recordOn(s.Name, i), recordOn(s.Name, -1)).FirstErr())
		must(t, producer.EndTransaction(t.Context(), outcome))
	}
	e2e.Eventually(t, "the last marker", func() bool { return s.Ends(s.Name)[0] == 9 })
	s.WriteJob(e2e.Job{})
	s.Run("run").Expect(0)
	expectRows(t, s, "1")
	expectLetters(t, s, "4 SINK BAD_VALUE")
	status := s.Status()
	e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{Consumed: 2, Written: 1, Rejected: 1})
	e2e.Equal(t, "the lag", *status.Lag, 0)
}

func TestWithNoSchemaAMessageIsContent(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (content varchar(40))")
		s.Produce("plain text", `[ {"not": "parsed"}, {} ]`, "", "\xff\xfe")
		s.WriteJob(e2e.Job{Source: "format = json"})
		s.Run("run").Expect(0)
		e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY LENGTH(content)"), "plain text",
			`[ {"not": "parsed"}, {} ]`)
		expectLetters(t, s, "3 SINK BAD_VALUE content")
	})
}
