package redrive

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/kafka"
)

// judge decides which letters go.
type judge struct {
	*Redrive
	// seen holds the run's letters and messages.
	seen map[digest]struct{}
	// partitionCounts holds zero for a topic that is missing.
	partitionCounts map[string]int
	copies          *copyFinder
}

type digest [16]byte

func (r *Redrive) newJudge() *judge {
	copies := &copyFinder{Redrive: r, decoder: newDecoder(r.Registry)}
	return &judge{Redrive: r, seen: map[digest]struct{}{}, partitionCounts: map[string]int{}, copies: copies}
}

// isRepeat reports whether the run has seen these parts before.
func (j *judge) isRepeat(label string, parts ...[]byte) bool {
	hash := sha256.New()
	hash.Write([]byte(label))
	for _, part := range parts {
		fmt.Fprint(hash, len(part), part == nil)
		hash.Write(part)
	}
	sum := digest(hash.Sum(nil))
	_, isSeen := j.seen[sum]
	j.seen[sum] = struct{}{}
	return isSeen
}

// screen settles what the record alone settles.
func (j *judge) screen(e *entry) {
	switch l := e.letter; {
	case j.partitions[e.partition].checkpoint.hasDealtWith(e):
		e.outcome = sentEarlier
	case l == nil:
	case !j.Filter.matches(l), l.erased, j.IsErased != nil && j.IsErased(l.id):
		e.outcome = passedOver
	case j.isRepeat(fmt.Sprint("letter ", l.message == nil), []byte(l.id)): // a whole copy may follow a truncated one
		e.outcome = repeated
	case l.rows < 0:
		e.leave(Gone, "letter %s holds a window's total, which no topic had; use dlq replay", l.id)
	case l.saysManyRows() && !j.Force:
		e.leave(ManyRows, "row %d of %s", l.index, describe(l.source))
	}
}

func describe(p kafka.Place) string {
	return fmt.Sprintf("the message at %s/%d/%d", p.Topic, p.Partition, p.Offset)
}

// decide returns the entries of a screened batch that are to be sent, and settles the others.
func (j *judge) decide(ctx context.Context, batch []*entry) (outgoing []*entry, _ error) {
	if err := j.fetchMissing(ctx, batch); err != nil {
		return nil, err
	}
	for _, e := range batch {
		if e.outcome != undecided {
			continue
		}
		l := e.letter
		partitions, err := j.partitionCount(ctx, l.source.Topic)
		switch {
		case err != nil:
			return nil, err
		case !j.Force && l.looksLikeManyRows():
			e.leave(ManyRows, "row %d of %s", l.index, describe(l.source))
		case int(l.source.Partition) >= partitions:
			e.leave(NoDestination, "there is no partition %d of topic %s", l.source.Partition, l.source.Topic)
		// The place alone would not do: a topic that was made again uses its offsets again.
		case j.isRepeat(fmt.Sprint("message ", l.source, l.sourceTime.UnixMilli(), " "), l.message.key, l.message.value):
			e.outcome = repeated
		default:
			outgoing = append(outgoing, e)
		}
	}
	slices.SortStableFunc(outgoing, byFailure) // each stage publishes its letters on its own
	return outgoing, nil
}

func (j *judge) partitionCount(ctx context.Context, name string) (int, error) {
	if count, known := j.partitionCounts[name]; known {
		return count, nil
	}
	err := j.retry(ctx, "topic "+name, func(ctx context.Context) error {
		topic, err := j.describe(ctx, name)
		j.partitionCounts[name] = len(topic.Partitions)
		return err
	})
	return j.partitionCounts[name], err
}

// fetchMissing reads from the source topics the messages that letters lack.
func (j *judge) fetchMissing(ctx context.Context, batch []*entry) error {
	var lacking []*entry
	var places []kafka.Place
	for _, e := range batch {
		if e.outcome == undecided && e.letter.message == nil {
			lacking = append(lacking, e)
			places = append(places, e.letter.source)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return j.retry(ctx, "reading the source topics", func(ctx context.Context) error {
		found, err := j.fetcher.Fetch(ctx, places)
		if err != nil {
			return err
		}
		for _, e := range lacking {
			l := e.letter
			record := found[l.source]
			if record == nil || record.Timestamp.UnixMilli() != l.sourceTime.UnixMilli() {
				l.message, err = j.copies.find(ctx, l)
				if err != nil {
					return err
				}
			}
			switch {
			case l.message != nil:
			case record == nil:
				e.leave(Gone, "%s has been deleted", describe(l.source))
			case l.sourceTime.IsZero():
				e.leave(Gone, "the letter has no timestamp by which to know %s for its own", describe(l.source))
			case record.Timestamp.UnixMilli() != l.sourceTime.UnixMilli():
				e.leave(Gone, "%s is another one, with another timestamp", describe(l.source))
			default:
				l.message = &message{key: record.Key, value: record.Value, headers: record.Headers}
			}
		}
		return nil
	})
}
