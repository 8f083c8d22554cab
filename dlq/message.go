package dlq

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/kafka"
)

// MaxInline is the largest message that is stored in its letter's own row.
const MaxInline = 4 << 10

// WithinBytes returns the first letters, at least one, whose stored messages take about so much memory.
func WithinBytes(letters []*Letter, limit int) []*Letter {
	size := 0
	for i, l := range letters {
		if i == 0 || MessageID(l.ID) != MessageID(letters[i-1].ID) {
			size += l.Size
			if size > limit && i > 0 {
				return letters[:i]
			}
		}
	}
	return letters
}

// Place returns where the letter's message is in Kafka.
func (l *Letter) Place() kafka.Place {
	return kafka.Place{Topic: l.Partition.Topic, Partition: l.Partition.Number, Offset: l.Offset}
}

// FetchMessages reads from the source topic the messages that were not stored, and returns the first letters,
// as many as take about so much memory. One whose message is gone is left without.
func FetchMessages(ctx context.Context, fetcher *kafka.Fetcher, letters []*Letter, limit int) ([]*Letter, error) {
	// Their sizes are unknown, so the reads start small and grow while the messages are small.
	done := 0
	size := 0
	for stride := 8; done < len(letters) && size < limit; stride *= 4 {
		next := letters[done:min(done+stride, len(letters))]
		var places []kafka.Place
		for _, l := range next {
			if l.Size < 0 && !l.Lost {
				places = append(places, l.Place())
			}
		}
		records, err := fetcher.Fetch(ctx, places)
		if err != nil {
			return nil, fmt.Errorf("read messages from the source topic: %w", err)
		}
		for _, l := range next {
			record := records[l.Place()]
			if l.Size >= 0 || l.Lost || record == nil {
				continue
			}
			// A topic that was made again has other messages at the same offsets, which their timestamps show.
			// The record of a purged letter has no time.
			if l.SourceTime.IsZero() || record.Timestamp.UnixMilli() == l.SourceTime.UnixMilli() {
				l.SourceTime = record.Timestamp
				l.Original = originalOf(record)
				size += l.Original.size()
			}
		}
		done += len(next)
		if size/done*stride*4 > limit {
			stride = max(stride/4, 1)
		}
	}
	return letters[:done], nil
}

// MessageGone says why a letter can be neither shown in full nor replayed.
const MessageGone = "the message was not stored, as include_original_data was false, " +
	"and the source topic no longer has it"

// ErasedMessageGone says the same of a letter that shared its message with an erased one.
const ErasedMessageGone = "the message was erased with another of its letters, and the source topic no longer has it"
