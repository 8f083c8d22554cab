package processor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/processor/commit"
)

// worker takes some of a member's partitions from records to commits, one transaction at a time.
type worker struct {
	*services
	registration          *registration
	assignment            *assignment
	stop                  *stopSignal
	batchRun              *batchRun
	claimer               *claimer
	letters               *dlq.Publisher
	gate                  *budget.Gate
	notifier              *notify.Notifier
	client                *groupClient
	offsetsDue, reviewDue signal
	// holder is nil in a hold's own worker. There, knownFailure is the lock error that started the hold.
	holder       *holder
	knownFailure error

	writer   *sqlsink.Writer
	keyIndex *dlq.KeyIndex
	counter  store.TableCounter
	// sinks has a writer for every sink, and ends with writer.
	sinks sink.Writers
	// reader is the writing goroutine's, for a chain that keeps state.
	reader *pipeline.Reader
	// limit is the most source rows in the next transaction.
	limit int
	// batchSize is the most that the decoder puts in a batch.
	batchSize atomic.Int64
	// turn is held during each try at a transaction.
	turn             chan struct{}
	arrived, drained signal

	mu     sync.Mutex
	queue  []chunk
	bytes  int
	paused []kafka.Partition
}

func (s *session) newWorker(claimer *claimer, client *groupClient) *worker {
	writer := s.sink.NewWriter()
	w := &worker{
		services: s.services, registration: s.registration, assignment: s.assignment, stop: s.stop,
		batchRun: s.batchRun, claimer: claimer, letters: s.letters, gate: s.gate, notifier: s.notifier,
		client: client, offsetsDue: s.offsetsDue, reviewDue: s.reviewDue, holder: s.holder,

		writer:   writer,
		sinks:    append(s.externals.NewWriters(), writer),
		keyIndex: dlq.NewKeyIndex(s.registration.jobState.Letters(), writer),
		reader:   pipeline.New(s.job.Pipeline),
		limit:    s.job.BatchSize,
		turn:     make(chan struct{}, 1),
		arrived:  newSignal(),
		drained:  newSignal(),
	}
	w.batchSize.Store(int64(s.job.BatchSize))
	return w
}

func (s *session) newHoldWorker() *worker {
	w := s.newWorker(s.consumer.claimer, s.consumer.client)
	w.holder = nil
	w.turn = s.holder.turn
	return w
}

// run commits batches until polling ends. The batch in hand is finished under work.
func (w *worker) run(pollCtx, work context.Context, batches <-chan *batch) error {
	if w.job.AllOrNothing {
		return w.runAllOrNothing(pollCtx, work, batches)
	}
	var windowsDue <-chan time.Time
	if len(w.aggregators) > 0 {
		windowsDue = time.Tick(w.job.Intervals.CloseWindows)
	}
	next := func() *batch {
		select {
		case b := <-batches:
			return b
		default:
			return nil
		}
	}
	for {
		b := &batch{}
		select {
		case b = <-batches:
		case <-windowsDue:
			if err := w.closeWindows(pollCtx, work); err != nil {
				return err
			}
		case <-time.After(idleAfter):
			w.writer.ReleaseBuffers()
		case <-pollCtx.Done():
			return nil
		}
		if err := w.commitAll(pollCtx, work, b, next); err != nil || pollCtx.Err() != nil {
			return err
		}
	}
}

// commitAll commits a batch, unless polling ends first. A message of many rows can make a batch longer than one
// transaction may be. next returns the batch that follows, or nil if none is ready.
func (w *worker) commitAll(pollCtx, work context.Context, b *batch, next func() *batch) error {
	for len(b.entries) > 0 {
		w.registration.pause.await(pollCtx)
		if err := w.letters.AwaitRoom(pollCtx); err != nil || pollCtx.Err() != nil {
			return err
		}
		if err := w.commitBatch(work, b, next); err != nil {
			return err
		}
	}
	return nil
}

