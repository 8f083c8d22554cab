package dlq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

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
	job     *QueueOptions
	owner   store.Job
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
	skipped, repeated []offsetRange
}

// watchedKey is a key of a letter that the history is read for.
type watchedKey struct {
	letterKey
	// from is the first offset that may hold a later row, and gone is set if the topic is no longer the letter's.
	from int64
	gone bool
	// doubtful is set if a later row with the key may or may not have been written.
	doubtful bool
}

// useDatabases lends a caller's view of the bookkeeping and of the rows.
type useDatabases func(func(bookkeeping db.Querier, rows *db.Tx) error) error

func newHistory(j *QueueOptions, owner store.Job, fetcher *kafka.Fetcher) *history {
	return &history{job: j, owner: owner, fetcher: fetcher, reader: pipeline.New(j.Pipeline)}
}

// find returns what is known so far of a key, or nil if it is not watched.
func (h *history) find(key letterKey) *watchedKey {
	for _, w := range h.watched[key.hash] {
		if w.letter == key.letter && w.version == key.version && w.columns == key.columns && sqlsink.SameKey(w.digests, key.digests) {
			return w
		}
	}
	return nil
}

// isWhole reports whether every row after the letter's has been seen.
func (h *history) isWhole(w *watchedKey) bool { return !w.gone && h.wholeFrom <= w.from }

// unknownKey is a key of a letter that the bookkeeping cannot vouch for.
type unknownKey struct {
	letterKey
	of *letter
}

// watch starts anew with other keys, all of one partition.
func (h *history) watch(ctx context.Context, use useDatabases, keys []unknownKey) error {
	var truncations offsets.Truncations
	err := use(func(bookkeeping db.Querier, _ *db.Tx) (err error) {
		truncations, err = h.owner.Truncations(ctx, bookkeeping)
		if err != nil {
			return err
		}
		prefix := idPrefix(h.owner, keys[0].of.partition)
		h.skipped, err = markedRanges(ctx, bookkeeping, prefix, skippedPlace)
		if err != nil {
			return err
		}
		h.repeated, err = markedRanges(ctx, bookkeeping, prefix, repeatedPlace)
		return err
	})
	if err != nil {
		return err
	}
	messages, err := h.messagesOfEarlierGenerations(ctx, keys)
	if err != nil {
		return err
	}
	h.partition = keys[0].of.partition
	h.watched = map[int64][]*watchedKey{}
	h.next = offsets.Cursor{Offset: keys[0].of.offset}
	for _, key := range keys {
		l := key.of
		w := &watchedKey{letterKey: key.letterKey, from: l.offset}
		if l.index == l.rows-1 {
			w.from++
		}
		if !h.isCurrent(l) {
			message := messages[l.place()]
			// Rows that Kafka has lost are in the table, and may have come after the letter's.
			lostLaterRows := truncations.Lost(l.partition, generationOf(l.id), math.MaxInt64)
			w.gone = lostLaterRows || message == nil || message.Timestamp.UnixMilli() != l.sourceTime.UnixMilli()
		}
		h.watched[key.hash] = append(h.watched[key.hash], w)
		h.next.Offset = min(h.next.Offset, l.offset)
		if key.version != sqlsink.NoVersion {
			h.next.Offset = 0 // an earlier row may have had a newer version
		}
	}
	h.wholeFrom = h.next.Offset
	return nil
}

// isCurrent reports whether a letter's offset is surely one of the topic as it is now.
func (h *history) isCurrent(l *letter) bool { return generationOf(l.id) == h.owner.Generation }

