package processor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// transaction is one try at committing some entries. steps.go has its part in the commit protocol.
type transaction struct {
	*worker
	policy  budget.Policy
	entries []entry
	// units[i] is entries[i] as the sinks take it, and gets their verdict.
	units []sink.Unit
	// statefulRun is nil unless the chain keeps state.
	statefulRun *statefulRun
	partitions  []movingPartition
	// stopsWith is why the entries were cut short. If that is a row that would have been a letter, it is in stoppedBy.
	stopsWith error
	stoppedBy []dlq.RejectedRow
	grant     *budget.Grant
	// sources is what is stored of the entries' source tables. It is nil unless the job copies change events.
	sources map[store.SourceID]*store.Source

	began time.Time
	// heldTopic has the positions of all the topic's partitions, for a truncate.
	heldTopic []offsets.Position

	// These are worked out by tally.
	ledger     offsets.Ledger
	routed     []dlq.RejectedRow
	outboxRefs []dlq.OutboxRef
	outcomes   outcomes
	filtered   map[store.FilterKey]int64
	unwritten  []store.Unwritten
}

// movingPartition is one of a transaction's partitions, with what SQL holds of it before and after the commit.
type movingPartition struct {
	*partition
	before, after progress
}

func newTransaction(w *worker, entries []entry) *transaction {
	t := &transaction{
		worker:  w,
		policy:  *w.registration.policy.Load(),
		entries: entries,
		units:   make([]sink.Unit, len(entries)),
	}
	for i := range entries {
		e := &entries[i]
		if e.record != nil {
			t.units[i] = sink.Unit{
				Topic:     e.record.Topic,
				Partition: e.record.Partition,
				Record:    e.record,
				Event:     e.Event,
				Rows:      e.Rows,
				Keyless:   len(e.record.Key) == 0,
			}
			t.units[i].HidesCascades = e.change != nil && e.change.hidesCascades
		}
		if (i == 0 || e.partition != entries[i-1].partition) && t.placeOf(e.partition) < 0 {
			t.partitions = append(t.partitions, movingPartition{partition: e.partition, before: e.partition.progress()})
		}
	}
	return t
}

// each visits the first length entries, with the place of each one's partition.
func (t *transaction) each(length int, visit func(i int, e *entry, place int)) {
	place := 0
	for i := range length {
		e := &t.entries[i]
		if t.partitions[place].partition != e.partition {
			place = t.placeOf(e.partition)
		}
		visit(i, e, place)
	}
}

// refreshCounts reads the counts again if budgets have started afresh since they were read.
func (t *transaction) refreshCounts(ctx context.Context, tx *db.Tx) error {
	if !slices.ContainsFunc(
		t.partitions, func(p movingPartition) bool { return p.before.countsFor != t.policy.Generation },
	) {
		return nil
	}
	counts, err := t.counts.Load(ctx, tx, t.policy.Generation)
	if err != nil {
		return fmt.Errorf("read budget counts: %w", err)
	}
	for i := range t.partitions {
		p := &t.partitions[i]
		p.before.counts = counts[p.id]
		p.before.countsFor = t.policy.Generation
	}
	return nil
}

// rejection returns why an entry's row is bad, or nil.
func (t *transaction) rejection(i int) *row.Rejection {
	if failure := t.entries[i].Failure; failure != nil {
		return failure.Rejection
	}
	return t.units[i].Rejection
}

// isRejected is false for a bad row that format_error_handle_way = skip filters.
// So it is for an event that the connector has sent again: the first copy was written, or has a letter.
func (t *transaction) isRejected(i int) bool {
	if unit := &t.units[i]; unit.Delivery == event.Redelivery && !unit.Cascaded {
		return false
	}
	e := &t.entries[i]
	isSkipped := e.Reached == row.Source && t.job.Pipeline.Source.Feeds[e.partition.feed].SkipMalformed
	return t.rejection(i) != nil && !isSkipped
}

func (t *transaction) isRouted(i int) bool {
	return t.isRejected(i) && t.job.Letters.Handlers[t.entries[i].Reached].Mode == dlq.Route
}

func (t *transaction) failure(i int) dlq.RejectedRow {
	e := &t.entries[i]
	rejected := dlq.RejectedRow{
		Record:    e.record,
		Index:     e.index,
		Rows:      e.count,
		Unit:      &t.units[i],
		Stage:     e.Reached,
		Plugin:    cmp.Or(t.units[i].RejectedBy, "Jdbc"),
		Table:     e.Table,
		Rejection: t.rejection(i),

		TargetTable: t.writer.TargetTables(&t.units[i]),
	}
	if e.Failure != nil {
		rejected.Plugin = e.Failure.Plugin
		rejected.Stack = e.Failure.Stack
	}
	return rejected
}

