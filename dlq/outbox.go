package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/row"
)

// Publishing holds in memory one page of letters, and so many bytes of small ones at the head of each queue.
const (
	PageLetters = 1000
	pageBytes   = 2 << 20
	keptBytes   = 8 << 20
)

// outbox publishes one stage's stored letters, oldest first.
type outbox struct {
	publisher *Publisher
	stage     row.Stage
	handler   Handler
	// topic, file and table are nil where the stage has none. The table is written here only if remote is set.
	topic  *topicWriter
	file   *errorFile
	table  *errorTable
	remote *db.Pool

	mu    sync.Mutex
	queue []OutboxRef
	// failure is why the last try at a destination failed.
	failure error
	// changed is closed and replaced when queue or failure changes.
	changed chan struct{}
	// dropping is set once a drop has been logged in this outage.
	dropping bool
	// waiters counts those who wait for the queue to shrink.
	waiters int
}

// destinations returns where a new letter must go after its transaction.
func (o *outbox) destinations() (all Destinations) {
	if o.topic != nil {
		all |= ToTopic
	}
	if o.remote != nil || o.file != nil {
		all |= ToErrorSink
	}
	return all
}

func (o *outbox) change(edit func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	edit()
	close(o.changed)
	o.changed = make(chan struct{})
}

