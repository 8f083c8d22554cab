package starter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/kafka"
)

const (
	sampledPartitions = 16
	sampleBytes       = 32 << 20
)

// span is the offsets that a partition holds.
type span struct {
	kafka.Place
	end int64
}

// sample returns about count of a topic's newest messages, whose shape is the likeliest to last. It joins no group.
func sample(ctx context.Context, source job.Source, count int) (records []*kgo.Record, err error) {
	spans, err := filledSpans(ctx, source)
	if err != nil {
		return nil, err
	}
	fetcher := kafka.NewFetcher(kafka.Options(source))
	defer fetcher.Close()
	spans = spans[:min(len(spans), sampledPartitions, count)]
	for _, s := range spans {
		share := (count + len(spans) - 1) / len(spans)
		// Markers and compaction leave offsets that hold nothing, so a stretch may have to start further back.
		var found []*kgo.Record
		for back, whole := int64(share), false; len(found) <= share/4 && !whole; back *= 8 {
			tail := s
			tail.Offset, whole = max(s.Offset, s.end-back), s.end-back <= s.Offset
			var full bool
			if found, full, err = readSpan(ctx, fetcher, tail, share, sampleBytes/len(spans)); err != nil {
				return nil, err
			}
			whole = whole || full
		}
		records = append(records, found...)
	}
	return records, nil
}

func readSpan(ctx context.Context, fetcher *kafka.Fetcher, s span, count, bytes int) (records []*kgo.Record, full bool, err error) {
	for s.Offset < s.end {
		stretch, err := fetcher.Read(ctx, s.Place)
		if err != nil || stretch.Next <= s.Offset {
			return records, false, err
		}
		for _, record := range stretch.Records {
			if len(record.Value) == 0 {
				continue
			}
			if records, bytes = append(records, kafka.Detach(record)), bytes-len(record.Value); len(records) == count || bytes <= 0 {
				return records, true, nil
			}
		}
		s.Offset = stretch.Next
	}
	return records, false, nil
}

func filledSpans(ctx context.Context, source job.Source) (spans []span, err error) {
	client, err := kafka.NewAdmin(source)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	admin, topic := kadm.NewClient(client), source.Topics[0]
	var starts, ends kadm.ListedOffsets
	if starts, err = admin.ListStartOffsets(ctx, topic); err == nil {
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
		if start, end := starts[topic][partition].Offset, ends[topic][partition].Offset; start < end {
			spans = append(spans, span{kafka.Place{Topic: topic, Partition: partition, Offset: start}, end})
		}
	}
	return spans, nil
}