// describe names an entry's row, and says what is wrong with it if anything is.
func (t *transaction) describe(i int) string {
	e := &t.entries[i]
	text := fmt.Sprintf("%s offset %d", e.partition.id, e.record.Offset)
	if e.isTotal() {
		text = fmt.Sprintf("a total of %s in %s", e.source.Window, e.partition.id)
	} else if e.index > 0 || e.after.Index > 0 {
		text += fmt.Sprintf(" row %d", e.index)
	}
	if rejection := t.rejection(i); rejection != nil {
		text += fmt.Sprintf(": %s: %s", rejection.Code, t.failure(i).Message(t.job.Letters.Handlers[e.Reached]))
	}
	return text
}

// tally counts every source row under exactly one of written, filtered and rejected, and works out the new positions.
func (t *transaction) tally() {
	for i := range t.partitions {
		t.partitions[i].after = t.partitions[i].before
	}
	t.ledger = offsets.Ledger{}
	t.routed = nil
	t.outcomes = outcomes{}
	t.filtered = nil
	t.unwritten = nil
	t.each(len(t.entries), func(i int, e *entry, place int) {
		after := &t.partitions[place].after
		after.Next = e.after
		after.Epochs = e.epochs
		if e.record == nil {
			return
		}
		one := offsets.Ledger{Consumed: 1}
		switch {
		case t.isRouted(i):
			one.Rejected = 1
			t.routed = append(t.routed, t.failure(i))
		case t.isRejected(i):
			one.Rejected = 1
		case t.rejection(i) != nil:
			one.Filtered = 1
		case !e.Aggregated && (e.Reached != row.Sink || t.units[i].Skipped):
			one.Filtered = 1
		default:
			one.Written = 1
		}
		if e.isTotal() {
			after.Totals++
			return
		}
		if one.Written == 0 && !t.isRouted(i) {
			t.noteUnwritten(i, one.Rejected > 0)
		}
		after.Ledger.Add(one)
		t.ledger.Add(one)
		t.outcomes.add(t.outcome(i, one))
	})
}

// written returns the source rows that the sink has taken, also if it has then skipped them.
func (t *transaction) written() []dlq.Written {
	written := make([]dlq.Written, 0, t.ledger.Written)
	for i := range t.entries {
		e := &t.entries[i]
		unit := &t.units[i]
		if len(unit.Rows) > 0 && unit.Rejection == nil {
			written = append(written, dlq.Written{Record: e.record, Index: e.index, Unit: unit})
		}
	}
	return written
}

// advance shows the committed positions and counts to the rest of the member.
func (t *transaction) advance() {
	for i, p := range t.partitions {
		p.update(func(state *progress) {
			p.after.Stamped = state.Stamped
			p.after.AtEnd = false
			*state = p.after
			state.counts = t.grant.AddTo(i, state.counts)
		})
	}
	t.gate.Report(t.grant)
	t.offsetsDue.raise()
	t.count()
}

// count adds a committed transaction to what the member tells of its work.
func (t *transaction) count() {
	t.journal.addRows(t.ledger)
	t.outcomes.addTo(t.metrics)
	t.journal.addLetters(t.routed)
	t.journal.addPositions(t.newPositions())
}

// isCommitted reports whether a failed transaction was stored all the same. It is asked after the partitions have been
// claimed again, and compares the positions in SQL with those that the transaction would have left.
func (t *transaction) isCommitted() bool {
	for _, p := range t.partitions {
		if now := p.progress(); now.Next != p.before.Next {
			return now.Next == p.after.Next && now.Ledger == p.after.Ledger
		}
	}
	return false
}

// logRows logs the rejected rows that get no letter. It comes before the COMMIT, because the log is their only trace
// and the member may die before it learns that it committed.
func (t *transaction) logRows() {
	for i := range t.entries {
		e := &t.entries[i]
		if e.logged || t.rejection(i) == nil || t.isRouted(i) {
			continue
		}
		what := "row skipped"
		if t.isRejected(i) {
			what = "row rejected"
		}
		t.logRow(what, t.failure(i))
		e.logged = true
	}
}

func (t *transaction) placeOf(p *partition) int {
	return slices.IndexFunc(t.partitions, func(own movingPartition) bool { return own.partition == p })
}

func (t *transaction) partitionIDs() []kafka.Partition {
	return collect(t.partitions, func(p movingPartition) kafka.Partition { return p.id })
}

func (t *transaction) oldPositions() []offsets.Position {
	return collect(t.partitions, func(p movingPartition) offsets.Position { return p.before.Position })
}

func (t *transaction) newPositions() []offsets.Position {
	return collect(t.partitions, func(p movingPartition) offsets.Position { return p.after.Position })
}

func (t *transaction) oldCounts() []budget.PartitionCounts {
	return collect(t.partitions, func(p movingPartition) budget.PartitionCounts { return p.before.partitionCounts() })
}

func collect[T any](partitions []movingPartition, of func(movingPartition) T) []T {
	all := make([]T, len(partitions))
	for i, p := range partitions {
		all[i] = of(p)
	}
	return all
}