// await returns once holds does, which is called with the lock held.
func (o *outbox) await(ctx context.Context, holds func() bool) error {
	for {
		o.mu.Lock()
		done := holds()
		changed := o.changed
		o.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (o *outbox) run(ctx context.Context) error {
	name := "publish " + o.stage.String() + " dead letters"
	for {
		if err := o.await(ctx, func() bool { return len(o.queue) > 0 }); err != nil {
			return err
		}
		err := o.publisher.watch.Retry(ctx, name, o.publishPage)
		if errors.As(err, new(*retry.TimeoutError)) && o.handler.Overflow == OverflowDrop {
			err = o.drop(ctx, 0)
		}
		if err != nil {
			return err
		}
		o.gather(ctx)
	}
}

// gather waits a moment for a full page, so that the letters of several batches share its round trips.
func (o *outbox) gather(ctx context.Context) {
	const moment = 100 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, moment)
	defer cancel()
	_ = o.await(ctx, func() bool { // the caller notices if its own ctx has ended
		return o.waiters > 0 || len(o.queue) >= PageLetters
	})
}

func (o *outbox) publishPage(ctx context.Context) error {
	page := o.nextPage()
	if len(page) == 0 {
		return nil
	}
	letters, err := o.lettersOf(ctx, page)
	if err != nil {
		return err
	}
	var cluster string
	if o.remote != nil {
		if cluster, err = db.Cluster(ctx, o.publisher.db); err != nil {
			return err
		}
	}
	reached, failure := o.send(ctx, page, letters)
	step.Reached(step.LettersSent)
	if reached != 0 {
		if err := o.markSent(ctx, page, reached, cluster); err != nil {
			return err
		}
		step.Reached(step.LettersMarked)
	}
	o.settle(page, reached)
	o.change(func() {
		o.failure = failure
		o.dropping = o.dropping && failure != nil
	})
	if failure == nil {
		return nil
	}
	if err := o.overflow(ctx); err != nil {
		return err
	}
	return failure
}

var errFailedOver = errors.New(
	"the database has failed over while letters were being published, so they are sent again",
)

// markSent takes the bookkeeping's cluster as it was before the page was sent. A remote error table may be another
// database of the same server. A failover since then may have lost its rows, and the mark would keep them lost.
func (o *outbox) markSent(ctx context.Context, page []OutboxRef, reached Destinations, cluster string) error {
	if o.remote == nil {
		return o.publisher.store.MarkSent(ctx, o.publisher.db, page, reached)
	}
	return o.publisher.db.InTx(ctx, func(tx *db.Tx) error {
		now, err := db.Cluster(ctx, tx)
		if err != nil || now != cluster {
			return cmp.Or(err, errFailedOver)
		}
		return o.publisher.store.MarkSent(ctx, tx, page, reached)
	})
}

// lettersOf returns a page's letters. It reads from the store those that were too large to keep in memory, and those
// that have been erased since they were put there.
func (o *outbox) lettersOf(ctx context.Context, page []OutboxRef) ([]*Letter, error) {
	byID := func(a, b OutboxRef) int { return cmp.Compare(a.ID, b.ID) }
	first := MessageID(slices.MinFunc(page, byID).ID)
	last := slices.MaxFunc(page, byID).ID
	erased, err := o.publisher.store.ErasedMessages(ctx, o.publisher.db, first, last)
	if err != nil {
		return nil, err
	}
	var held []*Letter
	var missing []string
	for _, ref := range page {
		if _, isErased := erased[MessageID(ref.ID)]; ref.letter != nil && !isErased {
			held = append(held, ref.letter)
		} else {
			missing = append(missing, ref.ID)
		}
	}
	loaded, err := o.publisher.store.Load(ctx, o.publisher.db, missing)
	if err != nil {
		return nil, err
	}
	return append(held, loaded...), o.publisher.store.LoadMessages(ctx, o.publisher.db, loaded)
}

func (o *outbox) nextPage() []OutboxRef {
	o.mu.Lock()
	defer o.mu.Unlock()
	length := 0
	size := 0
	for length < min(len(o.queue), PageLetters) && size < pageBytes {
		size += o.queue[length].Size
		length++
	}
	return slices.Clone(o.queue[:length+restOfBatch(o.queue, length)])
}

// send offers a page to each destination that it still lacks, and returns those that now have all of it.
func (o *outbox) send(ctx context.Context, page []OutboxRef, loaded []*Letter) (reached Destinations, failure error) {
	stored := make(map[string]*Letter, len(loaded))
	for _, l := range loaded {
		stored[l.ID] = l.forDestinations(o.handler)
	}
	for _, destination := range []Destinations{ToErrorSink, ToTopic} {
		var letters []*Letter
		lacks := false
		for _, ref := range page {
			if ref.Unsent&destination == 0 {
				continue
			}
			lacks = true
			if l := stored[ref.ID]; l != nil {
				letters = append(letters, l)
			}
		}
		var err error
		switch {
		case !lacks:
			continue
		case destination == ToTopic && o.topic != nil:
			err = retry.Ask(ctx, "the dead-letter topic", func() error { return o.topic.send(ctx, letters) })
		case destination == ToErrorSink && o.file != nil:
			err = retry.Ask(ctx, "the error file", func() error { return o.file.write(ctx, letters) })
		case destination == ToErrorSink && o.table != nil:
			err = cmp.Or(o.remote, o.publisher.db).InTx(ctx, func(tx *db.Tx) error { return o.table.write(ctx, tx, letters) })
		default:
			o.publisher.log.Warn("stored letters were waiting for a destination that the job no longer has", "stage", o.stage,
				"letters", len(letters))
		}
		if err == nil {
			reached |= destination
		}
		failure = cmp.Or(failure, err)
	}
	return reached, failure
}

// settle notes that letters have reached some destinations, and takes those that have no other left off the queue.
func (o *outbox) settle(refs []OutboxRef, reached Destinations) {
	settled := make(map[string]bool, len(refs))
	for _, ref := range refs {
		settled[ref.ID] = true
	}
	o.change(func() {
		for i := range o.queue {
			if settled[o.queue[i].ID] {
				o.queue[i].Unsent &^= reached
			}
		}
		o.queue = slices.DeleteFunc(o.queue, func(t OutboxRef) bool { return t.Unsent == 0 })
	})
	o.publisher.onPublished()
}

// overflow applies queue_overflow_policy if the queue is over its capacity and a destination is failing.
func (o *outbox) overflow(ctx context.Context) error {
	o.mu.Lock()
	waiting := len(o.queue)
	failure := o.failure
	o.mu.Unlock()
	switch {
	case failure == nil || waiting <= o.handler.QueueCapacity || o.handler.Overflow == OverflowBlock:
		return nil
	case o.handler.Overflow == OverflowDrop:
		return o.drop(ctx, o.handler.QueueCapacity)
	default:
		return retry.Permanent(
			fmt.Errorf("%d %s dead letters are waiting, more than queue_capacity = %d, and queue_overflow_policy is FAIL; "+
				"they are stored, and the next run publishes them: %w", waiting, o.stage, o.handler.QueueCapacity, failure),
		)
	}
}

// drop gives up publishing all but the newest keep letters.
func (o *outbox) drop(ctx context.Context, keep int) error {
	o.mu.Lock()
	dropped := slices.Clone(o.queue[:max(len(o.queue)-keep, 0)])
	spared := restOfBatch(o.queue, len(dropped))
	first := !o.dropping
	o.dropping = true
	o.mu.Unlock()
	if err := o.publisher.store.MarkDropped(ctx, o.publisher.db, dropped, spared); err != nil {
		return err
	}
	if first {
		o.publisher.log.Warn(
			"queue_overflow_policy is DROP: letters are stored but not published while their destination fails",
			"stage", o.stage)
	}
	o.settle(dropped, Everywhere)
	return nil
}

// awaitAtMost returns once no more than room letters wait, making that so if the policy is DROP.
func (o *outbox) awaitAtMost(ctx context.Context, room int) error {
	o.mu.Lock()
	hasRoom := len(o.queue) <= room
	o.mu.Unlock()
	if hasRoom {
		return nil
	}
	o.change(func() { o.waiters++ })
	defer o.change(func() { o.waiters-- })
	for {
		fits := false
		err := o.await(ctx, func() bool {
			fits = len(o.queue) <= room
			mayDrop := o.failure != nil && o.handler.Overflow == OverflowDrop
			return fits || mayDrop
		})
		if fits || err != nil {
			return err
		}
		err = o.publisher.watch.Retry(ctx, "drop dead letters", func(ctx context.Context) error { return o.drop(ctx, room) })
		if err != nil {
			return err
		}
	}
}
