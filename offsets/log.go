package offsets

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spillway/spillway/internal/kafka"
)

// Log is what Kafka holds of one partition.
type Log struct {
	TopicID string
	Start   int64
	// End is as far as a read-committed consumer can read now.
	End int64
	// LeaderEpoch rises with each election.
	LeaderEpoch int32

	// highWatermark is past End while a transaction is open.
	highWatermark int64
	topicID       [16]byte
	leader        int32
}

// Logs describes partitions.
type Logs map[kafka.Partition]Log

// Subscription says which topics a job reads.
type Subscription struct {
	// Topics are those that the job lists. Pattern is nil unless it has one, and then matches every topic that is read.
	Topics  []string
	Pattern *regexp.Regexp
	// Excluded are the job's dead-letter topics, which it must never read, and its exclude_topics.
	Excluded []string
}

// Topics returns the topics that a job reads now. A listed topic that does not exist is an error.
func Topics(ctx context.Context, client *kgo.Client, s Subscription) ([]string, error) {
	asked := s.Topics
	if s.Pattern != nil {
		asked = nil // all, also if some feeds list theirs
	}
	details, err := kadm.NewClient(client).ListTopics(ctx, asked...)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	if s.Pattern != nil {
		return slices.DeleteFunc(details.Names(), func(topic string) bool {
			return !s.Pattern.MatchString(topic) || slices.Contains(s.Excluded, topic)
		}), nil
	}
	for _, topic := range s.Topics {
		if detail, found := details[topic]; !found || detail.Err != nil {
			return nil, topicError(topic, detail.Err)
		}
	}
	return s.Topics, nil
}

// ErrNoTopic is wrapped by the error for a topic that does not exist.
var ErrNoTopic = errors.New("does not exist")

func topicError(topic string, err error) error {
	if err == nil || errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("topic %s %w", topic, ErrNoTopic)
	}
	return fmt.Errorf("topic %s: %w", topic, err)
}

// ReadLogs describes every partition of the topics.
func ReadLogs(ctx context.Context, client *kgo.Client, topics []string) (Logs, error) {
	logs := Logs{}
	if len(topics) == 0 {
		return logs, nil
	}
	admin := kadm.NewClient(client)
	details, err := admin.ListTopics(ctx, topics...)
	if err != nil {
		return nil, fmt.Errorf("describe topics: %w", err)
	}
	for _, topic := range details {
		if topic.Err != nil {
			return nil, topicError(topic.Topic, topic.Err)
		}
		for _, partition := range topic.Partitions {
			logs[kafka.Partition{Topic: topic.Topic, Number: partition.Partition}] = Log{
				TopicID:     hex.EncodeToString(topic.ID[:]),
				LeaderEpoch: partition.LeaderEpoch,
				topicID:     topic.ID,
				leader:      partition.Leader,
			}
		}
	}
	for _, bound := range []struct {
		list func(context.Context, ...string) (kadm.ListedOffsets, error)
		set  func(*Log, int64)
	}{
		{admin.ListStartOffsets, func(log *Log, offset int64) { log.Start = offset }},
		{admin.ListCommittedOffsets, func(log *Log, offset int64) { log.End = offset }},
		{admin.ListEndOffsets, func(log *Log, offset int64) { log.highWatermark = offset }},
	} {
		listed, err := bound.list(ctx, topics...)
		found, err := logs.pick(listed, err)
		if err != nil {
			return nil, err
		}
		for partition, log := range logs {
			bound.set(&log, found[partition])
			logs[partition] = log
		}
	}
	return logs, nil
}

// pick returns a listed offset for every partition.
func (logs Logs) pick(listed kadm.ListedOffsets, err error) (map[kafka.Partition]int64, error) {
	if err != nil {
		return nil, fmt.Errorf("list offsets: %w", err)
	}
	offsets := make(map[kafka.Partition]int64, len(logs))
	for partition := range logs {
		entry, found := listed.Lookup(partition.Topic, partition.Number)
		if !found {
			entry.Err = kerr.UnknownTopicOrPartition
		}
		if entry.Err != nil {
			return nil, fmt.Errorf("list the offsets of %s: %w", partition, entry.Err)
		}
		offsets[partition] = entry.Offset
	}
	return offsets, nil
}

// Partitions returns the partitions in order.
func (logs Logs) Partitions() []kafka.Partition {
	return slices.SortedFunc(maps.Keys(logs), ComparePartitions)
}

// After returns each partition's first offset at or after a time, or its end.
func (logs Logs) After(ctx context.Context, client *kgo.Client, t time.Time) (map[kafka.Partition]int64, error) {
	if len(logs) == 0 {
		return map[kafka.Partition]int64{}, nil
	}
	offsets, err := logs.pick(
		kadm.NewClient(client).ListOffsetsAfterMilli(ctx, t.UnixMilli(), kafka.TopicsOf(logs.Partitions())...),
	)
	for partition, offset := range offsets {
		if offset < 0 || offset > logs[partition].End {
			offsets[partition] = logs[partition].End
		}
	}
	return offsets, err
}

// IsEmptyRange reports whether compaction has left a partition no record at or after from and before
// end. A consumer cannot tell that from a slow broker, as neither gives it anything.
func IsEmptyRange(
	ctx context.Context, client *kgo.Client, partition kafka.Partition, log Log, from, end int64,
) (bool, error) {
	const readCommitted = 1
	for from < end {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition = partition.Number
		wanted.FetchOffset = from
		wanted.PartitionMaxBytes = 1 << 16
		request := kmsg.NewPtrFetchRequest()
		request.IsolationLevel = readCommitted
		request.MaxBytes = 1 << 16
		request.Topics = []kmsg.FetchRequestTopic{
			{Topic: partition.Topic, TopicID: log.topicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}},
		}
		response, err := request.RequestWith(ctx, client.Broker(int(log.leader)))
		if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return false, err
		}
		raw := &response.Topics[0].Partitions[0]
		fetched, err := kafka.Unpack(client, kgo.ProcessFetchPartitionOpts{
			KeepControlRecords: true,
			Offset:             from,
			IsolationLevel:     kgo.ReadCommitted(),
			Topic:              partition.Topic,
			Partition:          partition.Number,
		}, raw)
		switch {
		case err != nil:
			return false, err
		case len(fetched.Records) > 0:
			return fetched.Records[0].Offset >= end, nil
		case fetched.Next == from:
			return len(raw.RecordBatches) == 0 && raw.LastStableOffset >= end, nil
		}
		from = fetched.Next
	}
	return true, nil
}
