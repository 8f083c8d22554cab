package replay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// history reads a partition again, to learn what was written under keys that letters did not have when they failed.
// It reads the partition once for many letters, and after that only what the job has committed meanwhile.
type history struct {
	job     *Options
	store   store.Letters
	fetcher *kafka.Fetcher
	// reader has a memory of its own. So a chain that keeps state may pass rows here that it filtered in the job.
	reader *pipeline.Reader

	partition kafka.Partition
	watched   map[int64][]*watchedKey
	next      offsets.Cursor
	// wholeFrom is the offset from which no message can be missing.
	wholeFrom int64
	compacted bool
	// These are the offsets that resets have passed over, and gone back over.
	skipped, repeated []dlq.OffsetRange
}

// watchedKey is a key of a letter that the history is read for.
type watchedKey struct {
	dlq.LetterKey
	// from is the first offset that may hold a later row, and gone is set if the topic is no longer the letter's.
	from int64
	gone bool
	// doubtful is set if a later row with the key may or may not have been written.
	doubtful bool
}

// useDatabases runs a function with the bookkeeping and a transaction on the rows' database. See within and briefly.
type useDatabases func(func(bookkeeping db.Querier, rows *db.Tx) error) error

func newHistory(j *Options, letters store.Letters, fetcher *kafka.Fetcher) *history {
	return &history{job: j, store: letters, fetcher: fetcher, reader: pipeline.New(j.Pipeline)}
}

// find returns what is known so far of a key, or nil if it is not watched.
func (h *history) find(key dlq.LetterKey) *watchedKey {
	for _, w := range h.watched[key.Hash] {
		isSameRow := w.LetterID == key.LetterID && w.Version == key.Version && w.Columns == key.Columns
		if isSameRow && sqlsink.SameKey(w.Digests, key.Digests) {
			return w
		}
	}
	return nil
}

// isWhole reports whether every row after the letter's has been seen.
func (h *history) isWhole(w *watchedKey) bool { return !w.gone && h.wholeFrom <= w.from }

// unknownKey is a key of a letter that the bookkeeping cannot vouch for.
type unknownKey struct {
	dlq.LetterKey
	of *dlq.Letter
}

// watch starts anew with other keys, all of one partition.
func (h *history) watch(ctx context.Context, use useDatabases, keys []unknownKey) error {
	var truncations offsets.Truncations
	err := use(func(bookkeeping db.Querier, _ *db.Tx) (err error) {
		truncations, err = h.store.Truncations(ctx, bookkeeping)
		if err != nil {
			return err
		}
		partition := keys[0].of.Partition
		h.skipped, err = h.store.SkippedOffsets(ctx, bookkeeping, partition)
		if err != nil {
			return err
		}
		h.repeated, err = h.store.RepeatedOffsets(ctx, bookkeeping, partition)
		return err
	})
	if err != nil {
		return err
	}
	messages, err := h.messagesOfEarlierGenerations(ctx, keys)
	if err != nil {
		return err
	}
	h.partition = keys[0].of.Partition
	h.watched = map[int64][]*watchedKey{}
	h.next = offsets.Cursor{Offset: keys[0].of.Offset}
	for _, key := range keys {
		l := key.of
		w := &watchedKey{LetterKey: key.LetterKey, from: l.Offset}
		if l.Index == l.SourceRows-1 {
			w.from++
		}
		if !h.isCurrent(l) {
			message := messages[l.Place()]
			// Rows that Kafka has lost are in the table, and may have come after the letter's.
			lostLaterRows := truncations.Lost(l.Partition, dlq.GenerationOf(l.ID), math.MaxInt64)
			w.gone = lostLaterRows || message == nil || message.Timestamp.UnixMilli() != l.SourceTime.UnixMilli()
		}
		h.watched[key.Hash] = append(h.watched[key.Hash], w)
		h.next.Offset = min(h.next.Offset, l.Offset)
		if key.Version != sqlsink.NoVersion {
			h.next.Offset = 0 // an earlier row may have had a newer version
		}
	}
	h.wholeFrom = h.next.Offset
	return nil
}

