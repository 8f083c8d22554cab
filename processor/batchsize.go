package processor

import "time"

// adjustLimit sets the size of the next batch and transaction, from how long the last transaction took.
func (w *worker) adjustLimit(rows int, took time.Duration) {
	size := w.wantedBatchSize()
	w.batchSize.Store(int64(size))
	last := timing{rows: rows, tables: w.writer.TablesWritten(), took: took}
	w.limit = last.nextLimit(w.limit, size)
}

// wantedBatchSize lets enough rows share what a batch costs whatever its size: a statement and a look at the catalog
// for each table, and the round trips. The decoder bounds it in bytes, and nextLimit in time.
func (w *worker) wantedBatchSize() int {
	const rowsPerTable, rowsPerMillisecond, largest = 100, 1500, 12_000
	if !w.job.BatchesGrow {
		return w.job.BatchSize
	}
	forTables := rowsPerTable * w.writer.TablesWritten()
	forDistance := rowsPerMillisecond * int(w.db.RoundTrip().Milliseconds())
	return max(w.job.BatchSize, min(max(forTables, forDistance), largest))
}

// timing is the size and duration of one transaction.
type timing struct {
	rows, tables int
	took         time.Duration
}

// nextLimit keeps transactions short where rows are slow, as under a heavy trigger, so that no timeout takes a healthy
// server for a dead one. Some time is allowed for each table, because fewer rows would not save it.
func (t timing) nextLimit(limit, batchSize int) int {
	const brisk, aim, slow = time.Second, 2 * time.Second, 4 * time.Second
	const perTable, allTables = 4 * time.Millisecond, 8 * time.Second
	forRows := t.took - min(time.Duration(t.tables)*perTable, allTables)
	switch {
	case forRows > slow:
		return max(1, int(time.Duration(t.rows)*aim/forRows))
	case forRows < brisk && t.rows >= min(limit, batchSize):
		return min(2*limit, batchSize)
	default:
		return limit
	}
}
