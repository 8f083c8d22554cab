package notify

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
)

const (
	roundInterval = time.Second
	// These bound what is asked of the bookkeeping.
	askTimeout        = 5 * time.Second
	closingAskTimeout = 2 * time.Second
	settleTimeout     = 2 * time.Second
	// closeTimeout is how long a member that is about to exit goes on delivering.
	closeTimeout = 5 * time.Second
)

// Member is the process that a Notifier speaks for.
type Member interface {
	// Now is where windows end, in milliseconds. It is right while the member HasPartitions.
	Now() int64
	HasPartitions() bool
	RedisIsDown() bool
	// HoldsDatabase is set while the rows have the bookkeeping's only connection for a long time.
	HoldsDatabase() bool
	// UnchangedFor is for how long the job's bookkeeping is known to have had no change, and nothing to send.
	UnchangedFor() time.Duration
	// AlertWindow returns the longest of the job's windows, and whether the job has both alerts and rejected rows.
	AlertWindow() (longest time.Duration, hasRejections bool)
}

// Setup is what a Notifier needs.
type Setup struct {
	*Options
	Store    store.Job
	DB       *db.Pool
	Watch    *retry.Watch
	Log      *slog.Logger
	MemberID string
	Member   Member
}

// Notifier is one member's part in its group's notifications. Only Paused, Halting and Finish can fail the member.
type Notifier struct {
	Setup
	senders []*sender
	// stopRounds ends judging, and abandon ends delivering.
	stopRounds, abandon context.CancelFunc
	judging, delivering sync.WaitGroup

	// mu is held for a round.
	mu    sync.Mutex
	stall stall
	// working is since when the member has had partitions.
	working, forgotten time.Time
	finished           bool
}

// Start judges and delivers in the background until Close.
func Start(setup Setup) *Notifier {
	n := &Notifier{Setup: setup, stall: stall{troubled: time.Now()}}
	var rounds, deliveries context.Context
	rounds, n.stopRounds = context.WithCancel(context.Background())
	deliveries, n.abandon = context.WithCancel(context.Background())
	for _, channel := range Channels(setup.Options) {
		c := &sender{Channel: channel, n: n, wake: make(chan struct{}, 1)}
		n.senders = append(n.senders, c)
		n.delivering.Go(func() { c.run(deliveries) })
	}
	n.judging.Go(func() {
		ticker := time.NewTicker(roundInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				n.round(rounds)
			case <-rounds.Done():
				return
			}
		}
	})
	return n
}

func (n *Notifier) round(ctx context.Context) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.Member.HasPartitions() {
		n.working = time.Time{}
	} else if n.working.IsZero() {
		n.working = time.Now()
	}
	n.stall.observe(n.Watch.Activities())
	hasNews := len(n.stall.waits) > 0 || n.stall.told || n.stall.unstored != nil
	if hasNews || time.Since(n.working) < settling+2*roundInterval || !n.isIdle() {
		n.judge(ctx, askTimeout, n.StallAfter)
	}
	for _, c := range n.senders {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// isIdle reports whether nothing has changed for so long that time alone can bring no news.
func (n *Notifier) isIdle() bool {
	quiet := settling
	if window, hasRejections := n.Member.AlertWindow(); hasRejections {
		quiet += window + dwell
	}
	return n.Member.UnchangedFor() > quiet
}

// judge passes over errors: the next round tries again, and the member reports a failing database.
func (n *Notifier) judge(ctx context.Context, timeout, stallAfter time.Duration) {
	if n.Member.HoldsDatabase() {
		return
	}
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := n.storeSent(asking)
	var levels map[store.Subject]store.Level
	if err == nil {
		levels, err = n.Store.Levels(asking, n.DB)
	}
	if err == nil {
		err = n.judgeStall(asking, levels[stallSubject], stallAfter)
	}
	if err != nil {
		if ctx.Err() == nil {
			n.sendWithoutStore(stallAfter)
		}
		return
	}
	if !n.working.IsZero() && !n.finished {
		err = n.judgeJob(asking, levels, time.Since(n.working) >= settling, n.Streaming)
	}
	// Drafts get time of their own, so that many changes at once do not keep the first from being delivered.
	drafting, cancel := context.WithTimeout(ctx, causesTimeout+timeout)
	defer cancel()
	if err = errors.Join(err, n.completeDrafts(drafting), n.forgetOld(drafting)); err != nil && ctx.Err() == nil {
		n.Log.Debug("notifications are behind", "error", err)
	}
}

func (n *Notifier) judgeJob(ctx context.Context, levels map[store.Subject]store.Level, settled, complete bool) error {
	state, err := store.Read(ctx, n.DB, n.JobName)
	if err != nil {
		return err
	}
	if err := n.judgeState(ctx, levels[stateSubject], state, settled); err != nil {
		return err
	}
	return n.judgeTables(ctx, levels, state, complete)
}

func (n *Notifier) forgetOld(ctx context.Context) error {
	if time.Since(n.forgotten) < time.Hour {
		return nil
	}
	n.forgotten = time.Now()
	return n.Store.ForgetNotifications(ctx, n.DB, time.Now().Add(-retention))
}

// Finish judges a complete BATCH run, before its budgets are closed.
func (n *Notifier) Finish(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	err := n.storeSent(ctx)
	var levels map[store.Subject]store.Level
	if err == nil {
		levels, err = n.Store.Levels(ctx, n.DB)
	}
	if last := levels[stallSubject]; err == nil && last.Value > 0 {
		err = n.endStall(ctx, last)
		delete(levels, stallSubject)
	}
	if err == nil {
		err = n.judgeJob(ctx, levels, true, true)
	}
	n.finished = err == nil
	return err
}

// Close spends a few seconds at most on what is undelivered, which otherwise waits for another member or the next run.
// The verdict is why the member stops, or nil.
func (n *Notifier) Close(verdict error) {
	n.stopRounds()
	n.judging.Wait()
	stallAfter := n.StallAfter
	if timeout, ok := errors.AsType[*retry.TimeoutError](verdict); ok {
		n.stall.giveUp(timeout.Activity, timeout.Timeout)
		stallAfter = 0
	} else {
		n.stall.observe(nil)
	}
	n.stall.troubled = time.Now() // a member that has stopped trying cannot tell that a stall is over
	n.judge(context.Background(), closingAskTimeout, stallAfter)
	for _, c := range n.senders {
		close(c.wake)
	}
	patience := time.AfterFunc(closeTimeout, n.abandon)
	n.delivering.Wait()
	patience.Stop()
	n.abandon()
}
