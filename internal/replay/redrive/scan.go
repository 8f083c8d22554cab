package redrive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
)

// scanner reads the dead-letter topic. Letters are spread over its partitions by id, so it merges those,
// to send messages in the order in which they failed.
type scanner struct {
	*Redrive
	decoder *decoder
	cursors []*cursor
}

// cursor is the place in one partition.
type cursor struct {
	next    kafka.Place
	end     int64
	waiting []*entry
}

func (r *Redrive) newScanner() *scanner {
	s := &scanner{Redrive: r, decoder: newDecoder(r.Registry)}
	for _, number := range slices.Sorted(maps.Keys(r.partitions)) {
		p := r.partitions[number]
		s.cursors = append(s.cursors,
			&cursor{next: kafka.Place{Topic: r.Topic, Partition: number, Offset: p.checkpoint.first}, end: p.end})
	}
	return s
}

// next returns nil at the end.
func (s *scanner) next(ctx context.Context) (*entry, error) {
	var earliest *cursor
	for _, c := range s.cursors {
		for len(c.waiting) == 0 && c.next.Offset < c.end {
			err := s.retry(ctx, "reading topic "+s.Topic, func(ctx context.Context) error { return s.fill(ctx, c) })
			if err != nil {
				return nil, err
			}
		}
		if len(c.waiting) > 0 && (earliest == nil || byFailure(c.waiting[0], earliest.waiting[0]) < 0) {
			earliest = c
		}
	}
	if earliest == nil {
		return nil, nil
	}
	e := earliest.waiting[0]
	earliest.waiting[0] = nil
	earliest.waiting = earliest.waiting[1:]
	return e, nil
}

// byFailure orders entries as their messages failed, after those that are unreadable.
func byFailure(a, b *entry) int {
	switch {
	case a.letter == nil:
		return -1
	case b.letter == nil:
		return 1
	}
	return cmp.Or(a.letter.occurred.Compare(b.letter.occurred),
		cmp.Compare(a.letter.source.Offset, b.letter.source.Offset))
}

func (s *scanner) fill(ctx context.Context, c *cursor) error {
	stretch, err := s.fetcher.Read(ctx, c.next)
	if err != nil {
		return err
	}
	if stretch.Next == c.next.Offset {
		return retry.Permanent(
			fmt.Errorf("partition %d of topic %s was deleted or cut short at offset %d", c.next.Partition, s.Topic,
				c.next.Offset),
		)
	}
	var entries []*entry
	for _, record := range stretch.Records {
		if record.Offset >= c.end {
			break
		}
		if record.Value == nil && !isFromConnect(record) && dlq.IsLetterID(string(record.Key)) {
			continue // the tombstone of an erased letter
		}
		e, err := s.decoder.decode(ctx, record)
		if err != nil {
			return err
		}
		entries = append(entries, e)
	}
	c.waiting = entries
	c.next.Offset = stretch.Next
	return nil
}
