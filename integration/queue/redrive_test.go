//go:build integration

package queue

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// sentAfter describes the records of a topic from an offset on.
func sentAfter(s *e2e.Sandbox, offset int) (sent []string) {
	for _, record := range s.Read(s.Name)[offset:] {
		sent = append(sent, fmt.Sprintf("%s %s %s", record.Key, record.Value, record.Headers))
	}
	return sent
}

func TestRedriveSendsOurLettersBackOnce(t *testing.T) {
	t.Parallel()
	for _, handler := range []string{"dlq.format = json", "dlq.format = avro", "include_original_data = false"} {
		t.Run(handler, func(t *testing.T) {
			t.Parallel()
			s := newJob(t, e2e.Options{}, e2e.Job{Env: "error_handler { " + handler + " }"}, keylessNotes)
			single := keyed("k", "\xff{")
			many := keyed("m", "["+note(1, "ok")+","+note(2, "too long")+"]")
			single.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}
			s.ProduceRecords(single, many)
			s.Run("run").Expect(0)
			redrive := func(flags ...string) e2e.Result {
				return e2e.Run(t, append([]string{"dlq", "redrive", "--brokers", s.Kafka, "--topic", s.LetterTopic}, flags...)...)
			}

			redrive("--dry-run").Expect(3, "at least once", "unguarded")
			e2e.EqualList(t, "after a dry run", sentAfter(s, 2))
			redrive("--yes").Expect(3, "--force")
			e2e.EqualList(t, "after the first run", sentAfter(s, 2), "k \xff{ [{trace 7}]")
			s.DLQ("redrive", "--yes", "--force").Expect(0)
			redrive("--yes", "--force").Expect(0)
			e2e.EqualList(t, "after the others", sentAfter(s, 3), "m "+string(many.Value)+" []")
			e2e.EqualList(t, "the activity log", s.Rows("SELECT action, note, outcome FROM spillway_activity"),
				"redrive|from "+s.LetterTopic+" --force|1 sent back, 0 left")
		})
	}
}

func TestRedriveReadsKafkaConnectsLetters(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{})
	s.CreateTopic(s.LetterTopic, 1, nil)
	letter := keyed("k", "not JSON")
	letter.Topic = s.LetterTopic
	for _, header := range [][2]string{
		{"trace", "7"}, {"__connect.errors.topic", s.Name}, {"__connect.errors.partition", "0"},
		{"__connect.errors.offset", "41"},
		{"__connect.errors.stage", "VALUE_CONVERTER"},
		{"__connect.errors.exception.class.name", "org.apache.kafka.connect.errors.DataException"},
	} {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
	}
	s.Send(letter)
	for _, code := range []string{"ConnectException", "DataException", "DataException"} {
		e2e.Run(t, "dlq", "redrive", "--brokers", s.Kafka, "--topic", s.LetterTopic, "--code", code, "--yes").Expect(0)
	}
	e2e.EqualList(t, "what was sent", sentAfter(s, 0), "k not JSON [{trace 7}]")
}
