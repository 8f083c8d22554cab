package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/offsets"
)

const (
	sampledPartitions = 16
	sampleBytes       = 32 << 20
	sampleTimeout     = time.Minute
)

// span is the offsets that a partition holds.
type span struct {
	kafka.Place
	end int64
}

// Excerpt is some of a topic's messages.
type Excerpt struct {
	Records    []*kgo.Record
	Tombstones int
	// Partial is set unless it is the whole topic.
	Partial bool
}

// Sampler reads excerpts of many topics over the same connections. It joins no group.
type Sampler struct {
	client  *kgo.Client
	fetcher *kafka.Fetcher
}

// NewSampler connects to nothing yet.
func NewSampler(source kafka.Config) (*Sampler, error) {
	client, err := kafka.NewAdmin(source)
	if err != nil {
		return nil, err
	}
	return &Sampler{client: client, fetcher: kafka.NewFetcher(kafka.Options(source))}, nil
}

// Close ends the connections.
func (r *Sampler) Close() {
	r.fetcher.Close()
	r.client.Close()
}

// Topics returns those that a source reads, in order.
func (r *Sampler) Topics(ctx context.Context, subscription offsets.Subscription) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	topics, err := offsets.Topics(ctx, r.client, subscription)
	return slices.Sorted(slices.Values(topics)), err
}

// ShareOf returns how many messages to read of each of some topics.
func ShareOf(messages int, topics []string) int {
	return max(messages/max(len(topics), 1), minTopicSample)
}

// Sample is Sampler.Sample for a single topic.
func Sample(ctx context.Context, source pipeline.SourceSettings, topic string, count int) (*Excerpt, error) {
	sampler, err := NewSampler(source.Config)
	if err != nil {
		return nil, err
	}
	defer sampler.Close()
	return sampler.Sample(ctx, topic, count)
}

// Sample reads about count messages: half of them the oldest, with which a job starts, and half the newest, whose
// shape is the likeliest to last.
func (r *Sampler) Sample(ctx context.Context, topic string, count int) (*Excerpt, error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	spans, err := r.filledSpans(ctx, topic)
	if err != nil {
		return nil, err
	}
	taken := min(len(spans), sampledPartitions, count)
	e := &Excerpt{Partial: taken < len(spans)}
	for _, s := range spans[:taken] {
		share := (count + 2*taken - 1) / (2 * taken)
		bytes := sampleBytes / (2 * taken)
		s.Offset, err = e.read(ctx, r.fetcher, s, share, bytes)
		if err != nil {
			return nil, err
		}
		// A transaction's marker may take every other offset.
		if newest := s.end - 2*int64(share); newest > s.Offset {
			s.Offset = newest
			e.Partial = true
		}
		s.Offset, err = e.read(ctx, r.fetcher, s, 2*share, bytes)
		if err != nil {
			return nil, err
		}
		e.Partial = e.Partial || s.Offset < s.end
	}
	return e, nil
}

// read adds messages from the start of a span, and returns the offset at which it stopped.
func (e *Excerpt) read(ctx context.Context, fetcher *kafka.Fetcher, s span, count, bytes int) (int64, error) {
	for s.Offset < s.end {
		stretch, err := fetcher.Read(ctx, s.Place)
		if err != nil || stretch.Next <= s.Offset {
			return s.end, err
		}
		for _, record := range stretch.Records {
			if record.Value == nil {
				e.Tombstones++
			} else if len(record.Value) > 0 {
				e.Records = append(e.Records, kafka.Detach(record))
			}
			count--
			bytes -= len(record.Value)
			if count == 0 || bytes <= 0 {
				return record.Offset + 1, nil
			}
		}
		s.Offset = stretch.Next
	}
	return s.end, nil
}

func (r *Sampler) filledSpans(ctx context.Context, topic string) (spans []span, err error) {
	admin := kadm.NewClient(r.client)
	var starts, ends kadm.ListedOffsets
	starts, err = admin.ListStartOffsets(ctx, topic)
	if err == nil {
		ends, err = admin.ListCommittedOffsets(ctx, topic)
	}
	if err == nil {
		err = errors.Join(starts.Error(), ends.Error())
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, fmt.Errorf("topic %s does not exist", topic)
	} else if err != nil {
		return nil, fmt.Errorf("read topic %s: %w", topic, err)
	}
	for _, partition := range slices.Sorted(maps.Keys(ends[topic])) {
		start := starts[topic][partition].Offset
		end := ends[topic][partition].Offset
		if start < end {
			spans = append(spans, span{kafka.Place{Topic: topic, Partition: partition, Offset: start}, end})
		}
	}
	return spans, nil
}
