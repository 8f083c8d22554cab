package dlq

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/chain"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/intake"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

// candidate is a letter that has been through today's decoder and chain.
type candidate struct {
	*letter
	record *kgo.Record
	intake.Outcome
	// obstacle says why the letter cannot be tried.
	obstacle string
}

// rereader takes letters from their messages to the rows that reach the sinks.
type rereader struct {
	repair  *repair
	reader  *intake.Reader
	fetcher *kafka.Fetcher
	// payload, unless nil, takes the place of the message's value.
	payload []byte
}

func newRereader(repair *repair, fetcher *kafka.Fetcher, payload []byte) *rereader {
	return &rereader{repair: repair, reader: intake.New(repair.lenient()), fetcher: fetcher, payload: payload}
}

// read returns candidates for the first letters, at least one, which are in their partition's order.
func (r *rereader) read(ctx context.Context, letters []*letter) ([]candidate, error) {
	letters, err := fetchMessages(ctx, r.fetcher, letters, readBytes)
	if err != nil {
		return nil, err
	}
	feed := r.repair.job.Source.FeedOf(letters[0].partition.Topic)
	candidates := make([]candidate, len(letters))
	var sources []format.Decoded
	for i, l := range letters {
		c := &candidates[i]
		if c.letter = l; l.original == nil && r.payload != nil {
			l.original = &original{}
		} else if l.original == nil {
			c.obstacle = messageGone
			continue
		}
		if i > 0 && messageID(l.id) == messageID(letters[i-1].id) && candidates[i-1].record != nil {
			c.record = candidates[i-1].record
		} else {
			if c.record = l.record(); r.payload != nil {
				c.record.Value = r.payload
			}
			if sources, err = r.reader.Decode(ctx, feed, c.record); err != nil {
				return nil, err
			}
		}
		r.transform(ctx, feed, c, r.own(l, sources))
	}
	return candidates, ctx.Err() // a transform may have failed only because of that
}

// own picks a letter's rows from its message's. A message that was one bad row may now be several good ones.
func (r *rereader) own(l *letter, sources []format.Decoded) []format.Decoded {
	switch count := int32(len(sources)); {
	case l.rows == 1, count == 1 && (r.payload != nil || sources[0].Rejection != nil):
		return slices.Clone(sources)
	case count == l.rows:
		return []format.Decoded{sources[l.index]}
	default:
		return []format.Decoded{{Rejection: row.Reject(row.Malformed, "",
			fmt.Sprintf("the letter is row %d of a message that had %d rows, and now has %d", l.index, l.rows, count))}}
	}
}

func (r *rereader) transform(ctx context.Context, feed int, c *candidate, sources []format.Decoded) {
	var rows []chain.Output
	for i := range sources {
		r.repair.apply(feed, &sources[i])
		if c.Outcome, rows = r.reader.Transform(ctx, feed, c.partition.Topic, &sources[i], rows); c.Failure == nil {
			continue
		}
		if c.Failure.Bug != nil {
			c.obstacle = fmt.Sprintf("transform %s failed: %v", c.Failure.Plugin, c.Failure.Bug)
		}
		return
	}
	c.Reached, c.Rows = row.Sink, rows
}
