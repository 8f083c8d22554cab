//go:build integration

package integration_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestALetterHasEveryFieldOfTheSchema(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, n int)")
		const message = `{ "id": "一", "n": "二" }`
		sent := time.Date(2023, time.May, 6, 7, 8, 9, 0, time.UTC)
		began := time.Now().Truncate(time.Second)
		s.ProduceRecords(&kgo.Record{Partition: 1, Value: []byte(`{"id":1}`)},
			&kgo.Record{Partition: 1, Value: []byte(message), Timestamp: sent})
		s.WriteJob(e2e.Job{Env: "job.id = 77"})
		s.Run("run").Expect(0)

		got := expectLetters(t, s, "1 SINK BAD_VALUE id,n")[0]
		want := e2e.Letter{
			ID:           got.ID,
			Stage:        "SINK",
			PluginType:   "SINK",
			PluginName:   "Jdbc",
			Table:        s.Name,
			JobID:        77,
			Message:      got.Message,
			Class:        "spillway.ValidationError",
			OriginalData: new(message),
			Occurred:     got.Occurred,
			Code:         "BAD_VALUE",
			Field:        "id,n",
			Count:        2,
			Topic:        s.Name,
			Partition:    1,
			Offset:       1,
			Timestamp:    sent,
			Value:        []byte(message),
			Headers:      []e2e.Header{},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the letter:\n got %+v\nwant %+v", got, want)
		}
		e2e.Contains(t, "its message", got.Message, "id ", "n ", "二")
		if got.Occurred.Before(began) || got.Occurred.After(time.Now()) || got.Occurred.Location() != time.UTC {
			t.Errorf("occur_time is %s, want a UTC time since %s", got.Occurred, began)
		}
		e2e.EqualList(
			t,
			"the error table",
			s.Rows(`SELECT job_id, source_table_path, error_message, original_data, stacktrace, error_field, error_count,
				source_partition, source_offset, substr(concat(source_timestamp), 1, 19), substr(concat(occur_time), 1, 19) FROM errors`),
			fmt.Sprintf("77|%s|%s|%s|NULL|id,n|2|1|1|2023-05-06 07:08:09|%s", s.Name, got.Message, message,
				got.Occurred.Format(time.DateTime)),
		)
	})
}

func TestALetterKeepsTheExactBytes(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		s.CreateTopic(s.LetterTopic, 1, map[string]string{"max.message.bytes": "600000"})
		records := []*kgo.Record{
			{Key: nil, Value: []byte("no key")},
			{Key: []byte{}, Value: []byte("an empty key")},
			{Key: []byte{0, 0xff}, Value: []byte{0xc3, 0x28, 0}, Headers: []kgo.RecordHeader{
				{Key: "trace", Value: []byte{1, 0xfe}}, {Key: "trace", Value: []byte{}}, {Key: "none"},
			}},
			{Key: []byte("large"), Value: []byte(strings.Repeat("ü", 150_000))},
			{Key: []byte("too large for the topic"), Value: []byte(strings.Repeat("x", 700_000))},
		}
		s.ProduceRecords(records...)
		s.WriteJob(e2e.Job{})
		s.Run("run").Expect(0)

		letters := expectLetters(t, s, "0", "1", "2", "3", "4")
		for i, record := range records[:4] {
			headers := []e2e.Header{}
			for _, header := range record.Headers {
				headers = append(headers, e2e.Header(header))
			}
			// DeepEqual tells nil from empty.
			if l := letters[i]; l.Truncated ||
				!reflect.DeepEqual([]any{l.Key, l.Value, l.Headers}, []any{record.Key, record.Value, headers}) {
				t.Errorf("letter %d: key %#v, value %.40q, headers %#v, truncated %v", i, l.Key, l.Value, l.Headers, l.Truncated)
			}
		}
		e2e.Equal(t, "original_data of bytes", orNull(letters[2].OriginalData),
			base64.StdEncoding.EncodeToString(records[2].Value))
		e2e.Equal(t, "original_data of a long text", orNull(letters[3].OriginalData), strings.Repeat("ü", 8192))
		if l := letters[4]; !l.Truncated || l.Value != nil || l.Key != nil {
			t.Errorf("the letter that is too large: truncated %v, key %q, %d bytes", l.Truncated, l.Key, len(l.Value))
		}
	})
}

