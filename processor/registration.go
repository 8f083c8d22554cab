package processor

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"

	"github.com/spillway/spillway/offsets"
)

// registration is the member's row in the bookkeeping, and what it reads there of the job and the other members.
// enrol.go keeps out members that write other tables, and register.go those that would count the budget apart.
type registration struct {
	*services
	assignment *assignment

	// jobState is the job's row as this session found it.
	jobState store.State
	setup    offsets.Setup
	group    *offsets.Group
	presence *budget.Presence
	// policy and pause follow the job's row, which the monitor reads.
	policy atomic.Pointer[budget.Policy]
	pause  pause
	// followed is that row as it was last read for them.
	followed store.State

	// started is set once the first session has begun.
	started bool
	// amongOlder is set while the group may have members of format 1, as only that of a job with no database can.
	amongOlder bool
}

func (r *registration) close() {
	if r.jobState.UID != "" {
		ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
		defer cancel()
		_ = r.jobState.Leave(ctx, r.db, r.id) // a member that cannot say goodbye is seen to be gone within seconds
	}
	if r.presence != nil {
		r.presence.Close()
	}
}

func (r *registration) describeSetup(ctx context.Context) error {
	destinations, err := r.sink.Destinations(ctx, r.sinkDB)
	r.setup = r.job.Setup.WithDestinations(destinations)
	return r.sinkDB.Final(err)
}

func (r *registration) openStore(ctx context.Context) (err error) {
	if err := store.CheckPlace(ctx, r.db, r.job.JobName); err != nil {
		return err
	}
	if err := store.Migrate(ctx, r.db, r.log); err != nil {
		return err
	}
	if err := store.Create(ctx, r.db); err != nil {
		return err
	}
	r.jobState, err = store.Open(ctx, r.db, r.job.JobName)
	r.group = offsets.NewGroup(r.admin, r.job.Pipeline.Source.Config, r.jobState.Job)
	if limits := r.job.Limits; err != nil || r.job.Redis == nil || !limits.UsesCounter() {
		return err
	}
	return budget.ClaimKeys(ctx, r.job.Redis, r.jobState.Identity())
}

func (r *registration) adoptGeneration(ctx context.Context) error {
	state, err := r.readState(ctx, r.db)
	if isMoved := errors.As(err, new(*rejoinError)) && !errors.Is(err, errRecovered); err != nil && !isMoved {
		return err
	}
	r.jobState.Generation = state.Generation
	r.group = offsets.NewGroup(r.admin, r.job.Pipeline.Source.Config, r.jobState.Job)
	return nil
}

var errReplaced = offsets.OutsideChange("the job's bookkeeping was removed or replaced while this member ran")

// readState fails unless the job is still the one of this session.
func (r *registration) readState(ctx context.Context, q db.Querier) (store.State, error) {
	state, err := store.Read(ctx, q, r.job.JobName)
	switch {
	case err != nil && !errors.Is(err, store.ErrNoJob):
		return state, err
	case state.UID != r.jobState.UID:
		return state, errReplaced
	case state.Recovery > r.jobState.Recovery:
		return state, errRecovered
	case state.Identity().CompareHistory(r.jobState.Identity()) < 0:
		return state, (&offsets.LostCommitsError{Recovery: r.jobState.Recovery}).Err()
	case state.Generation > r.jobState.Generation:
		return state, rejoin("the job's positions have been moved")
	}
	return state, nil
}

// unlessMoved returns the error of an outside change or of lost commits, which may be nil. But if the job's generation has risen
// meanwhile, the positions were moved by another member after Kafka cut a log back, and this member only has to join
// again.
func (r *registration) unlessMoved(ctx context.Context, change error) error {
	if change == nil {
		return nil
	}
	if _, err := r.readState(ctx, r.db); err != nil {
		return err
	}
	return change
}

// followState adopts the newest member's limits and the pause, and fails if another member has halted.
func (r *registration) followState(ctx context.Context) error {
	mark := r.pause.mark()
	state, err := r.readState(ctx, r.db)
	if err != nil {
		return err
	}
	if state.Halts > r.jobState.Halts {
		return retry.Permanent(
			&HaltError{Reason: cmp.Or(state.HaltReason, "another member has stopped at a bad row")},
		)
	}
	policy, err := budget.ParsePolicy(state.BudgetGeneration, state.Limits)
	if err != nil {
		return err
	}
	r.policy.Store(&policy)
	r.pause.follow(mark, state.PauseReason, r.log)
	r.followed = state
	return nil
}

// confirmSession fails if the job's generation has risen, or this member has been evicted. It must run after the
// positions are locked. Whoever moves positions or evicts a member locks them first, so either we see that change
// here, or it comes after our claim and fences us.
func (r *registration) confirmSession(ctx context.Context, tx *db.Tx) error {
	if _, err := r.readState(ctx, tx); err != nil {
		return err
	}
	enrolled, err := r.jobState.HasMember(ctx, tx, r.id)
	if err == nil && !enrolled {
		return evicted()
	}
	return err
}

// standing is what a member reports of itself.
type standing struct {
	joined bool
	stall  string
}

func (r *registration) self() standing {
	return standing{joined: r.assignment.hasJoined(), stall: r.watch.Outages().Encode()}
}

// report is the member's heartbeat.
func (r *registration) report(ctx context.Context) error {
	self := r.self()
	enrolled, err := r.jobState.Report(ctx, r.db, offsets.Member{ID: r.id, Joined: self.joined, Stall: self.stall})
	if err == nil && !enrolled {
		return evicted()
	}
	return err
}