func (h *history) messagesOfEarlierGenerations(ctx context.Context, keys []unknownKey) (map[kafka.Place]*kgo.Record, error) {
	found := map[kafka.Place]*kgo.Record{}
	const atOnce = 100
	for chunk := range slices.Chunk(keys, atOnce) {
		var places []kafka.Place
		for _, key := range chunk {
			if !h.isCurrent(key.of) {
				places = append(places, key.of.place())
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
func (h *history) catchUp(ctx context.Context, g *KeyIndex, use useDatabases) error {
	var committed offsets.Cursor
	err := use(func(bookkeeping db.Querier, _ *db.Tx) error {
		positions, err := store.Positions{Job: h.owner.Name}.List(ctx, bookkeeping)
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
		if end.Offset < back.to {
			end = offsets.Cursor{Offset: back.to}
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

func (h *history) readStretch(ctx context.Context, g *KeyIndex, use useDatabases, end offsets.Cursor) error {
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
func (h *history) transform(ctx context.Context, records []*kgo.Record, end offsets.Cursor) ([]Written, error) {
	feed := h.job.Pipeline.Source.FeedOf(h.partition.Topic)
	var written []Written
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
				written = append(written, Written{Record: record, Index: at.Index, Unit: unit})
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
	unit := &sink.Unit{Topic: first.Record.Topic, Partition: first.Record.Partition, Rows: outcome.Rows}
	skipped := outcome.Reached == row.Source && h.job.Pipeline.Source.Feeds[first.Feed].SkipMalformed
	if outcome.Failure != nil && !skipped && h.job.Letters.Handlers[outcome.Reached].Mode != Log {
		unit.Rejection = outcome.Failure.Rejection
	}
	return unit, err
}

// surelyWritten reports whether a row that reaches the sink today, and has no letter, was written in its day.
func (h *history) surelyWritten(offset int64) bool {
	wasSkipped := slices.ContainsFunc(h.skipped, func(r offsetRange) bool { return r.from <= offset && offset < r.to })
	return !wasSkipped && h.reader.Memory == nil && h.job.Letters.Handlers[row.Sink].Mode != Log
}

func (h *history) noteWritten(ctx context.Context, g *KeyIndex, bookkeeping db.Querier, rows *db.Tx, written []Written) error {
	if len(written) == 0 {
		return nil
	}
	first := written[0].Record.Offset
	last := written[len(written)-1].Record.Offset
	open, err := g.earlier.openLetters(ctx, bookkeeping, h.partition, h.owner.Generation, first, last)
	if err != nil {
		return err
	}
	settled, err := settledRows(ctx, bookkeeping, h.owner, h.partition, first, last)
	if err != nil {
		return err
	}
	for _, w := range written {
		replayed, isSettled := settled[rowOf(letterID(h.owner, w.Record, w.Index))]
		switch {
		case open[sourceRowOf(w.Record, w.Index)] != nil, isSettled && !replayed:
			continue // it was rejected too
		case w.Unit.Rejection != nil && !isSettled:
			// An earlier job file, or a repair, has made something of this row, and nothing tells under which key.
			h.wholeFrom = max(h.wholeFrom, w.Record.Offset+1)
		}
		keys, _, err := g.writer.Keys(ctx, rows, w.Unit)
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

func (h *history) noteKey(ctx context.Context, rows *db.Tx, written Written, key sqlsink.Key) error {
	if !key.Known() {
		return nil
	}
	hash := keyHash(written.Record, key.BucketKey())
	if !slices.ContainsFunc(h.watched[hash], (*watchedKey).isOpen) {
		return nil
	}
	w, err := newWrite(ctx, rows, letterID(h.owner, written.Record, written.Index), hash, key)
	if err != nil {
		return err
	}
	for _, watched := range h.watched[hash] {
		if watched.gone {
			continue
		}
		before := watched.letterKey
		watched.noteInOrder(&w)
		if watched.letterKey != before && !h.surelyWritten(written.Record.Offset) {
			watched.doubtful = true
		}
	}
	return nil
}

// noteInOrder takes in a write of the same topic, wherever it stands.
func (k *letterKey) noteInOrder(w *write) {
	if !k.isOpen() || !sqlsink.SameKey(w.digests, k.digests) {
		return
	}
	if rowOf(w.id) > rowOf(k.letter) {
		k.noteLater(w)
	} else {
		k.noteEarlier(w)
	}
}
