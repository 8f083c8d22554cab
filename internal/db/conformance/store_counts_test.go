package conformance

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

func (f fixture) count(t *testing.T, counter *store.TableCounter, tally *sink.Tally) {
	t.Helper()
	f.commit(t, func(tx *db.Tx) error { return counter.Save(t.Context(), tx, f.job.Name, tally) })
}

func tallyOf(partition int32, table string, entry sink.TableTally) *sink.Tally {
	var tally sink.Tally
	*tally.Of(&sink.Unit{Topic: "in", Partition: partition}, row.TableName{Name: table}) = entry
	return &tally
}

func testTableCounts(t *testing.T, f fixture) {
	ctx := t.Context()
	var counter store.TableCounter
	f.count(t, &counter, tallyOf(0, "it's", sink.TableTally{Counts: sink.Counts{Rejections: 1}}))
	equal(t, get(f.job.TableCounts(ctx, f.pool))(t),
		[]store.TableCount{{Table: "it's", Counts: sink.Counts{Rejections: 1}}})

	now := time.Now()
	late := sink.TableTally{Counts: sink.Counts{Inserts: 2, Deletes: 1}, SourceTime: now.Add(-time.Hour).UnixMilli()}
	current := sink.TableTally{Counts: sink.Counts{Updates: 3}, SourceTime: now.UnixMilli()}
	f.count(t, &counter, tallyOf(0, "it's", late))
	f.count(t, &counter, tallyOf(1, "it's", current))
	// Neither a replay nor a rejection changes the delay.
	f.count(t, &counter, tallyOf(0, "it's", sink.TableTally{Counts: sink.Counts{Inserts: 1}}))
	f.count(t, &counter, tallyOf(0, "it's", sink.TableTally{Counts: sink.Counts{Rejections: 1}}))
	err := f.pool.InTx(ctx, func(tx *db.Tx) error {
		must(t, counter.Save(ctx, tx, f.job.Name, tallyOf(0, "undone", late)))
		return db.ErrRollback
	})
	equal(t, errors.Is(err, db.ErrRollback), true)

	counts := get(f.job.TableCounts(ctx, f.pool))(t)
	equal(t, len(counts), 1)
	equal(t, counts[0].Counts, sink.Counts{Inserts: 3, Updates: 3, Deletes: 1, Rejections: 2})
	equal(t, int(*counts[0].DelaySeconds/3600), 1)
	equal(t, counts[0].LastChange.UnixMilli() >= now.UnixMilli(), true)

	// A partition that has been idle for long no longer speaks for the table.
	get(f.pool.ExecContext(ctx,
		"UPDATE "+f.table("spillway_table_counts")+" SET measured_at = measured_at - 600000 WHERE partition_id = 0"))(t)
	equal(t, int(*get(f.job.TableCounts(ctx, f.pool))(t)[0].DelaySeconds/3600), 0)
}

func testTableCountsAreBounded(t *testing.T, f fixture) {
	one := sink.TableTally{Counts: sink.Counts{Inserts: 1}}
	f.count(t, &store.TableCounter{}, tallyOf(0, "first", one))
	var flood sink.Tally
	for i := range store.MaxCountedTables + 9 {
		flood.Of(&sink.Unit{Topic: "in"}, row.TableName{Name: fmt.Sprint("t", i)}).Inserts++
	}
	f.count(t, &store.TableCounter{}, &flood)
	// Another member, on another partition, agrees on which tables have names.
	var other store.TableCounter
	f.count(t, &other, tallyOf(1, "first", one))
	f.count(t, &other, tallyOf(1, "last", one))

	counts := get(f.job.TableCounts(t.Context(), f.pool))(t)
	equal(t, len(counts), store.MaxCountedTables+1)
	equal(t, []any{counts[0].Table, counts[0].Inserts}, []any{store.OtherTables, int64(11)})
	equal(t, []any{counts[1].Table, counts[1].Inserts}, []any{"first", int64(2)})
}
