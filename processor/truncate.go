package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/processor/commit"
	"github.com/spillway/spillway/row"
)

// A source's TRUNCATE has a transaction of its own, which holds every partition of its topic. It empties the
// tables, writes again what other partitions have committed from after it (rewrite.go), and leaves a mark by which
// the events from before it are filtered when they come.

var errUnknownOrder = &sqlsink.TruncateError{
	Why:    "the topic has several partitions, and the events do not say which of them came before the truncate",
	Choice: "have the producer send the table to a topic of one partition",
}

func (e *entry) truncates() bool { return e.change != nil && e.change.truncates }

// tableSource is a source row that has only the entry's table.
func (e *entry) tableSource() pipeline.Source {
	source := pipeline.Source{Feed: e.partition.feed, Record: e.record, Index: e.index}
	source.Row.Table = e.change.table
	return source
}

// nextEntries returns those of the next transaction.
func (b *batch) nextEntries(limit int) []entry {
	entries := b.entries[:min(len(b.entries), limit)]
	for i := range entries {
		if entries[i].truncates() {
			return entries[:max(i, 1)]
		}
	}
	return entries
}

func (t *transaction) isTruncate() bool { return len(t.entries) > 0 && t.entries[0].truncates() }

// holdTopic locks the positions of all the partitions of a truncate's topic. It comes before the fence, because all
// transactions must lock position rows in the same order or they could deadlock.
func (t *transaction) holdTopic(ctx context.Context, tx *db.Tx) ([]offsets.Position, error) {
	if !t.isTruncate() {
		return nil, nil
	}
	return t.positions.HoldTopic(ctx, tx, t.entries[0].record.Topic)
}

// stopAt cuts the transaction short before an entry that a truncate cannot be ordered with, or applied by.
func (t *transaction) stopAt(i int, cause *sqlsink.TruncateError) error {
	why := "a TRUNCATE of " + t.entries[i].Table + " cannot be applied exactly: " + cause.Error()
	t.cut(i, &HaltError{Reason: t.stopsBefore(i, why), notice: t.notice(i, why, nil)})
	return commit.ErrCutShort
}

// dropTruncated takes out the rows of events from before a truncate that another partition has already applied.
func (t *transaction) dropTruncated(ctx context.Context, tx *db.Tx) error {
	if !t.job.Pipeline.CopiesChanges() || t.statefulRun != nil || len(t.entries) == 0 {
		return nil
	}
	marks, err := t.registration.jobState.Marks(ctx, tx, kafka.TopicsOf(t.partitionIDs()))
	if err != nil {
		return err
	}
	for i := range t.entries {
		e := &t.entries[i]
		// A tombstone repeats the delete before it, and any later row of its key follows it in its partition.
		if e.change == nil || e.change.isTombstone || len(t.units[i].Rows) == 0 {
			continue
		}
		mark := marks.Find(e.record.Topic, e.change.table)
		if mark == nil {
			continue
		}
		side := mark.SideOf(e.partition.id, e.change.origin.Position)
		if side == store.After {
			continue
		}
		reach, _ := t.reader.Reach(e.tableSource())
		unit := &t.units[i]
		removed, kept := t.inMode(e, reach, sqlsink.Mirror, sqlsink.SoftDelete).Split(unit.Rows)
		if len(removed) == 0 {
			continue
		}
		if side == store.UnknownSide {
			return t.stopAt(i, errUnknownOrder)
		}
		// A table that keeps deleted rows gets this one too, unless a later row of its key may be in another partition.
		if !unit.Keyless {
			unit.DeletedAt = mark.Time()
		}
		if unit.DeletedAt != 0 {
			_, kept = t.inMode(e, reach, sqlsink.Mirror).Split(unit.Rows)
		}
		unit.Rows = kept
		unit.Skipped = len(kept) == 0
	}
	return nil
}

// inMode returns the part of an entry's reach that leads to tables of some write modes.
func (w *worker) inMode(e *entry, reach pipeline.Reach, modes ...sqlsink.WriteMode) pipeline.Reach {
	return w.writer.InMode(e.record.Topic, reach, modes...)
}

// truncate is writeRows for a transaction that holds the positions of a truncate's topic.
func (t *transaction) truncate(ctx context.Context, txs sink.Txs, held []offsets.Position) error {
	e := &t.entries[0]
	e.Outcome = pipeline.Outcome{Table: e.Table, Event: e.Event}
	mark := &store.Mark{
		SourceID:   store.SourceID{Partition: e.partition.id, Table: store.SourceTable(e.change.table)},
		Generation: t.registration.jobState.Generation,
		Offset:     e.record.Offset,
		Partitions: int32(len(held)),
		Position:   e.change.origin.Position,
	}
	marks, err := t.registration.jobState.Marks(ctx, txs.Store, []string{mark.Topic})
	if err != nil {
		return err
	}
	err = t.applyTruncate(ctx, txs, mark, marks.Find(mark.Topic, mark.Table), held)
	if cause, ok := errors.AsType[*sqlsink.TruncateError](err); ok {
		return t.stopAt(0, cause)
	}
	return err
}

