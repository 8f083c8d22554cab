package processor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// busyFixture has one worker and two partitions, whose rows go to the table t or u. No row gets into u until isFree.
type busyFixture struct {
	*fixture
	isFree atomic.Bool
	sent   int
}

func newBusyFixture(t *testing.T, job e2e.Job) *busyFixture {
	options := e2e.Embedded(t)
	options.Partitions = 2
	job.Env += "\nparallelism = 1"
	job.Source = "schema = auto, ignore_fields = [padding]"
	job.Sink = `table = "${field:to}", tables = [t, u]`
	f := &busyFixture{fixture: newFixtureOn(t, options, job)}
	f.Exec("CREATE TABLE u (n integer NOT NULL)")
	f.beforeCommit(func(ctx context.Context, txs sink.Txs) error {
		hasRows, err := db.Exists(ctx, txs.Rows, "u", "")
		if hasRows && !f.isFree.Load() {
			return &schema.BusyError{Table: row.TableName{Name: "u"}, Cause: errors.New("locked")}
		}
		return err
	})
	return f
}

// send produces a row for each of some tables. The rows are numbered from 1.
func (f *busyFixture) send(partition int32, padding int, tables ...string) {
	var records []*kgo.Record
	for _, table := range tables {
		f.sent++
		value := fmt.Appendf(nil, `{"n":%d,"to":%q,"padding":%q}`, f.sent, table, strings.Repeat("x", padding))
		records = append(records, &kgo.Record{Partition: partition, Value: value})
	}
	f.ProduceRecords(records...)
}

// start returns a function that waits for the member's end.
func (f *busyFixture) start(ctx context.Context) func() offsets.Ledger {
	var ledger offsets.Ledger
	done := make(chan struct{})
	go func() {
		defer close(done)
		var err error
		if ledger, err = f.run(ctx); err != nil {
			f.t.Error(err)
		}
	}()
	f.t.Cleanup(func() { <-done })
	return func() offsets.Ledger {
		<-done
		return ledger
	}
}

func (f *busyFixture) awaitCommitted(want ...int64) {
	f.t.Helper()
	e2e.Eventually(f.t, fmt.Sprint("the offsets ", want), func() bool { return slices.Equal(f.Committed(), want) })
}

func TestABatchRunGoesOnPastABusyTableAndWaitsForIt(t *testing.T) {
	f := newBusyFixture(t, e2e.Job{})
	f.send(0, 0, "u", "t", "u")
	f.send(1, 0, "t", "t")
	wait := f.start(t.Context())
	f.awaitCommitted(0, 2)
	e2e.Eventually(t, "a stall", func() bool {
		return len(f.Rows("SELECT 1 FROM spillway_members WHERE stall LIKE '%table u must be altered%'")) == 1
	})
	e2e.EqualList(t, "the rows while u is busy", f.Rows("SELECT n FROM t"), "4", "5")

	f.isFree.Store(true)
	e2e.Equal(t, "the ledger", wait(), offsets.Ledger{Consumed: 5, Written: 5})
	e2e.EqualList(t, "the rows of t", f.Rows("SELECT n FROM t ORDER BY rowid"), "4", "5", "2")
	e2e.EqualList(t, "the rows of u", f.Rows("SELECT n FROM u ORDER BY rowid"), "1", "3")
}

// rowCounter is a transform that counts the rows that the member has read.
type rowCounter struct{ atomic.Int64 }

func (c *rowCounter) Bind(in *row.Schema) (transforms.Step, error) {
	return transforms.Step{Output: in, Apply: func(context.Context, row.Row, transforms.Emitter) error {
		c.Add(1)
		return nil
	}}, nil
}

func TestAHeldPartitionIsNotReadFarAheadAndKeepsItsOrder(t *testing.T) {
	const backlog = 150 // of 100 kB each, which is far more than a hold and a worker's queue take
	const others = 20
	f := newBusyFixture(t, e2e.Job{Streaming: true})
	read := &rowCounter{}
	f.options.Pipeline.Chain = []chain.Link{{Name: "Count", Transform: read}}
	f.options.Pipeline.Lifecycle = &chain.Lifecycle{}
	f.options.BatchSize = 10
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for range backlog {
		f.send(0, 100_000, "u")
	}
	wait := f.start(ctx)
	for sent := range int64(others) {
		f.send(1, 0, "t")
		f.awaitCommitted(0, sent+1)
	}
	if rows := read.Load(); rows >= backlog {
		t.Errorf("%d rows were read while u was busy", rows)
	}
	f.isFree.Store(true)
	f.awaitCommitted(backlog, others)
	f.send(0, 0, "t")
	f.awaitCommitted(backlog+1, others)
	stop()
	e2e.Equal(t, "the ledger", wait(), offsets.Ledger{Consumed: int64(f.sent), Written: int64(f.sent)})
	e2e.EqualList(t, "the rows of u, and those in their place", f.Rows("SELECT COUNT(*), SUM(n = rowid) FROM u"),
		fmt.Sprintf("%d|%[1]d", backlog))
}

func TestATableThatStaysBusyIsAnOutage(t *testing.T) {
	f := newBusyFixture(t, e2e.Job{Env: "outage_timeout = 1s"})
	f.send(0, 0, "u")
	_, err := f.run(t.Context())
	if !errors.As(err, new(*retry.TimeoutError)) || !errors.As(err, new(*schema.BusyError)) {
		t.Fatalf("got %v, want the end of outage_timeout for a busy table", err)
	}
	e2e.Equal(t, "the letters", f.Count("errors"), 0)
}
