package pipeline

import (
	"context"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
)

// SchemaChanges is what a stretch of a topic says about the source's tables.
type SchemaChanges struct {
	Renames  []event.Rename
	Cascades []event.Cascade
	// End is the offset after the stretch.
	End int64
}

// ReadSchemaChanges reads the topic in which Debezium reports a server's changes of schema, from an offset to its end.
// The job need not read the topic otherwise, and the topic need not exist.
func (s *SourceSettings) ReadSchemaChanges(
	ctx context.Context, feed int, topic string, from int64,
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
			decoded, err := decoder.DecodeRecord(ctx, record, nil)
			if err != nil {
				return SchemaChanges{}, err
			}
			changes.Renames = append(changes.Renames, decoded[0].Renames...)
			changes.Cascades = append(changes.Cascades, decoded[0].Cascades...)
		}
		changes.End = stretch.Next
	}
}
