//go:build integration

package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/internal/telemetry/step"
)

// truncatedSource is a table's log, dealt to partitions by key, and the rows that it ends with.
type truncatedSource struct {
	partitions [][]*kgo.Record
	rows       map[int]int
}

func newTruncatedSource(r *rand.Rand, partitions, events int) *truncatedSource {
	s := &truncatedSource{partitions: make([][]*kgo.Record, partitions), rows: map[int]int{}}
	for pos := 1; pos <= events; pos++ {
		id := r.IntN(400)
		record := &kgo.Record{Partition: int32(id % partitions), Key: fmt.Appendf(nil, `{"id":%d}`, id)}
		change := fmt.Sprintf(`"op":"u","after":{"id":%d,"v":%d}`, id, pos)
		switch {
		case pos%(events/4) == events/5:
			record = &kgo.Record{Partition: r.Int32N(int32(partitions))}
			change = `"op":"t"`
			clear(s.rows)
		case r.IntN(5) == 0:
			change = fmt.Sprintf(`"op":"d","before":{"id":%d}`, id)
			delete(s.rows, id)
		default:
			s.rows[id] = pos
		}
		// The first event of a binary log is at position 4.
		source := fmt.Sprintf(`{"db":"d","table":"t","file":"bin.%06d","pos":%d}`, 1+pos/100, 4+pos%100)
		record.Value = fmt.Appendf(nil, `{%s,"source":%s}`, change, source)
		s.partitions[record.Partition] = append(s.partitions[record.Partition], record)
	}
	return s
}

// take returns the next events of some partitions, which so run ahead of the others.
func (s *truncatedSource) take(r *rand.Rand, all bool) (records []*kgo.Record) {
	for i, rest := range s.partitions {
		count := len(rest)
		if !all {
			count = min(count, []int{1, 1, 150, 900}[r.IntN(4)])
		}
		records = append(records, rest[:count]...)
		s.partitions[i] = rest[count:]
	}
	return records
}

func TestTruncatesAreExactInAnyOrderAndAcrossCrashes(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		const events = 3000
		o.Partitions = 4
		p := newPipeline(t, o, "CREATE TABLE t (id int PRIMARY KEY, v int)")
		p.WriteJob(e2e.Job{
			Env: "parallelism = 3", Sink: "table = t, batch_size = 100",
			Source: "format = debezium_json, schema = auto, kafka.config { group.instance.id = a }",
		})
		r := rand.New(rand.NewPCG(14, uint64(len(o.SQL.Name))))
		source := newTruncatedSource(r, o.Partitions, events)
		trap := faults.NewTrap(t)
		for _, at := range []step.Step{step.RowsWritten, step.PositionSaved, step.Committed} {
			p.ProduceRecords(source.take(r, false)...)
			p.Run("run").Expect(0)
			// With only a truncate left to read, the member dies in its transaction.
			if records := source.takeUpToTruncate(); len(records) > 0 {
				p.ProduceRecords(records[:len(records)-1]...)
				p.Run("run").Expect(0)
				p.ProduceRecords(records[len(records)-1])
				trap.Set(at, syscall.SIGKILL)
				p.StartMember(trap.Env()).Wait().Expect(-1)
			}
		}
		p.ProduceRecords(source.take(r, true)...)
		p.Run("run").Expect(0)

		var want []string
		for _, id := range slices.Sorted(maps.Keys(source.rows)) {
			want = append(want, fmt.Sprintf("%d|%d", id, source.rows[id]))
		}
		e2e.EqualList(t, "the rows", p.Rows("SELECT id, v FROM t ORDER BY id"), want...)
		ledger := p.Status().Ledger
		e2e.Equal(t, "the ledger", ledger,
			e2e.Ledger{Consumed: events, Written: events - ledger.Filtered, Filtered: ledger.Filtered})
	})
}

// takeUpToTruncate returns a partition's events up to and with a truncate, if one is left.
func (s *truncatedSource) takeUpToTruncate() []*kgo.Record {
	for i, rest := range s.partitions {
		if at := slices.IndexFunc(rest, func(record *kgo.Record) bool { return record.Key == nil }); at >= 0 {
			s.partitions[i] = rest[at+1:]
			return rest[:at+1]
		}
	}
	return nil
}
