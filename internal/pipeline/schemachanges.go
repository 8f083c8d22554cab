package pipeline

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
)

// SchemaChanges is what a stretch of a topic says about the source's tables.
type SchemaChanges struct {
	Alters   []event.Alter
	Cascades []event.Cascade
	// End is the offset after the stretch.
	End int64
}

// ReadSchemaChanges reads a topic's first partition, which is where Debezium and Canal report DDL. It starts at an
// offset, and stops at the end, or after a time unless that is zero. The job need not read the topic otherwise, and
// the topic need not exist.
func (s *SourceSettings) ReadSchemaChanges(
	ctx context.Context, feed int, topic string, from int64, until time.Time,
) (SchemaChanges, error) {
	changes := SchemaChanges{End: from}
	fetcher := kafka.NewFetcher(kafka.Options(s.Config))
	defer fetcher.Close()
	decoder := format.New(s.Feeds[feed].Format)
	for {
		stretch, err := fetcher.Read(ctx, kafka.Place{Topic: topic, Offset: changes.End})
		if err != nil || stretch.Next == changes.End {
			return changes, err
		}
		for _, record := range stretch.Records {
			if !until.IsZero() && record.Timestamp.After(until) {
				changes.End = record.Offset
				return changes, nil
			}
			decoded, err := decoder.DecodeRecord(ctx, record, nil)
			if err != nil {
				return SchemaChanges{}, err
			}
			for i := range decoded {
				if origin := eventOf(&decoded[i], record); origin.HasAlter() {
					changes.Alters = append(changes.Alters, origin.Alter())
				}
				changes.Cascades = append(changes.Cascades, decoded[i].Cascades...)
			}
		}
		changes.End = stretch.Next
	}
}

// WatchTopic calls grown whenever a topic's first partition gains messages from an offset on, until ctx ends.
func (s *SourceSettings) WatchTopic(ctx context.Context, topic string, from int64, grown func()) error {
	start := map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(from)}}
	client, err := kgo.NewClient(append(kafka.Options(s.Config), kgo.ConsumePartitions(start))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		if client.PollFetches(ctx).NumRecords() > 0 {
			grown()
		}
	}
	return nil
}