// applyTruncate takes the mark of the truncate in hand, and that of the last one applied, which may be nil.
func (t *transaction) applyTruncate(
	ctx context.Context, txs sink.Txs, mark, applied *store.Mark, held []offsets.Position,
) error {
	e := &t.entries[0]
	unit := &t.units[0]
	reach, _ := t.reader.Reach(e.tableSource())
	overtaken := isOvertaken(mark, applied)
	if overtaken && mark.Position.IsSame(applied.Position) {
		return nil
	}
	logged, err := t.writer.LogTruncate(ctx, txs.Rows, unit, t.inMode(e, reach, sqlsink.History))
	if logged {
		e.Reached = row.Sink
	}
	if err != nil || overtaken {
		return err
	}
	emptied, err := t.empty(ctx, txs, unit, mark, t.inMode(e, reach, sqlsink.Mirror, sqlsink.SoftDelete), held)
	if err != nil {
		return err
	}
	if len(emptied) > 0 {
		e.Reached = row.Sink
		t.log.Info("applying a TRUNCATE", "source", e.Table, "tables", emptied, "at", t.describe(0))
	}
	return t.registration.jobState.SaveMark(ctx, txs.Store, mark)
}

// isOvertaken reports whether the applied truncate, which may be nil, is a later one or another delivery of this one.
// The very same message is applied again, since a reset has the rows before it written again.
func isOvertaken(mark, applied *store.Mark) bool {
	if applied == nil || applied.Partition == mark.Partition && applied.Offset == mark.Offset {
		return false
	}
	return mark.Position.IsSame(applied.Position) || applied.SideOf(mark.Partition, mark.Position) == store.Before
}

// empty returns the tables that it has emptied.
func (w *worker) empty(
	ctx context.Context, txs sink.Txs, unit *sink.Unit, mark *store.Mark, reach pipeline.Reach, held []offsets.Position,
) ([]string, error) {
	if len(reach) == 0 {
		return nil, nil
	}
	if chain.KeepsState(w.job.Pipeline.Chain) {
		return nil, &sqlsink.TruncateError{Why: "a transform keeps state, and that state still includes the old rows"}
	}
	if len(held) > 1 && !mark.Position.IsKnown() {
		return nil, errUnknownOrder
	}
	emptied, err := w.writer.Empty(ctx, txs, unit, reach)
	if err != nil || len(emptied) == 0 {
		return nil, err
	}
	// Only now: whoever committed a row that has just been deleted has committed its source too.
	sources, err := w.registration.jobState.Sources(ctx, txs.Store)
	if err != nil {
		return nil, err
	}
	if err := refuseSharedTables(mark, emptied, sources); err != nil {
		return nil, err
	}
	if err := w.refuseUnrecordedTopics(ctx, txs, mark, emptied, sources); err != nil {
		return nil, err
	}
	r := w.newRewriter(txs, mark, reach)
	defer r.close()
	for _, position := range held {
		source := sources[store.SourceID{Partition: position.Partition, Table: mark.Table}]
		if source == nil || position.Partition == mark.Partition {
			continue
		}
		if err := r.rewrite(ctx, position, source); err != nil {
			return nil, fmt.Errorf("write again what %s holds from after a TRUNCATE: %w", position.Partition, err)
		}
	}
	return emptied, nil
}

func sharedTableError(table, other string) error {
	return &sqlsink.TruncateError{
		Why:    fmt.Sprintf("table %s also holds rows of %s", table, other),
		Choice: "give each source table a table of its own",
	}
}

func refuseSharedTables(mark *store.Mark, emptied []string, sources map[store.SourceID]*store.Source) error {
	for id, source := range sources {
		// Messages that name no table are this table's only where their order with the truncate is known.
		isUnnamed := id.Table == "" && mark.Partitions == 1
		isOwn := id.Topic == mark.Topic && (id.Table == mark.Table || isUnnamed)
		shared := slices.IndexFunc(emptied, func(table string) bool { return slices.Contains(source.Targets, table) })
		if isOwn || shared < 0 {
			continue
		}
		other := "topic " + id.Topic
		if id.Table != "" {
			other = id.Table + " in " + other
		}
		return sharedTableError(emptied[shared], other)
	}
	return nil
}

// refuseUnrecordedTopics judges by the job file those topics that wrote their rows before sources were recorded.
func (w *worker) refuseUnrecordedTopics(
	ctx context.Context, txs sink.Txs, mark *store.Mark, emptied []string, sources map[store.SourceID]*store.Source,
) error {
	positions, err := w.positions.List(ctx, txs.Store)
	if err != nil {
		return err
	}
	judged := map[string]bool{mark.Topic: true}
	for id := range sources {
		judged[id.Topic] = true
	}
	for _, position := range positions {
		if judged[position.Topic] || position.Ledger.Written == 0 {
			continue
		}
		judged[position.Topic] = true
		tables, err := w.writer.TablesOfKeys(ctx, txs.Rows, position.Topic, w.reader.ReachOfTopic(position.Topic))
		if err != nil {
			return err
		}
		shared := slices.IndexFunc(tables, func(table string) bool { return slices.Contains(emptied, table) })
		if shared >= 0 {
			return sharedTableError(tables[shared], "topic "+position.Topic)
		}
	}
	return nil
}
