package audit

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/maphash"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/audit/spool"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// Most rows were written once and are right, and sorting them would be most of the work. So keys are dealt into
// buckets.
// A plain write adds a checksum of its row to its bucket, a stored row takes its own away, and any other change spoils
// the bucket. Where that ends at zero, each write has met its row. Only the records of the other buckets are sorted and
// judged.

// checksums has the sum of each bucket.
type checksums []uint64

// checksumBuckets is as many as stay in a processor's cache.
const checksumBuckets = 1 << 17

func (c checksums) of(key spool.Key) *uint64 { return &c[(key[0]+key[1])%checksumBuckets] }

// recordWriter spools records from one goroutine.
type recordWriter struct {
	*verification
	sorted, unsorted *spool.Writer
	// sums have yet to be added to the verification's.
	sums    checksums
	scratch []byte
}

func (v *verification) newRecordWriter() *recordWriter {
	return &recordWriter{
		verification: v, sorted: v.records.NewWriter(), unsorted: v.summed.NewWriter(),
		sums: make(checksums, len(v.checksums)),
	}
}

func (w *recordWriter) add(t *table, r *record) error {
	key := r.key(t, w.hashOf(t, r.cells, &w.scratch))
	to := w.sorted
	// With no unique index, a key may have a row for each of its writes, and must not.
	if w.checksums != nil && t.hasUniqueKey {
		isPlainWrite := r.flags&^isWhole == 0 && (r.action == sqlsink.Insert || r.action == sqlsink.Upsert)
		switch bucket := w.sums.of(key); {
		case r.stream == 0:
			*bucket -= w.checksumOf(t, r)
			t.counts.Checked++ // until it turns out that it must be judged
			to = w.unsorted
		case isPlainWrite:
			*bucket += w.checksumOf(t, r)
			to = w.unsorted
		default:
			*bucket += maphash.Comparable(w.seed, key)
		}
	}
	w.scratch = r.appendTo(w.scratch[:0])
	return to.Add(key, w.scratch)
}

func (w *recordWriter) checksumOf(t *table, r *record) uint64 {
	w.scratch = binary.AppendUvarint(w.scratch[:0], uint64(t.number))
	for position := range r.cells {
		w.scratch = t.columns[position].appendCell(w.scratch, &r.cells[position])
	}
	return maphash.Bytes(w.seed, w.scratch)
}

func (w *recordWriter) flush() error {
	w.mu.Lock()
	for bucket, sum := range w.sums {
		w.checksums[bucket] += sum
	}
	w.mu.Unlock()
	clear(w.sums)
	return cmp.Or(w.sorted.Flush(), w.unsorted.Flush())
}

// sortUnsettled passes on, to be judged, the records of the buckets that have not come to zero.
func (v *verification) sortUnsettled(ctx context.Context) error {
	if slices.Max(v.checksums) == 0 {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for part := range spool.Parts {
		group.Go(func() error { return v.sortUnsettledIn(ctx, part) })
	}
	return group.Wait()
}

func (v *verification) sortUnsettledIn(ctx context.Context, part int) error {
	to := v.records.NewWriter()
	stored := make([]int64, len(v.tables))
	records := 0
	err := v.summed.EachIn(part, func(key spool.Key, value []byte) error {
		records++
		if records%pageRows == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if *v.checksums.of(key) == 0 {
			return nil
		}
		if streamOf(key) == 0 {
			stored[key[0]]++
		}
		return to.Add(key, value)
	})
	v.reporting.Lock()
	for number, t := range v.tables {
		t.counts.Checked -= stored[number]
	}
	v.reporting.Unlock()
	return cmp.Or(err, to.Flush())
}