func TestAvroLettersFollowThePublishedSchema(t *testing.T) {
	t.Parallel()
	schema, err := os.ReadFile("../dlq/letter.avsc")
	must(t, err)
	codec, err := goavro.NewCodec(string(schema))
	must(t, err)
	s := sandbox(t, e2e.Embedded(t), idTable)
	sent := time.UnixMilli(1_700_000_000_123).UTC()
	s.Produce(ids(1)...)
	s.ProduceRecords(
		&kgo.Record{Value: []byte(`{"id":1}`), Timestamp: sent, Headers: []kgo.RecordHeader{{Key: "try", Value: []byte{2}}}},
	)
	s.WriteJob(e2e.Job{Env: "error_handler { dlq { format = avro } }"})
	s.Run("run").Expect(0)

	records := s.Read(s.LetterTopic)
	if len(records) != 1 {
		t.Fatalf("got %d letters, want 1", len(records))
	}
	letter, rest, err := codec.NativeFromBinary(records[0].Value)
	must(t, err)
	e2e.Equal(t, "bytes after the letter", len(rest), 0)
	for field, want := range map[string]any{
		"error_id": string(records[0].Key), "error_stage": "SINK", "error_code": "DUPLICATE_KEY", "source_topic": s.Name,
		"source_offset": int64(1), "source_timestamp": goavro.Union("long.timestamp-millis", sent), "stacktrace": nil,
		"truncated":    false,
		"original_key": nil, "original_value": goavro.Union("bytes", []byte(`{"id":1}`)),
		"original_data": goavro.Union("string", `{"id":1}`),
		"original_headers": goavro.Union("array",
			[]any{map[string]any{"key": "try", "value": goavro.Union("bytes", []byte{2})}}),
	} {
		if got, present := letter.(map[string]any)[field]; !present || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, want %#v", field, got, want)
		}
	}
}

func TestTheLetterTopicIsCreatedWithItsSettings(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	other := s.Name + ".other"
	s.DeleteAtEnd(other)
	s.Produce("{", `{"id":"x"}`)
	s.WriteJob(
		e2e.Job{
			Env: fmt.Sprintf(
				"sink_error_handler { dlq { topic = %q, partitions = 3, replication_factor = 1, retention = 36h } }", other),
		},
	)
	s.Run("run").Expect(0)
	e2e.Equal(t, "partitions", len(s.Ends(other)), 3)
	e2e.Equal(t, "the retention asked for", s.TopicConfig(other, "retention.ms"),
		fmt.Sprint((36 * time.Hour).Milliseconds()))
	e2e.Equal(t, "the default retention", s.TopicConfig(s.LetterTopic, "retention.ms"),
		fmt.Sprint((30 * 24 * time.Hour).Milliseconds()))
}

func TestTheGroupOffsetWaitsForTheLetter(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{}, idTable)
	s.CreateTopic(s.LetterTopic, 1, map[string]string{"max.message.bytes": "80"}) // no letter is that small
	s.WriteJob(e2e.Job{Streaming: true})
	s.Produce(ids(0, 1, -1, 3)...)
	member := s.StartMember()
	awaitCommitted(t, s, 2)
	e2e.Eventually(t, "the status to name the topic", func() bool {
		status := s.Status()
		return status.State == "stalled" && strings.Contains(status.Reason, s.LetterTopic)
	})
	// Later batches are further chances to commit too much.
	for id := 4; id < 7; id++ {
		s.Produce(ids(id)...)
		e2e.Eventually(t, "a later row to land", func() bool { return s.Count("t") == id })
		e2e.EqualList(t, "the group's offsets", s.Committed(), 2)
	}
	e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 7, Written: 6, Rejected: 1})
	e2e.EqualList(t, "the group's offsets", s.Committed(), 2)
	e2e.EqualList(t, "the end of the dead-letter topic", s.Ends(s.LetterTopic), 0)

	s.SetTopicConfig(s.LetterTopic, "max.message.bytes", "1000000")
	awaitCommitted(t, s, 7)
	expectLetters(t, s, "2 SINK BAD_VALUE id")
	member.Stop(syscall.SIGTERM).Expect(0)
}
