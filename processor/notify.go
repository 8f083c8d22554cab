package processor

import (
	"context"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/notify"
)

// notifierView is a session as its notifier sees it.
type notifierView struct{ s *session }

func (v notifierView) Now() int64          { return v.s.gate.Now() }
func (v notifierView) RedisIsDown() bool   { return v.s.gate.IsDown() }
func (v notifierView) HasPartitions() bool { return len(v.s.assignment.partitions()) > 0 }

func (v notifierView) UnchangedFor() time.Duration { return v.s.subscription.unchangedFor() }

func (v notifierView) AlertWindow() (longest time.Duration, hasRejections bool) {
	summary, _ := v.s.subscription.current()
	limits := &v.s.registration.policy.Load().Limits
	for _, limit := range limits.Stages {
		longest = max(longest, limit.Window())
	}
	return longest, limits.HasAlerts() && summary.Rejected > 0
}

func (v notifierView) HoldsDatabase() bool {
	return v.s.batchRun.holdsOnlyConnection() && !v.s.batchRun.stopped.Load()
}

func (s *session) startNotifier() {
	s.notifier = notify.Start(notify.Setup{
		Options:  s.job.Notify,
		Store:    s.registration.jobState.Job,
		DB:       s.db,
		Watch:    s.watch,
		Log:      s.log,
		MemberID: s.id,
		Member:   notifierView{s},
	})
}

func (s *session) closeNotifier() {
	s.batchRun.stopped.Store(true)
	s.notifier.Close(s.stop.reason())
}

// halt stops every member, and adds the group's message.
func (w *worker) halt(ctx context.Context, tx *db.Tx, halt *HaltError) error {
	if err := w.notifier.Halting(ctx, tx, halt.notice); err != nil {
		return err
	}
	return w.registration.jobState.Halt(ctx, tx, halt.Reason)
}

// notice is what a notification may say of an entry that stops the job. The refusal is nil unless a budget is why.
func (t *transaction) notice(i int, why string, refusal *budget.Refusal) *notify.Stop {
	stop := &notify.Stop{
		Why:     why,
		Refusal: refusal,
		Policy:  t.policy,
		Stage:   t.entries[i].Reached,
		Table:   t.entries[i].Table,
	}
	if t.isRejected(i) {
		stop.Rejection = t.rejection(i)
	}
	return stop
}
