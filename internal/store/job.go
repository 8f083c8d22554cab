package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/offsets"
)

// Job is one job's bookkeeping. It implements offsets.Store. Most of its methods need only the Name.
type Job offsets.Job

// Identity returns the job's name, UID and generation.
func (j Job) Identity() offsets.Job { return offsets.Job(j) }

// State is what all of a job's members share.
type State struct {
	Job
	// BudgetGeneration rises when budgets start afresh.
	BudgetGeneration int64
	// Limits are those of the newest member, as the budget package writes them.
	Limits string
	// Halts counts the halts, and only rises. A member that restarts clears HaltReason, so the others could miss a halt
	// if they looked only at that.
	Halts      int64
	HaltReason string
	// PauseReason is empty unless the job is paused.
	PauseReason string
}

// ErrNoJob means that a job has no bookkeeping.
var ErrNoJob = errors.New("the job has no row in spillway_jobs")

// stateColumns are those that State.targets scans.
const stateColumns = "uid, generation, recovery, budget_generation, limits, halts, halt_reason, pause_reason"

func (s *State) targets() []any {
	return []any{
		&s.UID, &s.Generation, &s.Recovery, &s.BudgetGeneration, &s.Limits, &s.Halts, &s.HaltReason, &s.PauseReason,
	}
}

// Read returns a job's state.
func Read(ctx context.Context, q db.Querier, name string) (State, error) {
	s := State{Job: Job{Name: name}}
	err := db.Select(
		ctx,
		q,
		db.Into(s.targets()...),
		"SELECT "+stateColumns+" FROM "+nameOf(q, jobs)+" WHERE job = ?",
		name,
	)
	if err == nil && s.UID == "" {
		err = ErrNoJob
	}
	return s, err
}

// ReadID returns a job with only its name and UID, which every format has. The UID is empty if the job is new.
func ReadID(ctx context.Context, q db.Querier, name string) (Job, error) {
	j := Job{Name: name}
	err := db.Select(ctx, q, db.Into(&j.UID), "SELECT uid FROM "+nameOf(q, jobs)+" WHERE job = ?", name)
	return j, err
}

// Find is Read where there may be no bookkeeping tables, which is ErrNoJob too.
func Find(ctx context.Context, q *db.Pool, name string) (State, error) {
	if err := CheckPlace(ctx, q, name); err != nil {
		return State{}, err
	}
	if exist, err := Exist(ctx, q); err != nil || !exist {
		return State{}, cmp.Or(err, ErrNoJob)
	}
	return Read(ctx, q, name)
}

// Open returns a job's state, which it makes if the job is new.
func Open(ctx context.Context, q *db.Pool, name string) (State, error) {
	uid := rand.Text()
	if q.Settings.InMemory() {
		uid = offsets.NoUID
	}
	if q.Dialect().OwnSchema() != "" {
		uid += offsets.InOwnSchema
		if err := recordHome(ctx, q, name); err != nil {
			return State{}, err
		}
	}
	err := insertOne(ctx, q, jobs.InsertIfAbsent(), "?, ?, 1, 1, '', 0, '', '', '', 0", name, uid)
	if err != nil {
		return State{}, err
	}
	return Read(ctx, q, name)
}

// Start puts a starting member's limits in force for the group, and clears a halt.
func (j Job) Start(ctx context.Context, q db.Querier, limits string) error {
	_, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, jobs)+" SET limits = ?, halt_reason = '' WHERE job = ?", limits,
		j.Name)
	return err
}

// Halt stops every member.
func (j Job) Halt(ctx context.Context, q db.Querier, reason string) error {
	_, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, jobs)+" SET halts = halts + 1, halt_reason = ? WHERE job = ?",
		db.Storable(reason, maxReason), j.Name)
	return err
}

// Pause keeps every member from writing, and reports whether the job was not paused already.
func (j Job) Pause(ctx context.Context, q db.Querier, reason string) (bool, error) {
	matched, err := db.Update(ctx, q,
		"UPDATE "+nameOf(q, jobs)+" SET pause_reason = ? WHERE job = ? AND pause_reason = ''",
		db.Storable(reason, maxReason), j.Name)
	return matched > 0, err
}

// PauseForBudget is Pause, unless budgets have started afresh since the generation that asks for it.
func (j Job) PauseForBudget(ctx context.Context, q db.Querier, reason string, generation int64) (bool, error) {
	matched, err := db.Update(ctx, q,
		"UPDATE "+nameOf(q, jobs)+" SET pause_reason = ? WHERE job = ? AND pause_reason = '' AND budget_generation = ?",
		db.Storable(reason, maxReason), j.Name, generation)
	return matched > 0, err
}

// Resume clears a pause and a halt.
func (j Job) Resume(ctx context.Context, q db.Querier) error {
	_, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, jobs)+" SET pause_reason = '', halt_reason = '' WHERE job = ?",
		j.Name)
	return err
}

// NewGeneration gives rows that are read again new letters, and clears a halt.
func (j Job) NewGeneration(ctx context.Context, q db.Querier) error {
	_, err := q.ExecContext(ctx,
		"UPDATE "+nameOf(q, jobs)+" SET generation = generation + 1, halt_reason = '' WHERE job = ?",
		j.Name)
	return err
}

// Recover records that the job goes on after lost commits. The caller has locked the positions. The recovery becomes
// their epoch, which is then above any that a member remembers of a lost claim.
func (j Job) Recover(ctx context.Context, tx *db.Tx, recovery int64) error {
	_, err := tx.ExecContext(
		ctx,
		"UPDATE "+nameOf(tx, PositionsTable)+" SET owner_epoch = ? WHERE job = ?",
		recovery,
		j.Name,
	)
	if err == nil {
		_, err = tx.ExecContext(ctx, "UPDATE "+nameOf(tx, jobs)+" SET recovery = ? WHERE job = ?", recovery, j.Name)
	}
	return err
}

// CloseBudgets starts budgets afresh, unless another member has since the given generation.
func (j Job) CloseBudgets(ctx context.Context, q db.Querier, generation int64) error {
	_, err := q.ExecContext(ctx,
		"UPDATE "+nameOf(q, jobs)+" SET budget_generation = budget_generation + 1 WHERE job = ? AND budget_generation = ?",
		j.Name,
		generation)
	if err == nil {
		// The generation just closed is kept, as a member that has not seen the new one may still write its counts.
		_, err = q.ExecContext(ctx, "DELETE FROM "+nameOf(q, budgets)+" WHERE job = ? AND generation < ?", j.Name, generation)
	}
	return err
}

const maxReason = 2000
