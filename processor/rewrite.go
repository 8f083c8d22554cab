package processor

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// firstStepBack is how many offsets the search for a truncate's place in a partition reads first. Each step doubles.
const firstStepBack = 256

// rewriter puts back into emptied tables the events from after a truncate that other partitions had committed
// before it was read. They have been counted, so it touches neither ledger nor letters.
type rewriter struct {
	*worker
	txs     sink.Txs
	mark    *store.Mark
	reach   pipeline.Reach
	feed    int
	fetcher *kafka.Fetcher
}

func (w *worker) newRewriter(txs sink.Txs, mark *store.Mark, reach pipeline.Reach) *rewriter {
	source := w.job.Pipeline.Source
	return &rewriter{
		worker:  w,
		txs:     txs,
		mark:    mark,
		reach:   reach,
		feed:    source.FeedOf(mark.Topic),
		fetcher: kafka.NewFetcher(kafka.Options(source.Config)),
	}
}

func (r *rewriter) close() { r.fetcher.Close() }

func (r *rewriter) rewrite(ctx context.Context, committed offsets.Position, source *store.Source) error {
	partition := committed.Partition
	if r.mark.SideOf(partition, source.Last.Position) == store.Before {
		return nil
	}
	floor := source.Since
	if source.Earlier != nil && r.mark.SideOf(partition, source.Earlier.Position) != store.Before {
		floor = 0
	}
	start, err := r.findStart(ctx, partition, floor, min(source.Last.Offset+1, committed.Next.Reached()))
	if err != nil || start >= committed.Next.Reached() {
		return err
	}
	err = r.read(ctx, partition, start, committed.Next.Reached(), func(records []*kgo.Record) error {
		return r.writeStretch(ctx, records, committed)
	})
	if err != nil {
		return err
	}
	// A read passes over what has expired, so this comes last.
	retention, err := r.fetcher.Retention(ctx, kafka.Place{Topic: partition.Topic, Partition: partition.Number})
	if err == nil && retention.Start > start {
		return lostEvents(partition)
	}
	return err
}

func lostEvents(partition kafka.Partition) error {
	return &sqlsink.TruncateError{
		Why: fmt.Sprintf(
			"the job has read %s past the truncate and must write its later events again, but Kafka no longer has all of them",
			partition,
		),
	}
}

// findStart returns the offset after the last event from before the truncate, or else floor.
func (r *rewriter) findStart(ctx context.Context, partition kafka.Partition, floor, end int64) (int64, error) {
	for step := int64(firstStepBack); end > floor; step *= 2 {
		from := max(floor, end-step)
		start := int64(-1)
		err := r.read(ctx, partition, from, end, func(records []*kgo.Record) error {
			return r.eachSource(ctx, records, func(source pipeline.Source) error {
				if r.isOwn(&source) && r.mark.SideOf(partition, source.Origin.Position) == store.Before {
					start = source.Record.Offset + 1
				}
				return nil
			})
		})
		if err != nil || start >= 0 {
			return start, err
		}
		end = from
	}
	return floor, nil
}

// read visits the records from one offset up to another, a bounded stretch at a time.
func (r *rewriter) read(
	ctx context.Context, partition kafka.Partition, from, end int64, visit func([]*kgo.Record) error,
) error {
	for from < end {
		if err := r.keepAlive(ctx); err != nil {
			return err
		}
		stretch, err := r.fetcher.Read(ctx, kafka.Place{Topic: partition.Topic, Partition: partition.Number, Offset: from})
		if err != nil {
			return err
		}
		if stretch.Next == from {
			return lostEvents(partition)
		}
		records := stretch.Records
		for len(records) > 0 && records[len(records)-1].Offset >= end {
			records = records[:len(records)-1]
		}
		if err := visit(records); err != nil {
			return err
		}
		from = stretch.Next
	}
	return nil
}

// keepAlive speaks to the servers, which end a transaction that stays silent.
func (r *rewriter) keepAlive(ctx context.Context) error {
	_, err := r.txs.Store.ExecContext(ctx, "SELECT 1")
	if err == nil && r.txs.Rows != r.txs.Store {
		_, err = r.txs.Rows.ExecContext(ctx, "SELECT 1")
	}
	return err
}

