package redrive

import (
	"context"

	"github.com/spillway/spillway/internal/kafka"
)

// Of the many letters of one message, only the first have its bytes. When the source topic has lost the
// message, the others get it from one of those.

// sourceMessage names a message. A topic that was made again uses its offsets again, at other times.
type sourceMessage struct {
	place     kafka.Place
	timestamp int64
}

func (l *letter) sourceMessage() sourceMessage {
	return sourceMessage{place: l.source, timestamp: l.sourceTime.UnixMilli()}
}

// copyFinder finds the letters that have the bytes of a message with several rows.
type copyFinder struct {
	*Redrive
	decoder *decoder
	// places is nil until the dead-letter topic has been read for them.
	places map[sourceMessage]kafka.Place
	// last spares reading one message again for each of its letters.
	last *letter
}

// find returns nil if no letter has the message.
func (c *copyFinder) find(ctx context.Context, l *letter) (*message, error) {
	if l.rows <= 1 {
		return nil, nil
	}
	wanted := l.sourceMessage()
	if c.last != nil && c.last.sourceMessage() == wanted {
		return c.last.message, nil
	}
	if c.places == nil {
		if err := c.readPlaces(ctx); err != nil {
			return nil, err
		}
	}
	place, known := c.places[wanted]
	if !known {
		return nil, nil
	}
	records, err := c.fetcher.Fetch(ctx, []kafka.Place{place})
	if err != nil || records[place] == nil {
		return nil, err
	}
	e, err := c.decoder.decode(ctx, records[place])
	if err != nil || e.letter == nil {
		return nil, err
	}
	c.last = e.letter
	return e.letter.message, nil
}

func (c *copyFinder) readPlaces(ctx context.Context) error {
	places := map[sourceMessage]kafka.Place{}
	for number, p := range c.partitions {
		next := kafka.Place{Topic: c.Topic, Partition: number}
		for next.Offset < p.end {
			stretch, err := c.fetcher.Read(ctx, next)
			if err != nil {
				return err
			}
			if stretch.Next == next.Offset {
				break
			}
			for _, record := range stretch.Records {
				e, err := c.decoder.decode(ctx, record)
				if err != nil {
					return err
				}
				if l := e.letter; l != nil && l.rows > 1 && l.message != nil {
					places[l.sourceMessage()] = kafka.Place{Topic: c.Topic, Partition: number, Offset: record.Offset}
				}
			}
			next.Offset = stretch.Next
		}
	}
	c.places = places
	return nil
}
