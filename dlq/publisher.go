package dlq

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Publisher handles one member's letters, from a rejection to the last acknowledgement.
type Publisher struct {
	job         *Options
	owner       offsets.Job
	db          *db.Pool
	store       Store
	watch       *retry.Watch
	log         *slog.Logger
	onPublished func()
	outboxes    [row.Stages]*outbox
	remotes     []*db.Pool
}

// Setup is what a Publisher works with.
type Setup struct {
	Job   *Options
	Store Store
	// DB holds the bookkeeping.
	DB    *db.Pool
	Kafka *kgo.Client
	// KafkaOptions make a client of the same cluster.
	KafkaOptions []kgo.Opt
	Watch        *retry.Watch
	Log          *slog.Logger
	// OnPublished is called when Holds may have changed.
	OnPublished func()
}

// Open creates the destinations that are missing, and returns a Publisher that publishes once it is Run.
func Open(ctx context.Context, setup Setup) (*Publisher, error) {
	p := &Publisher{
		job: setup.Job, owner: setup.Store.Identity(), db: setup.DB, store: setup.Store,
		watch: setup.Watch, log: setup.Log, onPublished: setup.OnPublished,
	}
	for stage, handler := range setup.Job.Handlers {
		box := &outbox{publisher: p, stage: row.Stage(stage), handler: handler, changed: make(chan struct{})}
		p.outboxes[stage] = box
		var err error
		if handler.Table != nil {
			err = p.openTable(ctx, box)
		}
		if handler.File != nil {
			box.file = newErrorFile(handler.File, handler.OriginalDataMaxLength)
			err = box.file.create(ctx)
		}
		if handler.Topic != nil && err == nil {
			box.topic = &topicWriter{
				topic: handler.Topic, dataChars: handler.OriginalDataMaxLength, admin: setup.Kafka, options: setup.KafkaOptions,
				registry: registryFor(setup.Job, handler.Topic),
			}
			err = createTopic(ctx, setup.Kafka, handler.Topic)
		}
		if err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

// Reach returns the name by which a connection to home reaches an error table, if it does.
func Reach(home db.Settings, table *ErrorTable) (row.TableName, bool) {
	if !home.SameServer(table.Database) {
		return table.Table, false
	}
	return home.NameFor(table.Database, table.Table), true
}

func (p *Publisher) openTable(ctx context.Context, box *outbox) error {
	settings := box.handler.Table
	name, reachable := Reach(p.db.Settings, settings)
	box.table = &errorTable{name: name, renamed: settings.Columns, dataChars: box.handler.OriginalDataMaxLength}
	pool := p.db
	if !reachable {
		known := slices.IndexFunc(p.remotes, func(remote *db.Pool) bool {
			return remote.Settings.SameServer(settings.Database) && remote.Settings.NameFor(settings.Database, name) == name
		})
		if known < 0 {
			remote, err := db.Open(settings.Database, 1, true)
			if err != nil {
				return retry.Permanent(err)
			}
			known = len(p.remotes)
			p.remotes = append(p.remotes, remote)
		}
		pool = p.remotes[known]
		box.remote = p.remotes[known]
	}
	if err := box.table.create(ctx, pool); err != nil {
		return pool.Final(err)
	}
	layout, err := box.table.describe(ctx, pool)
	if err == nil && layout.noRollback {
		box.remote = pool
	}
	return err
}

// Close releases producers and connections. Run must have returned.
func (p *Publisher) Close() {
	for _, box := range p.outboxes {
		if box != nil && box.topic != nil {
			box.topic.close()
		}
	}
	for _, remote := range p.remotes {
		remote.Close()
	}
}

// Run publishes letters until ctx ends or a destination has failed for good.
func (p *Publisher) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, box := range p.outboxes {
		group.Go(func() error { return box.run(ctx) })
	}
	return group.Wait()
}

// Store makes a letter of each failure and stores it, in the error table too where the transaction
// reaches that. Give the result to Enqueue once the transaction has committed.
func (p *Publisher) Store(ctx context.Context, tx *db.Tx, rejectedRows []RejectedRow) ([]OutboxRef, error) {
	return p.storeAs(ctx, tx, rejectedRows, Pending)
}

// StoreRolledBack is Store for the rows of a run that has been undone. They are still to be read, so their
// letters are only a report, and last until the job next starts.
func (p *Publisher) StoreRolledBack(ctx context.Context, tx *db.Tx, rejectedRows []RejectedRow) ([]OutboxRef, error) {
	if err := p.ForgetRolledBack(ctx, tx); err != nil {
		return nil, err
	}
	return p.storeAs(ctx, tx, rejectedRows, RolledBack)
}

// ForgetRolledBack makes way for the letters that those rows may now get.
func (p *Publisher) ForgetRolledBack(ctx context.Context, q db.Querier) error {
	return p.store.DeleteRolledBack(ctx, q)
}

func (p *Publisher) storeAs(
	ctx context.Context, tx *db.Tx, rejectedRows []RejectedRow, as Status,
) ([]OutboxRef, error) {
	var unsent [row.Stages]Destinations
	for stage, box := range p.outboxes {
		unsent[stage] = box.destinations()
	}
	now := time.Now()
	letters := make([]*Letter, len(rejectedRows))
	for i, rejected := range rejectedRows {
		l := newLetter(p.job, p.owner, rejected, now)
		letters[i] = l
		l.Status = as
		if as != Pending {
			l.RetryAt = 0
		}
	}
	if err := markBrief(ctx, tx, p.store, letters); err != nil {
		return nil, fmt.Errorf("store dead letters: %w", err)
	}
	batches, refs := pack(letters, unsent)
	err := p.store.Add(ctx, tx, letters)
	if err == nil {
		err = p.store.AddOutboxBatches(ctx, tx, batches)
	}
	if err != nil {
		return nil, fmt.Errorf("store dead letters: %w", err)
	}
	for _, box := range p.outboxes {
		var own []*Letter
		for _, l := range letters {
			if l.Stage == box.stage {
				own = append(own, l.forDestinations(box.handler))
			}
		}
		if box.table == nil || box.remote != nil || len(own) == 0 {
			continue
		}
		if err := box.table.write(ctx, tx, own); err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// Enqueue queues committed letters for publishing.
func (p *Publisher) Enqueue(refs []OutboxRef) { p.replace(nil, refs) }

// Resume queues what the store holds unpublished for some partitions, in place of what was queued for them.
func (p *Publisher) Resume(ctx context.Context, partitions []kafka.Partition) error {
	refs, err := p.store.Unsent(ctx, p.db, partitions)
	if err == nil {
		p.replace(partitions, refs)
	}
	return err
}

// Forget leaves the unpublished letters of some partitions to their next owner.
func (p *Publisher) Forget(partitions []kafka.Partition) { p.replace(partitions, nil) }

func (p *Publisher) replace(partitions []kafka.Partition, refs []OutboxRef) {
	if len(partitions)+len(refs) == 0 {
		return
	}
	for _, box := range p.outboxes {
		box.change(func() {
			box.queue = slices.DeleteFunc(box.queue, func(t OutboxRef) bool { return slices.Contains(partitions, t.Partition) })
			kept := 0
			for _, ref := range box.queue {
				kept += ref.letter.memory()
			}
			for _, ref := range refs {
				if ref.Stage != box.stage {
					continue
				}
				kept += ref.letter.memory()
				if kept > keptBytes {
					ref.letter = nil
				}
				box.queue = append(box.queue, ref)
			}
		})
	}
}

// Holds returns, for each partition with unpublished letters, the offset that the group must not pass.
func (p *Publisher) Holds() map[kafka.Partition]int64 {
	holds := map[kafka.Partition]int64{}
	for _, box := range p.outboxes {
		box.mu.Lock()
		addHolds(holds, box.queue)
		box.mu.Unlock()
	}
	return holds
}

// StoredHolds is Holds for a job that is not running.
func StoredHolds(
	ctx context.Context, q db.Querier, store OutboxStore, partitions []kafka.Partition,
) (map[kafka.Partition]int64, error) {
	refs, err := store.Unsent(ctx, q, partitions)
	holds := map[kafka.Partition]int64{}
	addHolds(holds, refs)
	return holds, err
}

func addHolds(holds map[kafka.Partition]int64, refs []OutboxRef) {
	for _, ref := range refs {
		if held, found := holds[ref.Partition]; !found || ref.Offset < held {
			holds[ref.Partition] = ref.Offset
		}
	}
}

// AwaitRoom returns once every stage's queue is within its capacity.
func (p *Publisher) AwaitRoom(ctx context.Context) error {
	return p.awaitEach(ctx, func(box *outbox) int { return box.handler.QueueCapacity })
}

// Drain returns once no letter is waiting.
func (p *Publisher) Drain(ctx context.Context) error {
	return p.awaitEach(ctx, func(*outbox) int { return 0 })
}

func (p *Publisher) awaitEach(ctx context.Context, room func(*outbox) int) error {
	for _, box := range p.outboxes {
		if err := box.awaitAtMost(ctx, room(box)); err != nil {
			return err
		}
	}
	return nil
}
