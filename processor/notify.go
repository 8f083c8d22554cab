package processor

import (
	"context"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/notify"
)

// notified is a member as its notifier sees it.
type notified struct{ m *Member }

func (n notified) Now() int64          { return n.m.gate.Now() }
func (n notified) RedisIsDown() bool   { return n.m.gate.IsDown() }
func (n notified) HasPartitions() bool { return len(n.m.ownedPartitions()) > 0 }

func (n notified) HoldsDatabase() bool {
	return n.m.undecided.Load() && n.m.db.Settings.Engine == db.SQLite && !n.m.stopped.Load()
}

func (m *Member) startNotifier() {
	m.notifier = notify.Start(notify.Setup{
		Options: m.job.Notify, Books: m.jobState.Job, DB: m.db, Watch: m.watch, Log: m.log, MemberID: m.id, Member: notified{m},
	})
}

func (m *Member) closeNotifier() {
	m.stopped.Store(true)
	m.mu.Lock()
	verdict := m.verdict
	m.mu.Unlock()
	m.notifier.Close(verdict)
}

// notice is what a notification may say of an entry that stops the job. The refusal is nil unless a budget is why.
func (t *transaction) notice(i int, why string, refusal *budget.Refusal) *notify.Stop {
	stop := &notify.Stop{Why: why, Refusal: refusal, Policy: t.policy, Stage: t.entries[i].Reached, Table: t.entries[i].Table}
	if t.isRejected(i) {
		stop.Rejection = t.rejection(i)
	}
	return stop
}

// halt stops every member, and adds the group's message.
func (m *Member) halt(ctx context.Context, tx *db.Tx, halt *HaltError) error {
	if err := m.notifier.Halting(ctx, tx, halt.notice); err != nil {
		return err
	}
	return m.jobState.Halt(ctx, tx, halt.Reason)
}