// commitBatch commits rows from the start of a batch, and takes them off it. It waits out outages.
func (w *worker) commitBatch(ctx context.Context, b *batch, next func() *batch) error {
	// last is the latest try. If the loop comes round again, that try has failed, perhaps in its COMMIT.
	var last *transaction
	var stop error
	try := func(ctx context.Context) error {
		if err := w.knownFailure; err != nil {
			w.knownFailure = nil
			return err // so that the stall shows at once, and outage_timeout counts from here
		}
		if !w.takeTurn(ctx) {
			return ctx.Err()
		}
		defer w.endTurn()
		b.dropSettled()
		if last != nil && len(b.entries) > 0 {
			if err := w.recoverFrom(ctx, last, b); err != nil {
				return err
			}
			last = nil
		}
		w.passOnHeld(b)
		if len(b.entries) == 0 || w.registration.pause.isOn() {
			return nil
		}
		if err := w.markStamped(ctx); err != nil {
			return err
		}
		last = newTransaction(w, b.nextEntries(w.limit))
		for _, p := range last.partitions {
			p.activeAt = time.Now()
		}
		err := w.commit(ctx, last)
		if err == nil {
			b.entries = b.entries[len(last.entries):]
			stop = last.stopsWith
		}
		if sqlsink.IsBusy(err) && w.holdIfBusy(ctx, last, b, err) {
			return nil
		}
		if errors.Is(err, sqlsink.ErrNoWitness) {
			b.takeWaiting(next, w.limit)
		}
		return err
	}
	err := w.watch.Retry(ctx, "write a batch", func(ctx context.Context) error {
		for {
			if err := try(ctx); !errors.Is(err, schema.ErrChanged) {
				return err
			}
		}
	})
	return w.pauseOrStop(stop, err)
}

// recoverFrom follows any failed transaction. It may be stored all the same, if only the answer to its COMMIT was
// lost. So the worker claims the partitions again, which waits for that transaction to end and reads the positions
// that it left. The rows before those positions are dropped from the batch, and the others are tried again.
func (w *worker) recoverFrom(ctx context.Context, failed *transaction, b *batch) error {
	own := slices.DeleteFunc(slices.Clone(b.partitions), w.isLeftToHold)
	if err := w.claimer.reclaim(ctx, own); err != nil {
		return err
	}
	if failed.isCommitted() {
		w.sinks.Committed()
		failed.count()
	}
	b.dropSettled()
	return nil
}

// commit runs one transaction through the commit protocol, which may cut it short.
func (w *worker) commit(ctx context.Context, t *transaction) error {
	t.began = time.Now()
	step.Reached(step.Batched)
	if t.isTruncate() {
		// It must hold every partition of its topic, and a new one may have no position yet.
		if _, err := w.claimer.checker.snapshot(ctx, []string{t.entries[0].record.Topic}, false); err != nil {
			return err
		}
	}
	if w.reader.Memory != nil {
		t.statefulRun = w.newStatefulRun(t)
		defer w.reader.DrainMeters(w.metrics.CountTransform)
		defer w.reader.EndBatch()
	}
	err := commit.Run(ctx, w.databases(), t)
	// A timeout must shrink the next try too, unless the time went on waiting for a lock.
	if !sqlsink.IsBusy(err) {
		w.adjustLimit(len(t.entries), time.Since(t.began))
	}
	return err
}

// pauseOrStop takes why a committed transaction was cut short, and the error of one that failed. Either may be nil.
// It returns what must stop the member. A pause does not: it holds the workers until the job is resumed.
func (w *worker) pauseOrStop(cutShort, err error) error {
	if pause, ok := errors.AsType[*pauseError](cutShort); ok {
		w.registration.pause.begin(pause.reason, w.log)
		return nil
	}
	return cmp.Or(err, cutShort)
}

// takeTurn reports whether it got the turn before ctx ended.
func (w *worker) takeTurn(ctx context.Context) bool {
	select {
	case w.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *worker) endTurn() { <-w.turn }
