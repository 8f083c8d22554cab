//go:build integration

package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestAFedSpreadsheetKeepsTheOrderOfEachKey(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{Partitions: 3}, "CREATE TABLE t (id int PRIMARY KEY, total decimal(10,2))")
	lines := []string{"\uFEFFOrders;\r", "ID;Total\r"}
	for i := range 3000 {
		lines = append(lines, fmt.Sprintf("%d;%d,50\r", i%4, i))
	}
	s.WriteJob(
		e2e.Job{Source: `schema { fields { id = int, total = "decimal(10,2)" } }`, Sink: "table = t, primary_keys = [id]"},
	)
	s.Run("feed", inputFile(t, s, "in.csv", lines...), "--key", "id", "--decimal", "comma").
		Expect(0, "Sent 3,000 messages to "+s.Name)
	partitions := map[string]int32{}
	used := map[int32]bool{}
	for _, record := range s.Read(s.Name) {
		if known, seen := partitions[string(record.Key)]; seen && known != record.Partition {
			t.Fatalf("key %s is in two partitions", record.Key)
		}
		partitions[string(record.Key)] = record.Partition
		used[record.Partition] = true
	}
	e2e.Equal(t, "the keys are spread", len(used) > 1, true)
	s.Run("run").Expect(0)
	expectRows(t, s, "0|2996.50", "1|2997.50", "2|2998.50", "3|2999.50")
}

func TestFeedSaysHowFarItGot(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{Partitions: 2, TopicConfigs: map[string]string{"max.message.bytes": "2000"}})
	s.WriteJob(e2e.Job{})
	file := inputFile(t, s, "in.jsonl", `{"id":1.10}`, "{bad", `{"s":"`+strings.Repeat("x", 2000)+`"}`, `{"id":2}`)
	s.Run("feed", file).Expect(2, "in.jsonl:3", "max.message.bytes", "Sent 0 messages")
	s.Run("feed", inputFile(t, s, "ids.jsonl", ids(1)...), "--key", "di").Expect(2, "no message has a value for --key di")
	piped := e2e.Command{
		Args:  []string{"feed", s.JobFile, "-", "--json"},
		Stdin: "{\"id\":1.10}\n{bad\n" + strings.Repeat("x", 2000) + "\n{}",
	}
	e2e.Start(t, piped).Wait().Expect(2, "standard input:3", `"sent":2`)
	var values []string
	for _, record := range s.Read(s.Name) {
		values = append(values, fmt.Sprintf("%d %s", record.Partition, record.Value))
	}
	e2e.EqualList(t, "the topic", values, `0 {"id":1.10}`, "0 {bad")
}

func TestFeedReportsWhatTheBrokerRefuses(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(cluster.Close)
	cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		for _, topic := range request.(*kmsg.ProduceRequest).Topics {
			response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{
				Topic:      topic.Topic,
				TopicID:    topic.TopicID,
				Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.TopicAuthorizationFailed.Code}},
			})
		}
		return response, nil, true
	})
	s := sandbox(t, e2e.Options{Kafka: cluster.ListenAddrs()[0], SQL: e2e.SQLite, NoRedis: true})
	s.WriteJob(e2e.Job{})
	s.Run("feed", inputFile(t, s, "in.jsonl", ids(1, 2)...)).
		Expect(1, "Sent 0 messages", "from line 1", "TOPIC_AUTHORIZATION_FAILED")
}

func TestFeedChoosesAndCreatesATopicOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{})
	other := s.Name + "-other"
	s.DeleteAtEnd(other)
	s.WriteJob(e2e.Job{Source: fmt.Sprintf(`schema = auto, topic = "%s,%s"`, s.Name, other)})
	file := inputFile(t, s, "in.json", `[{"id":1},{"id":2}]`)
	s.Run("feed", file).Expect(2, "--topic")
	s.Run("feed", file, "--topic", "unread").Expect(2, "does not read topic unread")
	s.Run("feed", file, "--topic", other).Expect(1, "--create-topic")
	e2e.EqualList(t, "the missing topic", s.Ends(other))
	s.Run("feed", file, "--topic", other, "--create-topic", "--partitions", "2").Expect(0, "Sent 2 messages")
	e2e.EqualList(t, "the new topic", s.Ends(other), 2, 0)
}

func TestFilesForFramedTopics(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), idTable)
	_, registry := schemaRegistry(t, sr.Schema{Schema: `{"type":"object"}`, Type: sr.TypeJSON},
		sr.Schema{Schema: idAvroSchema})
	file := inputFile(t, s, "in.jsonl", ids(1)...)
	s.WriteJob(e2e.Job{Source: registry})
	s.Run("try", file).Expect(0, "1 written")
	s.Run("feed", file).Expect(2, "--schema-id")
	s.Run("feed", file, "--schema-id", "1").Expect(0)
	s.Run("run").Expect(0)
	expectRows(t, s, "1")

	s.WriteJob(e2e.Job{Source: "format = avro, " + registry})
	s.Run("try", file).Expect(2, "the job reads avro", "--as whole")
	s.Run("try", inputFile(t, s, "one.bin", framedWith(2, "\x0e")), "--as", "whole").Expect(0, `{"id":7}`)
}
