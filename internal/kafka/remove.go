package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const tombstoneTimeout = 15 * time.Second

// Cleanup is how Kafka removes a topic's records. It is the zero value for a topic that we may not describe.
type Cleanup struct {
	Deletes, Compacts bool
	// Retention is negative if records never expire.
	Retention time.Duration
	// Segment is how long a segment takes records. It expires only as a whole.
	Segment time.Duration
}

// IsKnown reports whether the cluster has described the topic.
func (c Cleanup) IsKnown() bool { return c.Deletes || c.Compacts }

// Cleanup describes a topic.
func (f *Fetcher) Cleanup(ctx context.Context, topic string) (Cleanup, error) {
	client, err := f.connect()
	if err != nil {
		return Cleanup{}, err
	}
	described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	settings := map[string]string{}
	for _, resource := range described {
		err = cmp.Or(err, resource.Err)
		for _, config := range resource.Configs {
			settings[config.Key] = config.MaybeValue()
		}
	}
	if err != nil && !isUntold(err) {
		return Cleanup{}, fmt.Errorf("read the settings of topic %s: %w", topic, err)
	}
	return Cleanup{
		Deletes:   strings.Contains(settings["cleanup.policy"], "delete"),
		Compacts:  strings.Contains(settings["cleanup.policy"], "compact"),
		Retention: millisSetting(settings["retention.ms"]),
		Segment:   millisSetting(settings["segment.ms"]),
	}, nil
}

// millisSetting is negative for a setting that is missing, or that stands for no limit.
func millisSetting(text string) time.Duration {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil || millis > math.MaxInt64/int64(time.Millisecond) {
		return -1
	}
	return time.Duration(millis) * time.Millisecond
}

// Walk visits the records that a topic holds now, one partition after another. A missing topic holds none.
func (f *Fetcher) Walk(ctx context.Context, topic string, visit func(*kgo.Record)) error {
	client, err := f.connect()
	if err != nil {
		return err
	}
	if exists, err := TopicExists(ctx, client, topic); err != nil || !exists {
		return err
	}
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return err
	}
	for partition := range int32(len(ends[topic])) {
		next := Place{Topic: topic, Partition: partition}
		for next.Offset < ends[topic][partition].Offset {
			stretch, err := f.Read(ctx, next)
			if err != nil {
				return err
			}
			if stretch.Next == next.Offset {
				break
			}
			for _, record := range stretch.Records {
				visit(record)
			}
			next.Offset = stretch.Next
		}
	}
	return nil
}

// DeleteBefore deletes all of a partition's records before a place.
func (f *Fetcher) DeleteBefore(ctx context.Context, place Place) error {
	client, err := f.connect()
	if err != nil {
		return err
	}
	var before kadm.Offsets
	before.AddOffset(place.Topic, place.Partition, place.Offset, -1)
	answers, err := kadm.NewClient(client).DeleteRecords(ctx, before)
	return cmp.Or(err, answers.Error())
}

// SendTombstones writes a record with no value under each of some keys.
func (f *Fetcher) SendTombstones(ctx context.Context, to Partition, keys []string) error {
	producer, err := kgo.NewClient(append(slices.Clone(f.options), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RecordRetries(3), kgo.AllowIdempotentProduceCancellation())...)
	if err != nil {
		return err
	}
	defer producer.Close()
	ctx, cancel := context.WithTimeout(ctx, tombstoneTimeout)
	defer cancel()
	records := make([]*kgo.Record, len(keys))
	for i, key := range keys {
		records[i] = &kgo.Record{Topic: to.Topic, Partition: to.Number, Key: []byte(key)}
	}
	return producer.ProduceSync(ctx, records...).FirstErr()
}

// IsForbidden reports whether a cluster is up, and does not allow us a request.
func IsForbidden(err error) bool {
	return err != nil && (isUntold(err) || errors.Is(err, kerr.PolicyViolation))
}
