package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/app/control"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/processor"
)

const (
	// checkTimeout bounds the check of a new version, and checkRetry is the wait before one that failed is checked again.
	checkTimeout, checkRetry = 20 * time.Second, 10 * time.Second
	// The wait before a failed job is started again doubles up to longestWait. It starts anew after a run that long.
	longestWait = time.Minute
	// haltPoll is how soon a halted job notices `spillway resume`.
	haltPoll = 2 * time.Second
)

// runnerState is what others see of a runner.
type runnerState struct {
	job *config.Job
	// member is the latest, which may have stopped.
	member *processor.Member
	// failure is why the job is not running, and refusal why the newest version of its file is not in force.
	failure, refusal error
	restarts         int
	isRunning        bool
}

// runner runs one job, in one version after another.
type runner struct {
	supervisor *Supervisor
	log        *slog.Logger
	ctx        context.Context
	stop       context.CancelFunc
	// woken is raised by a new version, and by a call for a restart.
	woken   chan struct{}
	backoff backoff.ExponentialBackOff
	// hasWorked is set once the version in force has joined its group. Until then, fallback is the last that had.
	hasWorked bool
	fallback  *config.Job

	mu sync.Mutex
	runnerState
	// wanted is the newest version, and rolledBack one that has failed to start.
	wanted, rolledBack *config.Job
	mustRestart        bool
	// isEnded is set while nothing but a new version would start the job.
	isEnded, isRemoved, isDone bool
}

func (s *Supervisor) newRunner(ctx context.Context, j *config.Job) *runner {
	r := &runner{
		supervisor:  s,
		log:         s.Log.With("job", j.Name),
		woken:       make(chan struct{}, 1),
		runnerState: runnerState{job: j},
		wanted:      j,
		backoff: backoff.ExponentialBackOff{
			InitialInterval: time.Second, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: longestWait,
		},
	}
	r.ctx, r.stop = context.WithCancel(ctx)
	return r
}

func (r *runner) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *runner) wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

func (r *runner) snapshot() (state runnerState) {
	r.edit(func() { state = r.runnerState })
	return state
}

func (r *runner) hasEnded() (ended bool) {
	r.edit(func() { ended = r.isEnded && r.nextVersion() == nil || r.isDone })
	return ended
}

func (r *runner) isGone() (gone bool) {
	r.edit(func() { gone = r.isRemoved && r.isDone })
	return gone
}

func (r *runner) offer(j *config.Job) {
	r.edit(func() {
		if j != r.wanted {
			r.wanted = j
			r.refusal = nil
			r.wake()
		}
	})
}

func (r *runner) remove() {
	r.edit(func() {
		if !r.isRemoved {
			r.log.Info("stopping, as no file has this job any more")
		}
		r.isRemoved = true
	})
	r.stop()
}

// restartIfFailed also gives a version that was rolled back another try.
func (r *runner) restartIfFailed() {
	r.edit(func() {
		r.mustRestart = r.failure != nil
		r.rolledBack = nil
	})
	r.wake()
}

// nextVersion returns nil unless one is waiting. The caller holds the lock.
func (r *runner) nextVersion() *config.Job {
	if r.wanted == r.job || r.wanted == r.rolledBack {
		return nil
	}
	return r.wanted
}

func (r *runner) run() {
	defer r.supervisor.wake()
	defer r.edit(func() { r.isDone = true })
	defer func() { r.closeChains(r.job, r.fallback) }()
	for r.ctx.Err() == nil {
		began := time.Now()
		next, err := r.runMember()
		if time.Since(began) >= longestWait {
			r.backoff.Reset()
		}
		switch {
		case r.ctx.Err() != nil:
			r.edit(func() { r.failure = err })
		case next != nil:
			r.switchTo(next)
		case err != nil && r.fallback != nil && isVersionsFault(err):
			r.rollBack(err)
		default:
			r.awaitRestart(err)
		}
	}
}

// runMember runs the job until it ends, or until the next version has passed its check. A member that is stopped
// finishes its transaction first.
func (r *runner) runMember() (next *config.Job, err error) {
	options := app.MemberOptions(r.job)
	options.Shared = r.supervisor.shared
	member := processor.New(options, r.log)
	r.supervisor.Prepare(member)
	r.edit(func() {
		r.member = member
		r.failure = nil
		r.isRunning = true
		r.isEnded = false
		r.mustRestart = false
	})
	defer r.edit(func() { r.isRunning = false })

	running, stop := context.WithCancel(r.ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		next = r.awaitNextVersion(running, member)
		stop()
	})
	began := time.Now()
	ledger, err := member.Run(running)
	stop()
	watching.Wait()
	r.noteProgress(member)
	if err == nil || ledger.Consumed > 0 {
		r.log.Info("stopped", "consumed", ledger.Consumed, "written", ledger.Written, "filtered", ledger.Filtered,
			"rejected", ledger.Rejected, "after", time.Since(began).Round(time.Millisecond))
	}
	return next, err
}

