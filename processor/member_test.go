package processor_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/processor"
)

func TestABatchPassesTheStepsInOrder(t *testing.T) {
	var mu sync.Mutex
	var steps []step.Step
	observe(t, func(s step.Step) {
		mu.Lock()
		defer mu.Unlock()
		if s != step.OffsetCommitted && !slices.Contains(steps, s) {
			steps = append(steps, s)
		}
	})
	newFixture(t, e2e.Job{}).expectOnce()
	e2e.EqualList(t, "the steps", steps,
		step.Claimed, step.Batched, step.Fenced, step.RowsWritten, step.BudgetReserved, step.LettersStored,
		step.PositionSaved, step.Committed, step.LettersSent, step.LettersMarked)
}

func TestTheGroupsOffsetWaitsForTheLetter(t *testing.T) {
	f := newFixture(t, e2e.Job{})
	var whileUnpublished atomic.Int64
	observe(t, func(s step.Step) {
		if s == step.LettersSent {
			e2e.Eventually(t, "the offset of the letter", func() bool { return f.Committed()[0] >= 1 })
			whileUnpublished.Store(f.Committed()[0])
		}
	})
	f.expectOnce()
	e2e.Equal(t, "the offset before the letter was marked as published", whileUnpublished.Load(), 1)
}

func TestATransactionThatFailsIsRepeated(t *testing.T) {
	f := newFixture(t, e2e.Job{})
	var tries atomic.Int32
	f.beforeCommit(func(context.Context, sink.Txs) error {
		if tries.Add(1) == 1 {
			return io.ErrUnexpectedEOF
		}
		return nil
	})
	f.expectOnce()
	e2e.Equal(t, "the tries", tries.Load(), 2)
}

func TestACommitThatIsNotAnsweredIsNotRepeated(t *testing.T) {
	f := newFixture(t, e2e.Job{})
	var tries atomic.Int32
	f.beforeCommit(func(ctx context.Context, txs sink.Txs) error {
		tries.Add(1)
		if _, err := txs.Store.ExecContext(ctx, "COMMIT"); err != nil {
			t.Error(err)
		}
		return io.ErrUnexpectedEOF
	})
	f.expectOnce()
	e2e.Equal(t, "the tries", tries.Load(), 1)
}

func TestAFencedMemberClaimsItsPartitionAgain(t *testing.T) {
	f := newFixture(t, e2e.Job{})
	var claims, batches atomic.Int32
	observe(t, func(s step.Step) {
		if s == step.Claimed {
			claims.Add(1)
		}
		if s == step.Batched && batches.Add(1) == 1 {
			f.Exec("UPDATE spillway_positions SET owner_epoch = owner_epoch + 1")
		}
	})
	f.expectOnce()
	e2e.Equal(t, "the claims", claims.Load(), 2)
}

func TestANewGenerationBeginsAnotherSession(t *testing.T) {
	f := newFixture(t, e2e.Job{})
	var batches atomic.Int32
	observe(t, func(s step.Step) {
		if s == step.Batched && batches.Add(1) == 1 {
			f.Exec("UPDATE spillway_jobs SET generation = generation + 1",
				"UPDATE spillway_positions SET owner_epoch = owner_epoch + 1")
		}
	})
	f.expectOnce()
	e2e.Contains(t, "the letter's id", f.Rows("SELECT error_id FROM errors")[0], "-0002-")
}

func TestASpentBudgetCommitsOnlyTheRowsBeforeTheRefusedOne(t *testing.T) {
	f := newFixture(t, e2e.Job{Env: "error_handler.max_error_records = 1"})
	f.Produce(one, bad, two, bad, one)
	ledger, err := f.run(t.Context())
	if !errors.As(err, new(*processor.HaltError)) {
		t.Fatalf("got %v, want a halt", err)
	}
	e2e.Equal(t, "the ledger", ledger, offsets.Ledger{Consumed: 3, Written: 2, Rejected: 1})
	e2e.EqualList(t, "the rows", f.Rows("SELECT n FROM t ORDER BY n"), "1", "2")
	e2e.EqualList(t, "the group's offsets", f.Committed(), 3)
}

func TestAStoppedMemberLeavesTheRestToTheNext(t *testing.T) {
	f := newFixture(t, e2e.Job{Streaming: true})
	for _, message := range []string{one, two} {
		ctx, stop := context.WithCancel(t.Context())
		observe(t, func(s step.Step) {
			if s == step.RowsWritten {
				stop()
			}
		})
		f.Produce(message)
		ledger, err := f.run(ctx)
		if err != nil {
			t.Fatal(err)
		}
		e2e.Equal(t, "the ledger", ledger, offsets.Ledger{Consumed: 1, Written: 1})
		e2e.Equal(t, "the members that stay in the group", f.GroupMembers(f.Group), 0)
	}
	e2e.EqualList(t, "the rows", f.Rows("SELECT n FROM t ORDER BY n"), "1", "2")
	e2e.EqualList(t, "the group's offsets", f.Committed(), 2)
}
