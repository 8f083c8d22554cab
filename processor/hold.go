package processor

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// When a table is busy, the partitions that feed it are held, so that the others go on. Their worker still decodes
// them, but passes their entries to the table's hold. That has a worker of its own, which waits the outage out and
// commits them by the same protocol. When it has no entry left, the partitions go back.
//
// So a partition has one writer at a time. Only its own worker holds it, between two transactions, and it is released
// only when all that was passed on is committed.

const (
	// holdBytes is how much a hold takes before fetching stops for its partitions. What is on its way still comes.
	holdBytes = 1 << 20
	// allHoldsBytes is the size at which no more partitions are held. Their workers then wait for the table themselves.
	allHoldsBytes = 64 << 20
)

// holder has a session's holds.
type holder struct {
	*services
	client *groupClient
	// start runs a new hold in a goroutine.
	start func(*hold)
	// turn is shared by the holds' workers, so that together they need one connection.
	turn chan struct{}

	mu    sync.Mutex
	holds map[row.TableName]*hold
}

// hold is the partitions that wait for one table. Its holder's mutex guards it.
type hold struct {
	table      sqlsink.BusyTable
	cause      error
	partitions []*partition
	// waiting has the entries that the hold's worker has not taken yet.
	waiting *batch
	// bytes counts all that has been passed on. It never falls, so that fetching stops and the hold can end.
	bytes int
}

func (p *partition) isHeld() bool { return p.hold.Load() != nil }

// isLeftToHold reports whether the worker must keep away from the position of one of its partitions.
func (w *worker) isLeftToHold(p *partition) bool { return p.worker == w && p.isHeld() }

// passOnHeld takes out of a batch the entries of held partitions, and of those that turn out to feed a locked table.
// The caller has the worker's turn, and no transaction of the batch is in doubt.
func (w *worker) passOnHeld(b *batch) {
	if w.holder == nil {
		return
	}
	w.holder.mu.Lock()
	defer w.holder.mu.Unlock()
	for name, h := range w.holder.holds {
		if h.table.IsWhole {
			w.holder.add(h.table, nil, w.feeders(b.entries, name))
		}
	}
	w.holder.takeFrom(b)
}

// holdIfBusy holds the partitions for which a transaction has failed, if a busy table was the cause. It reports whether
// it has held any. Such a failure comes before the COMMIT, so nothing is in doubt.
func (w *worker) holdIfBusy(ctx context.Context, failed *transaction, b *batch, cause error) (held bool) {
	if w.holder == nil {
		return false
	}
	tables := w.writer.BusyTables(ctx, w.sinkDB, cause)
	w.holder.mu.Lock()
	defer w.holder.mu.Unlock()
	for _, table := range tables {
		feeders := []*partition{failed.entries[0].partition} // a truncate has no rows to tell its table
		if !failed.isTruncate() {
			feeders = w.feeders(b.entries, table.Name)
		}
		held = w.holder.add(table, cause, feeders) || held
	}
	w.holder.takeFrom(b)
	return held
}

// feeders returns the partitions, not held yet, of the entries that need a table.
func (w *worker) feeders(entries []entry, table row.TableName) (found []*partition) {
	for i := range entries {
		e := &entries[i]
		isOpen := len(e.Rows) > 0 && !e.partition.isHeld() && !slices.Contains(found, e.partition)
		if isOpen && w.writer.Needs(e.record.Topic, e.Rows, table) {
			found = append(found, e.partition)
		}
	}
	return found
}

// add reports whether it has held any of the partitions. The caller has the mutex.
func (r *holder) add(table sqlsink.BusyTable, cause error, partitions []*partition) bool {
	partitions = slices.DeleteFunc(partitions, (*partition).isHeld)
	if len(partitions) == 0 || r.isFull() {
		return false
	}
	h := r.holds[table.Name]
	if h == nil {
		h = &hold{table: table, cause: cause}
		r.holds[table.Name] = h
		r.fitPools()
		r.start(h)
		r.log.Warn("a table is busy; only the partitions that feed it wait", "table", table.Name)
	}
	h.table.IsWhole = h.table.IsWhole || table.IsWhole
	for _, p := range partitions {
		p.hold.Store(h)
	}
	h.partitions = append(h.partitions, partitions...)
	return true
}

func (r *holder) isFull() bool {
	bytes := 0
	for _, h := range r.holds {
		bytes += h.bytes
	}
	return bytes >= allHoldsBytes
}

// takeFrom moves the entries of held partitions to their holds. The caller has the mutex.
func (r *holder) takeFrom(b *batch) {
	if len(r.holds) == 0 {
		return
	}
	b.entries = slices.DeleteFunc(b.entries, func(e entry) bool {
		h := e.partition.hold.Load()
		if h != nil {
			h.append(e)
		}
		return h != nil
	})
	b.partitions = slices.DeleteFunc(b.partitions, (*partition).isHeld)
}

func (h *hold) append(e entry) {
	h.waiting = cmp.Or(h.waiting, &batch{})
	e.Rows = slices.Clone(e.Rows) // which would keep all the rows of their batch in memory
	h.waiting.entries = append(h.waiting.entries, e)
	if !slices.Contains(h.waiting.partitions, e.partition) {
		h.waiting.partitions = append(h.waiting.partitions, e.partition)
	}
	bytes := e.size()
	h.waiting.bytes += bytes
	h.bytes += bytes
}

// fitPools gives the holds a connection of their own, in which to wait for a lock.
func (r *holder) fitPools() {
	extra := min(len(r.holds), 1)
	r.db.AllowExtra(extra)
	r.sinkDB.AllowExtra(extra)
}

// pauseIfFull stops the fetching of a partition whose hold has enough.
func (r *holder) pauseIfFull(p *partition) {
	if !p.isHeld() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := p.hold.Load(); h != nil && h.bytes >= holdBytes {
		r.client.Load().PauseFetchPartitions(byTopic([]kafka.Partition{p.id}))
	}
}

// run has a worker commit a hold's entries, until there are no more or polling ends.
func (r *holder) run(pollCtx, work context.Context, h *hold, w *worker) error {
	w.knownFailure = h.cause
	for pollCtx.Err() == nil {
		b := r.takeOrRelease(h)
		if b == nil {
			return nil
		}
		if err := w.commitAll(pollCtx, work, b, func() *batch { return r.take(h) }); err != nil {
			return err
		}
	}
	return nil
}

// take returns nil if nothing waits.
func (r *holder) take(h *hold) *batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := h.waiting
	h.waiting = nil
	return b
}

// takeOrRelease is take for a worker that has committed all that it took. If nothing waits, the hold ends.
func (r *holder) takeOrRelease(h *hold) *batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := h.waiting; b != nil {
		h.waiting = nil
		return b
	}
	for _, p := range h.partitions {
		p.hold.Store(nil)
	}
	delete(r.holds, h.table.Name)
	r.fitPools()
	r.client.Load().ResumeFetchPartitions(byTopic(idsOf(h.partitions)))
	return nil
}

// close is for the end of the session, when no hold is running.
func (r *holder) close() {
	clear(r.holds)
	r.fitPools()
}
