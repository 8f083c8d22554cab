package dlq

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/outage"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// Office handles one member's letters, from a rejection to the last acknowledgement.
type Office struct {
	job         *job.Job
	owner       books.Job
	db          *sqldb.DB
	store       store
	watch       *outage.Watch
	log         *slog.Logger
	onPublished func()
	outboxes    [row.Stages]*outbox
	remotes     []*sqldb.DB
}

// Setup is what an Office works with.
type Setup struct {
	Job   *job.Job
	Owner books.Job
	// DB holds the bookkeeping.
	DB    *sqldb.DB
	Kafka *kgo.Client
	// KafkaOptions make a client of the same cluster.
	KafkaOptions []kgo.Opt
	Watch        *outage.Watch
	Log          *slog.Logger
	// OnPublished is called when Holds may have changed.
	OnPublished func()
}

// Open creates the destinations that are missing, and returns an Office that publishes once it is Run.
func Open(ctx context.Context, setup Setup) (*Office, error) {
	office := &Office{
		job: setup.Job, owner: setup.Owner, db: setup.DB, store: store{job: setup.Owner.Name},
		watch: setup.Watch, log: setup.Log, onPublished: setup.OnPublished,
	}
	for stage, handler := range setup.Job.Handlers {
		box := &outbox{office: office, stage: row.Stage(stage), handler: handler, changed: make(chan struct{})}
		office.outboxes[stage] = box
		var err error
		if handler.Table != nil {
			err = office.openTable(ctx, box)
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
			office.Close()
			return nil, err
		}
	}
	return office, nil
}

// Reach returns the name by which a connection to home reaches an error table, if it does.
func Reach(home job.Database, table *job.ErrorTable) (job.TableName, bool) {
	if !home.SameServer(table.Database) {
		return table.Table, false
	}
	return home.NameFor(table.Database, table.Table), true
}

func (office *Office) openTable(ctx context.Context, box *outbox) error {
	settings := box.handler.Table
	name, reachable := Reach(office.db.Settings, settings)
	box.table = &errorTable{name: name, renamed: settings.Columns, dataChars: box.handler.OriginalDataMaxLength}
	db := office.db
	if !reachable {
		known := slices.IndexFunc(office.remotes, func(remote *sqldb.DB) bool {
			return remote.Settings.SameServer(settings.Database) && remote.Settings.NameFor(settings.Database, name) == name
		})
		if known < 0 {
			remote, err := sink.Connect(settings.Database, 1, true)
			if err != nil {
				return outage.Permanent(err)
			}
			known = len(office.remotes)
			office.remotes = append(office.remotes, remote)
		}
		db = office.remotes[known]
		box.remote = office.remotes[known]
	}
	if err := box.table.create(ctx, db); err != nil {
		return db.Final(err)
	}
	layout, err := box.table.describe(ctx, db)
	if err == nil && layout.noRollback {
		box.remote = db
	}
	return err
}

// Close releases producers and connections. Run must have returned.
func (office *Office) Close() {
	for _, box := range office.outboxes {
		if box != nil && box.topic != nil {
			box.topic.close()
		}
	}
	for _, remote := range office.remotes {
		remote.Close()
	}
}

// Run publishes letters until ctx ends or a destination has failed for good.
func (office *Office) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, box := range office.outboxes {
		group.Go(func() error { return box.run(ctx) })
	}
	return group.Wait()
}

// Store makes a letter of each failure and stores it, in the error table too where the transaction
// reaches that. The tickets go to Post once the transaction has committed.
func (office *Office) Store(ctx context.Context, tx *sqldb.Tx, failures []Failure) ([]Ticket, error) {
	return office.storeAs(ctx, tx, failures, Pending)
}

// StoreRolledBack is Store for the rows of a run that has been undone. They are still to be read, so their
// letters are only a report, and last until the job next starts.
func (office *Office) StoreRolledBack(ctx context.Context, tx *sqldb.Tx, failures []Failure) ([]Ticket, error) {
	if err := office.ForgetRolledBack(ctx, tx); err != nil {
		return nil, err
	}
	return office.storeAs(ctx, tx, failures, RolledBack)
}