func (r *runner) noteProgress(member *processor.Member) {
	if member.HasJoined() {
		r.hasWorked = true
		r.closeChains(r.fallback)
		r.fallback = nil
	}
}

// awaitNextVersion returns nil when ctx ends.
func (r *runner) awaitNextVersion(ctx context.Context, member *processor.Member) *config.Job {
	for {
		select {
		case <-r.woken:
		case <-time.After(checkRetry):
		case <-ctx.Done():
			return nil
		}
		r.noteProgress(member)
		if next := r.checkedVersion(ctx); next != nil {
			return next
		}
	}
}

// checkedVersion returns the next version, unless it cannot reach its servers while an older one has worked.
func (r *runner) checkedVersion(ctx context.Context) (next *config.Job) {
	r.edit(func() { next = r.nextVersion() })
	if next == nil || !r.hasWorked && r.fallback == nil {
		return next
	}
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err := processor.Check(checking, app.MemberOptions(next))
	if err == nil {
		return next
	}
	r.edit(func() {
		if next == r.wanted && ctx.Err() == nil {
			r.refusal = err
			r.log.Error("a changed job file cannot run, so its job goes on as it was", "file", next.File, "error", err)
		}
	})
	return nil
}

func (r *runner) switchTo(next *config.Job) {
	r.log.Info("applying the changed job file", "file", next.File)
	if r.hasWorked {
		r.fallback = r.job
	} else {
		r.closeChains(r.job)
	}
	r.hasWorked = false
	r.backoff.Reset()
	r.edit(func() {
		r.job = next
		r.refusal = nil
	})
	r.supervisor.wake()
}

// isVersionsFault is false for the data and for outages. It is false too for other members that still have the older
// version, since they could never all change if each went back.
func isVersionsFault(err error) bool {
	return !isHalt(err) && !errors.Is(err, offsets.ErrRival) && !errors.As(err, new(*retry.TimeoutError))
}

func isHalt(err error) bool { return errors.As(err, new(*processor.HaltError)) }

func (r *runner) rollBack(err error) {
	r.log.Error("a changed job file failed to start, so its job goes on as it was", "file", r.job.File, "error", err)
	r.closeChains(r.job)
	r.edit(func() {
		r.rolledBack = r.job
		r.job = r.fallback
		r.refusal = err
	})
	r.fallback = nil
	r.hasWorked = true
	r.supervisor.wake()
}

// awaitRestart returns when the job should run again. A failure is retried with back-off, and a halt waits for a person.
func (r *runner) awaitRestart(failure error) {
	isEnded := r.supervisor.IsSole || !r.job.Streaming || failure == nil
	r.edit(func() {
		r.failure = failure
		r.isEnded = isEnded
	})
	r.supervisor.wake()
	wait := r.backoff.NextBackOff()
	switch {
	case r.supervisor.IsSole, failure == nil:
	case isEnded:
		r.log.Error("the job has failed", "reason", failure)
	case isHalt(failure):
		r.log.Error("the job is halted until `spillway resume`, a change of its file, or SIGHUP", "reason", failure)
		wait = haltPoll
	default:
		r.log.Error("the job has failed, and will be started again", "in", wait.Round(time.Second), "reason", failure)
	}
	for {
		isDue := false
		select {
		case <-r.woken:
			r.edit(func() { isDue = r.mustRestart })
		case <-time.After(wait):
			isDue = !isEnded && (!isHalt(failure) || control.IsResumed(r.ctx, r.job))
		case <-r.ctx.Done():
			return
		}
		if next := r.checkedVersion(r.ctx); next != nil {
			r.switchTo(next)
			return
		}
		if isDue {
			r.edit(func() { r.restarts++ })
			return
		}
	}
}

// closeChains only warns of a failure, since the work of those versions is done.
func (r *runner) closeChains(versions ...*config.Job) {
	for _, j := range versions {
		if j == nil {
			continue
		}
		if err := j.CloseChain(); err != nil {
			r.log.Warn("a transform did not close", "error", err)
		}
	}
}
