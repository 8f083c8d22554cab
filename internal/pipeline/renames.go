package pipeline

import (
	"context"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
)

// ReadRenames reads the topic in which Debezium reports a server's changes of schema, from an offset to its end. It
// also returns that end. The job need not read the topic otherwise, and the topic need not exist.
func (s *SourceSettings) ReadRenames(
	ctx context.Context, feed int, topic string, from int64,
) (renames []event.Rename, end int64, err error) {
	fetcher := kafka.NewFetcher(kafka.Options(s.Config))
	defer fetcher.Close()
	decoder := format.New(s.Feeds[feed].Format)
	for {
		stretch, err := fetcher.Read(ctx, kafka.Place{Topic: topic, Offset: from})
		if err != nil || stretch.Next == from {
			return renames, from, err
		}
		for _, record := range stretch.Records {
			decoded, err := decoder.DecodeRecord(ctx, record, nil)
			if err != nil {
				return nil, 0, err
			}
			renames = append(renames, decoded[0].Renames...)
		}
		from = stretch.Next
	}
}