// ForgetRolledBack makes way for the letters that those rows may now get.
func (office *Office) ForgetRolledBack(ctx context.Context, q sqldb.Querier) error {
	return office.store.remove(ctx, q, RolledBack)
}

func (office *Office) storeAs(ctx context.Context, tx *sqldb.Tx, failures []Failure, as Status) ([]Ticket, error) {
	var unsent [row.Stages]destinations
	for stage, box := range office.outboxes {
		unsent[stage] = box.destinations()
	}
	now := time.Now()
	letters := make([]*letter, len(failures))
	for i, failure := range failures {
		l := newLetter(office.job, office.owner, failure, now)
		letters[i] = l
		l.status = as
		if as != Pending {
			l.retryAt = 0
		}
	}
	if err := markBrief(ctx, tx, letters); err != nil {
		return nil, fmt.Errorf("store dead letters: %w", err)
	}
	parcels, tickets := pack(letters, unsent)
	err := office.store.add(ctx, tx, letters)
	if err == nil {
		err = office.store.addParcels(ctx, tx, parcels)
	}
	if err != nil {
		return nil, fmt.Errorf("store dead letters: %w", err)
	}
	for _, box := range office.outboxes {
		var own []*letter
		for _, l := range letters {
			if l.stage == box.stage {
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
	return tickets, nil
}

// Post queues committed letters for publishing.
func (office *Office) Post(tickets []Ticket) { office.replace(nil, tickets) }

// Resume queues what the store holds unpublished for some partitions, in place of what was queued for them.
func (office *Office) Resume(ctx context.Context, partitions []job.Partition) error {
	tickets, err := office.store.unsent(ctx, office.db, partitions)
	if err == nil {
		office.replace(partitions, tickets)
	}
	return err
}

// Forget leaves the unpublished letters of some partitions to their next owner.
func (office *Office) Forget(partitions []job.Partition) { office.replace(partitions, nil) }

func (office *Office) replace(partitions []job.Partition, tickets []Ticket) {
	if len(partitions)+len(tickets) == 0 {
		return
	}
	for _, box := range office.outboxes {
		box.change(func() {
			box.queue = slices.DeleteFunc(box.queue, func(t Ticket) bool { return slices.Contains(partitions, t.partition) })
			kept := 0
			for _, ticket := range box.queue {
				kept += ticket.letter.memory()
			}
			for _, ticket := range tickets {
				if ticket.stage != box.stage {
					continue
				}
				kept += ticket.letter.memory()
				if kept > keptBytes {
					ticket.letter = nil
				}
				box.queue = append(box.queue, ticket)
			}
		})
	}
}

// Holds returns, for each partition with unpublished letters, the offset that the group must not pass.
func (office *Office) Holds() map[job.Partition]int64 {
	holds := map[job.Partition]int64{}
	for _, box := range office.outboxes {
		box.mu.Lock()
		addHolds(holds, box.queue)
		box.mu.Unlock()
	}
	return holds
}

// StoredHolds is Holds for a job that is not running.
func StoredHolds(ctx context.Context, q sqldb.Querier, jobName string, partitions []job.Partition) (map[job.Partition]int64, error) {
	tickets, err := store{job: jobName}.unsent(ctx, q, partitions)
	holds := map[job.Partition]int64{}
	addHolds(holds, tickets)
	return holds, err
}

func addHolds(holds map[job.Partition]int64, tickets []Ticket) {
	for _, ticket := range tickets {
		if held, found := holds[ticket.partition]; !found || ticket.offset < held {
			holds[ticket.partition] = ticket.offset
		}
	}
}

// AwaitRoom returns once every stage's queue is within its capacity.
func (office *Office) AwaitRoom(ctx context.Context) error {
	return office.awaitEach(ctx, func(box *outbox) int { return box.handler.QueueCapacity })
}

// Drain returns once no letter is waiting.
func (office *Office) Drain(ctx context.Context) error {
	return office.awaitEach(ctx, func(*outbox) int { return 0 })
}

func (office *Office) awaitEach(ctx context.Context, room func(*outbox) int) error {
	for _, box := range office.outboxes {
		if err := box.awaitAtMost(ctx, room(box)); err != nil {
			return err
		}
	}
	return nil
}
