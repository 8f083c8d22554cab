package replay

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// candidate is a letter that has been through today's decoder and chain.
type candidate struct {
	*dlq.Letter
	record  *kgo.Record
	sources []pipeline.Source
	pipeline.Outcome
	trace chain.Trace
	// obstacle says why the letter cannot be tried.
	obstacle string
	// keeps is nil unless the row is repaired. It reports whether a key is still the one that the message was about.
	keeps func(sqlsink.Key) bool
	// patched is what a patch has changed in the row.
	patched       []assignment
	hidesCascades bool
	// screening is that of the latest round.
	screening screening
}

// unit returns all of the letter's rows for the sinks.
func (c *candidate) unit() sink.Unit {
	return sink.Unit{
		Topic:         c.Partition.Topic,
		Partition:     c.Partition.Number,
		Record:        c.record,
		Event:         c.Event,
		Rows:          c.Rows,
		HidesCascades: c.hidesCascades,
		IsLetter:      true,
	}
}

// rereader takes letters from their messages to the rows that reach the sinks.
type rereader struct {
	repair  *repair
	reader  *pipeline.Reader
	fetcher *kafka.Fetcher
	// payload, unless nil, takes the place of the message's value.
	payload []byte
	force   bool
}

func newRereader(repair *repair, fetcher *kafka.Fetcher, options Params) *rereader {
	reader := pipeline.New(repair.lenient())
	if reader.Memory != nil {
		reader.Memory.Replaying = true
	}
	return &rereader{repair: repair, reader: reader, fetcher: fetcher, payload: options.Payload, force: options.Force}
}

// read returns candidates for the first letters, at least one, which are in their partition's order.
func (r *rereader) read(ctx context.Context, letters []*dlq.Letter) ([]candidate, error) {
	if r.reader.Memory != nil {
		letters = letters[:1] // the state that the next one reads depends on whether this one is written
	}
	letters, err := dlq.FetchMessages(ctx, r.fetcher, letters, dlq.MaxReadBytes)
	if err != nil {
		return nil, err
	}
	r.reader.EndBatch()
	topic := letters[0].Partition.Topic
	feed := r.repair.job.Pipeline.Source.FeedOf(topic)
	from := r.repair.job.Pipeline.Source.Feeds[feed]
	isStillRead := slices.Contains(from.Topics, topic) || from.Pattern != nil && from.Pattern.MatchString(topic)
	// Another topic's format and table may put the row where it does not belong.
	foreign := !r.force && !isStillRead
	candidates := make([]candidate, len(letters))
	var sources []format.Decoded
	for i, l := range letters {
		c := &candidates[i]
		c.Letter = l
		switch {
		case foreign:
			c.obstacle = "the job no longer reads " + topic + "; put that topic back in the job file, or use a forced replay " +
				"to treat the message as one from the job's first topic"
			continue
		case from.Format.KeyFormat == "" && strings.Contains(l.Message, format.DoubtedKey):
			c.obstacle = format.DoubtedKey // this decoder has not seen the other keys, and would take it for text
			continue
		case l.Original == nil && r.payload != nil:
			l.Original = &dlq.Original{}
		case l.Original == nil && l.Erased != dlq.NotErased:
			c.obstacle = dlq.ErasedMessageGone
			continue
		case l.Original == nil:
			c.obstacle = dlq.MessageGone
			continue
		case l.SourceRows == dlq.TotalRows:
			r.readTotal(feed, c)
			continue
		}
		if r.payload != nil || len(r.repair.targets) > 0 {
			c.keeps = func(key sqlsink.Key) bool {
				return r.keepsKey(l.Original, key) && vouchesFor(l.Original, key, c.patched)
			}
		}
		if i > 0 && dlq.MessageID(l.ID) == dlq.MessageID(letters[i-1].ID) && candidates[i-1].record != nil {
			c.record = candidates[i-1].record
		} else {
			c.record = l.Record()
			if r.payload != nil {
				c.record.Value = r.payload
			}
			sources, err = r.reader.Decode(ctx, feed, c.record)
			if err != nil {
				return nil, err
			}
		}
		r.addSources(feed, c, sources)
		if r.reader.Memory != nil {
			continue // a chain that keeps state runs later, once the partition is locked
		}
		if err := r.transform(ctx, c, nil); err != nil {
			return nil, err
		}
	}
	return candidates, ctx.Err() // a transform may have failed only because of that
}

// addSources gives a candidate its own rows from among its message's, and repairs them.
func (r *rereader) addSources(feed int, c *candidate, decoded []format.Decoded) {
	for i, source := range r.own(c.Letter, decoded) {
		c.patched = append(c.patched, r.repair.apply(feed, &source)...)
		c.hidesCascades = r.repair.job.Pipeline.Source.Feeds[feed].Format.HidesCascades(source.Origin)
		c.sources = append(c.sources,
			pipeline.Source{Decoded: source, Feed: feed, Record: c.record, Index: c.Index + int32(i)})
	}
}

// keepsKey reports whether each part of a repaired row's key is untouched, or is one that its message already had.
func (r *rereader) keepsKey(o *dlq.Original, key sqlsink.Key) bool {
	for column, text := range key.Parts() {
		sets := func(a assignment) bool { return a.mayBe(column, text) }
		mayBeRepaired := r.payload != nil || slices.ContainsFunc(r.repair.assignments, sets)
		if mayBeRepaired && !Mentions(o, column, text) {
			return false
		}
	}
	return true
}

// Mentions reports whether a value is the message's key, or is in its JSON under a name. The JSON may be broken.
func Mentions(o *dlq.Original, name, value string) bool {
	member, err := regexp.Compile(
		`"(?i:` + regexp.QuoteMeta(name) + `)"\s*:\s*("` + regexp.QuoteMeta(value) + `"|` + regexp.QuoteMeta(value) +
			`\s*([,}]|$))`,
	)
	return strings.Trim(string(o.Key), `"`) == value || err == nil && (member.Match(o.Key) || member.Match(o.Value))
}

// own picks a letter's rows from its message's. A message that was one bad row may now be several good ones.
func (r *rereader) own(l *dlq.Letter, sources []format.Decoded) []format.Decoded {
	count := int32(len(sources))
	isReplacedOrUnreadable := count == 1 && (r.payload != nil || sources[0].Rejection != nil)
	switch {
	case l.SourceRows == 1, isReplacedOrUnreadable:
		return slices.Clone(sources)
	case count == l.SourceRows:
		return []format.Decoded{sources[l.Index]}
	default:
		return []format.Decoded{{Rejection: row.Reject(row.Malformed, "",
			fmt.Sprintf("the letter is row %d of a message that had %d rows, and now has %d", l.Index, l.SourceRows, count))}}
	}
}

// transform runs a candidate through the chain without changing the transforms' state. The changes are left in its
// trace, to be kept only if the letter is written.
func (r *rereader) transform(ctx context.Context, c *candidate, load pipeline.Load) (err error) {
	c.Outcome, c.trace, err = r.reader.Finish(ctx, load, c.sources...)
	if err != nil {
		return err
	}
	c.obstacle = ""
	if c.Failure != nil && c.Failure.Bug != nil {
		c.obstacle = fmt.Sprintf("transform %s failed: %v", c.Failure.Plugin, c.Failure.Bug)
	}
	return nil
}