// isCurrent reports whether a letter's offset is surely one of the topic as it is now.
func (h *history) isCurrent(l *dlq.Letter) bool { return dlq.GenerationOf(l.ID) == h.store.Generation }

func (h *history) messagesOfEarlierGenerations(
	ctx context.Context, keys []unknownKey,
) (map[kafka.Place]*kgo.Record, error) {
	found := map[kafka.Place]*kgo.Record{}
	const atOnce = 100
	for chunk := range slices.Chunk(keys, atOnce) {
		var places []kafka.Place
		for _, key := range chunk {
			if !h.isCurrent(key.of) {
				places = append(places, key.of.Place())
			}
		}
		records, err := h.fetcher.Fetch(ctx, places)
		if err != nil {
			return nil, fmt.Errorf("read messages from the source topic: %w", err)
		}
		for place, record := range records {
			found[place] = &kgo.Record{Timestamp: record.Timestamp}
		}
	}
	return found, nil
}

// catchUp reads the partition as far as the job has ever written it. After a reset that is beyond its position.
func (h *history) catchUp(ctx context.Context, g *dlq.KeyIndex, use useDatabases) error {
	var committed offsets.Cursor
	err := use(func(bookkeeping db.Querier, _ *db.Tx) error {
		positions, err := h.store.Positions(ctx, bookkeeping)
		for _, position := range positions {
			if position.Partition == h.partition {
				committed = position.Next
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("read positions: %w", err)
	}
	end := committed
	for _, back := range h.repeated {
		if end.Offset < back.To {
			end = offsets.Cursor{Offset: back.To}
		}
	}
	for h.next.Before(end) {
		err := h.readStretch(ctx, g, use, end)
		if errors.Is(err, errTopicEnds) {
			if h.next.Before(committed) {
				h.wholeFrom = committed.Offset + 1
				h.next = committed
			}
			return nil
		}
		if err != nil {
			return fmt.Errorf("look in %s for newer rows: %w", h.partition, err)
		}
	}
	return nil
}

var errTopicEnds = errors.New("the topic is gone or has no more messages")

func (h *history) readStretch(ctx context.Context, g *dlq.KeyIndex, use useDatabases, end offsets.Cursor) error {
	from := kafka.Place{Topic: h.partition.Topic, Partition: h.partition.Number, Offset: h.next.Offset}
	stretch, err := h.fetcher.Read(ctx, from)
	if err != nil {
		return err
	}
	if stretch.Next == from.Offset {
		return errTopicEnds
	}
	if err := h.noteGaps(ctx, from, stretch); err != nil {
		return err
	}
	defer h.reader.EndBatch()
	written, err := h.transform(ctx, stretch.Records, end)
	if err != nil {
		return err
	}
	err = use(func(bookkeeping db.Querier, rows *db.Tx) error {
		return h.noteWritten(ctx, g, bookkeeping, rows, written)
	})
	if err != nil {
		return err
	}
	h.next = offsets.Cursor{Offset: stretch.Next}
	if end.Before(h.next) {
		h.next = end
	}
	return nil
}

// noteGaps tells offsets that retention or compaction has emptied from those of transaction markers.
func (h *history) noteGaps(ctx context.Context, from kafka.Place, stretch kafka.Stretch) error {
	if int64(len(stretch.Records)) == stretch.Next-from.Offset {
		return nil
	}
	retention, err := h.fetcher.Retention(ctx, from)
	if err != nil {
		return err
	}
	h.compacted = retention.Compacted
	afterGaps := stretch.Next
	for _, record := range slices.Backward(stretch.Records) {
		if record.Offset == afterGaps-1 {
			afterGaps--
		}
	}
	if !retention.Compacted {
		afterGaps = min(afterGaps, retention.Start)
	}
	if afterGaps > from.Offset {
		h.wholeFrom = max(h.wholeFrom, afterGaps)
	}
	return nil
}

// transform returns what the source rows from h.next up to end bring to the sinks.
func (h *history) transform(ctx context.Context, records []*kgo.Record, end offsets.Cursor) ([]dlq.Written, error) {
	feed := h.job.Pipeline.Source.FeedOf(h.partition.Topic)
	var written []dlq.Written
	for _, record := range records {
		decoded, err := h.reader.Decode(ctx, feed, record)
		if err != nil {
			return nil, err
		}
		for i := range decoded {
			at := offsets.Cursor{Offset: record.Offset, Index: int32(i)}
			if at.Before(h.next) || !at.Before(end) {
				continue
			}
			unit, err := h.unitOf(ctx, pipeline.Source{Decoded: decoded[i], Feed: feed, Record: record, Index: at.Index})
			if err != nil {
				return nil, err
			}
			if len(unit.Rows) > 0 || unit.Rejection != nil {
				written = append(written, dlq.Written{Record: record, Index: at.Index, Unit: unit})
			}
		}
	}
	return written, ctx.Err() // a transform may have failed only because of that
}

// unitOf runs source rows through the chain as if it remembered nothing. The unit has a rejection only if
// that would have left a letter.
func (h *history) unitOf(ctx context.Context, sources ...pipeline.Source) (*sink.Unit, error) {
	if h.reader.Memory != nil {
		h.reader.Memory.Forget()
	}
	outcome, _, err := h.reader.Finish(ctx, nil, sources...)
	first := sources[0]
	unit := &sink.Unit{
		Topic: first.Record.Topic, Partition: first.Record.Partition, Record: first.Record,
		Event: outcome.Event, Rows: outcome.Rows,
	}
	skipped := outcome.Reached == row.Source && h.job.Pipeline.Source.Feeds[first.Feed].SkipMalformed
	if outcome.Failure != nil && !skipped && h.job.Letters.Handlers[outcome.Reached].Mode != dlq.Log {
		unit.Rejection = outcome.Failure.Rejection
	}
	return unit, err
}

// surelyWritten reports whether a row that reaches the sink today, and has no letter, was written in its day.
func (h *history) surelyWritten(offset int64) bool {
	wasSkipped := slices.ContainsFunc(h.skipped, func(r dlq.OffsetRange) bool { return r.From <= offset && offset < r.To })
	return !wasSkipped && h.reader.Memory == nil && h.job.Letters.Handlers[row.Sink].Mode != dlq.Log
}

func (h *history) noteWritten(
	ctx context.Context, g *dlq.KeyIndex, bookkeeping db.Querier, rows *db.Tx, written []dlq.Written,
) error {
	if len(written) == 0 {
		return nil
	}
	span := dlq.Span{Partition: h.partition, First: written[0].Record.Offset, Last: written[len(written)-1].Record.Offset}
	open, err := g.OpenLetters(ctx, bookkeeping, span)
	if err != nil {
		return err
	}
	settled, err := h.store.SettledRows(ctx, bookkeeping, span)
	if err != nil {
		return err
	}
	for _, w := range written {
		replayed, isSettled := settled[dlq.RowOf(dlq.LetterID(h.store.Identity(), w.Record, w.Index))]
		switch {
		case open[dlq.SourceRowOf(w.Record, w.Index)] != nil, isSettled && !replayed:
			continue // it was rejected too
		case w.Unit.Rejection != nil && !isSettled:
			// An earlier job file, or a repair, has made something of this row, and nothing tells under which key.
			h.wholeFrom = max(h.wholeFrom, w.Record.Offset+1)
		}
		keys, _, err := g.Writer.Keys(ctx, rows, w.Unit)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if err := h.noteKey(ctx, rows, w, key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *history) noteKey(ctx context.Context, rows *db.Tx, written dlq.Written, key sqlsink.Key) error {
	if !key.Known() {
		return nil
	}
	hash := dlq.KeyHash(written.Record, key.BucketKey())
	if !slices.ContainsFunc(h.watched[hash], (*watchedKey).IsOpen) {
		return nil
	}
	w, err := dlq.NewKeyWrite(ctx, rows, dlq.LetterID(h.store.Identity(), written.Record, written.Index), hash, key)
	if err != nil {
		return err
	}
	for _, watched := range h.watched[hash] {
		if watched.gone {
			continue
		}
		before := watched.LetterKey
		watched.NoteInOrder(&w)
		if watched.LetterKey != before && !h.surelyWritten(written.Record.Offset) {
			watched.doubtful = true
		}
	}
	return nil
}
