package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spillway/spillway/internal/retry"
)

// These are single requests to a partition's leader. A consumer cannot tell an offset that is gone from
// one that is slow to come, and a leader's answer can.

const (
	// readPatience is how long a read is tried again, which covers a change of leader.
	readPatience = 3 * time.Second
	readPause    = 100 * time.Millisecond
)

// isolation is a fetch's isolation level.
type isolation int8

const (
	uncommitted isolation = iota
	committed
)

var (
	errNoPartition = errors.New("no such partition")
	errNoAnswer    = errors.New("the broker sent none of the records that it holds")
)

// Stretch is a run of a partition's offsets.
type Stretch struct {
	// Records share a buffer; see Detach.
	Records []*kgo.Record
	// Next is the offset after the run. It is the one asked for when the partition holds nothing from there on.
	Next int64

	bytesPerRecord int64
}

// Read returns up to a few megabytes of the committed records from a place on. Offsets that hold no record
// are passed over: transaction markers, aborted records, and what retention or compaction has removed.
func (f *Fetcher) Read(ctx context.Context, from Place) (Stretch, error) {
	return f.read(ctx, from, largestRead, committed)
}

func (f *Fetcher) read(ctx context.Context, from Place, size int32, level isolation) (Stretch, error) {
	client, err := f.connect()
	if err != nil {
		return Stretch{}, err
	}
	var stretch Stretch
	err = retry.Poll(ctx, readPause, readPatience, func() (bool, error) {
		l, err := f.leaderOf(ctx, client, from.log())
		if errors.Is(err, errNoPartition) {
			stretch = Stretch{Next: from.Offset}
			return true, nil
		}
		if err == nil {
			stretch, err = l.read(ctx, client, from, size, level)
		}
		if err == nil {
			return true, nil
		}
		f.forgetLeader(from.log())
		refusal, refused := errors.AsType[*kerr.Error](err)
		hopeless := refused && !refusal.Retriable || retry.IsPermanent(err)
		return hopeless, Final(fmt.Errorf("read topic %s, partition %d: %w", from.Topic, from.Partition, err))
	})
	if err != nil {
		return Stretch{}, err
	}
	return stretch, nil
}

// leader is the broker that serves a partition.
type leader struct {
	broker  *kgo.Broker
	topicID [16]byte
}

func (f *Fetcher) forgetLeader(log Place) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.leaders, log)
}

func (f *Fetcher) leaderOf(ctx context.Context, client *kgo.Client, log Place) (leader, error) {
	f.mu.Lock()
	l, known := f.leaders[log]
	f.mu.Unlock()
	if known {
		return l, nil
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &log.Topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return leader{}, err
	}
	if len(response.Topics) != 1 {
		return leader{}, errNoAnswer
	}
	topic := response.Topics[0]
	err = kerr.ErrorForCode(topic.ErrorCode)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException) {
		return leader{}, errNoPartition
	} else if err != nil {
		return leader{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	err = errNoPartition
	for _, partition := range topic.Partitions {
		if partition.Partition == log.Partition {
			err = kerr.LeaderNotAvailable
		}
		if partition.Leader >= 0 {
			f.leaders[Place{Topic: log.Topic, Partition: partition.Partition}] = leader{
				client.Broker(int(partition.Leader)),
				topic.TopicID,
			}
		}
	}
	l, known = f.leaders[log]
	if !known {
		return leader{}, err
	}
	return l, nil
}

func (l leader) read(
	ctx context.Context, client *kgo.Client, from Place, size int32, level isolation,
) (Stretch, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition = from.Partition
	partition.FetchOffset = from.Offset
	partition.PartitionMaxBytes = size
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = size
	request.IsolationLevel = int8(level)
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: from.Topic, TopicID: l.topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
	}
	response, err := request.RequestWith(ctx, l.broker)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return Stretch{}, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 { // as under a quota
		return Stretch{}, errNoAnswer
	}

	options := kgo.ProcessFetchPartitionOpts{Topic: from.Topic, Partition: from.Partition, Offset: from.Offset}
	if level == committed {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	answer := &response.Topics[0].Partitions[0]
	stretch, err := Unpack(client, options, answer)
	end := answer.HighWatermark
	if level == committed {
		end = answer.LastStableOffset
	}
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange):
		start, err := l.start(ctx, from)
		return Stretch{Next: max(start, from.Offset)}, err
	case err != nil:
		return Stretch{}, err
	case stretch.Next == from.Offset && from.Offset < end: // compaction keeps a log's last batch, so there is one to come
		return Stretch{}, errNoAnswer
	default:
		return stretch, nil
	}
}

// start returns the first offset that a partition still holds.
func (l leader) start(ctx context.Context, log Place) (int64, error) {
	const earliest = -2
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition = log.Partition
	partition.Timestamp = earliest
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{
		{Topic: log.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}},
	}
	response, err := request.RequestWith(ctx, l.broker)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, errNoAnswer
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}