func (r *rewriter) eachSource(ctx context.Context, records []*kgo.Record, visit func(pipeline.Source) error) error {
	for _, record := range records {
		decoded, err := r.reader.Decode(ctx, r.feed, record)
		if err != nil {
			return err
		}
		for i := range decoded {
			if err := visit(pipeline.Source{Decoded: decoded[i], Feed: r.feed, Record: record, Index: int32(i)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// isOwn reports whether a source row is an event of the truncated table.
func (r *rewriter) isOwn(source *pipeline.Source) bool {
	return !source.IsTombstone() && (!source.Filtered || source.Truncate) &&
		store.SourceTable(source.Row.Table) == r.mark.Table
}

func (r *rewriter) writeStretch(ctx context.Context, records []*kgo.Record, committed offsets.Position) error {
	if len(records) == 0 {
		return nil
	}
	defer r.reader.EndBatch()
	past, err := r.keyIndex.ReadPast(ctx, r.txs.Store, committed.Partition, records[0].Offset,
		records[len(records)-1].Offset)
	if err != nil {
		return err
	}
	var units []sink.Unit
	var origins []*kgo.Record
	err = r.eachSource(ctx, records, func(source pipeline.Source) error {
		if !(offsets.Cursor{Offset: source.Record.Offset, Index: source.Index}).Before(committed.Next) {
			return nil
		}
		unit, err := r.unitOf(ctx, source, committed.Partition, past.OutcomeOf(source.Record, source.Index))
		if len(unit.Rows) > 0 {
			units = append(units, unit)
			origins = append(origins, source.Record)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := r.writer.WriteAmongOthers(ctx, r.txs, units); err != nil {
		return err
	}
	for i := range units {
		if err := r.refuseLoss(origins[i], row.Sink, units[i].Rejection); err != nil {
			return err
		}
	}
	return nil
}

// unitOf returns the rows that a source row has left in the emptied tables.
func (r *rewriter) unitOf(
	ctx context.Context, source pipeline.Source, partition kafka.Partition, past dlq.Outcome,
) (sink.Unit, error) {
	isOwn := r.isOwn(&source)
	switch {
	case past == dlq.Repaired && (isOwn || source.Row.Table == ""):
		return sink.Unit{}, &sqlsink.TruncateError{Why: fmt.Sprintf(
			"%s offset %d comes after the truncate and must be written again, but a replay has repaired that row, and the "+
				"topic does not have the repair", partition,
			source.Record.Offset,
		)}
	case past != dlq.Taken, source.Filtered, !isOwn && !source.IsTombstone():
		return sink.Unit{}, nil
	case isOwn && r.mark.SideOf(partition, source.Origin.Position) == store.UnknownSide:
		return sink.Unit{}, errUnknownOrder
	}
	outcome, _, err := r.reader.Finish(ctx, nil, source)
	if err != nil {
		return sink.Unit{}, err
	}
	if outcome.Failure != nil && outcome.Failure.Bug != nil {
		return sink.Unit{}, fmt.Errorf("transform %s failed: %w", outcome.Failure.Plugin, outcome.Failure.Bug)
	}
	if outcome.Failure != nil {
		return sink.Unit{}, r.refuseLoss(source.Record, outcome.Reached, outcome.Failure.Rejection)
	}
	rows, _ := r.reach.Split(outcome.Rows)
	return sink.Unit{
		Record: source.Record, Event: outcome.Event,
		Topic: partition.Topic, Partition: partition.Number, Rows: rows, Keyless: len(source.Record.Key) == 0,
		HidesCascades: r.job.Pipeline.Source.Feeds[r.feed].Format.HidesCascades(source.Origin),
	}, nil
}

// refuseLoss fails for a rejection, which may be nil, of a row that has no letter and so was written. Where bad rows
// are only logged, it is the rejection that the row had before.
func (r *rewriter) refuseLoss(record *kgo.Record, stage row.Stage, rejection *row.Rejection) error {
	skipped := stage == row.Source && r.job.Pipeline.Source.Feeds[r.feed].SkipMalformed
	if rejection == nil || skipped || r.job.Letters.Handlers[stage].Mode == dlq.Log {
		return nil
	}
	partition := kafka.Partition{Topic: record.Topic, Number: record.Partition}
	return &sqlsink.TruncateError{
		Why: fmt.Sprintf(
			"%s offset %d comes after the truncate and must be written again, but is now %s",
			partition,
			record.Offset,
			rejection.Code,
		),
		Choice: "undo the change of the table or the job that rejects it",
	}
}
