package notify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

var (
	stateSubject   = store.Subject{Name: "state"}
	resumedMessage = Message{Event: resumed, Summary: "An operator has resumed the job."}
)

// The levels of stateSubject.
const (
	running = iota
	isPaused
	isHalted
)

const (
	// A job that is started again and again meets the same row each time. It counts as running only once a member has
	// had partitions for settling, and the same halt is told again only after haltReminder.
	settling     = 5 * time.Second
	haltReminder = time.Hour
)

func stateOf(state store.State) int {
	switch {
	case state.HaltReason != "":
		return isHalted
	case state.PauseReason != "":
		return isPaused
	}
	return running
}

// Stop is why a row stops a job. Unlike the reason in the bookkeeping, it says nothing of what is in the row.
type Stop struct {
	Why string
	// Refusal and its Policy are set if a limit or an alert is the reason.
	Refusal *budget.Refusal
	Policy  budget.Policy
	// These are the row's. Rejection is nil for a good one that ends a warm-up.
	Stage     row.Stage
	Table     string
	Rejection *row.Rejection
}

func (s *Stop) message(event Event, outcome string) Message {
	m := Message{
		Event:   event,
		Summary: fmt.Sprintf("%s%s. %s", strings.ToUpper(s.Why[:1]), s.Why[1:], outcome),
		Stage:   s.Stage.String(),
		Table:   s.Table,
	}
	if r := s.Refusal; r != nil {
		limit := s.Policy.Stages[r.Stage]
		level := 0
		if r.Table != "" {
			level = limit.Level(r.Count)
		}
		m.Stage = r.Stage.String()
		m.Table = r.Table
		m.Figures = figuresOf(r.Count, limit, level)
	}
	if s.Rejection != nil && m.Stage == s.Stage.String() {
		m.Causes = []Cause{newCause(s.Stage, s.Rejection.Code, s.Table, strings.Join(s.Rejection.Fields, ","), 1)}
	}
	return m
}

// Paused adds the message of a pause, in the transaction that has begun it.
func (n *Notifier) Paused(ctx context.Context, tx *db.Tx, stop *Stop) error {
	if err := n.tellMissedResume(ctx, tx); err != nil {
		return err
	}
	return n.stopped(ctx, tx, stop, store.Level{Value: isPaused},
		stop.message(paused, "Every member waits for spillway resume."))
}

// tellMissedResume covers a job that pauses again before judgeState has seen it running.
func (n *Notifier) tellMissedResume(ctx context.Context, tx *db.Tx) error {
	levels, err := n.Store.Levels(ctx, tx)
	last := levels[stateSubject]
	if err != nil || last.Value != isPaused {
		return err
	}
	if won, err := n.Store.SetLevel(ctx, tx, stateSubject, store.Level{Value: running, Revision: last.Revision}); !won {
		return err
	}
	now, err := store.Now(ctx, tx)
	if err != nil {
		return err
	}
	// Messages go out in the order of their times, and the pause's may have the same millisecond.
	return n.addAt(ctx, tx, resumedMessage, now.Add(-time.Millisecond))
}

// Halting adds the message of a halt, in the transaction that is about to store it.
func (n *Notifier) Halting(ctx context.Context, tx *db.Tx, stop *Stop) error {
	if first, err := n.Store.IsFirstToHalt(ctx, tx); !first {
		return err
	}
	levels, err := n.Store.Levels(ctx, tx)
	last := levels[stateSubject]
	digest := fmt.Sprintf("%.16x", sha256.Sum256([]byte(stop.Why)))
	wasToldLately := last.Value == isHalted && last.Digest == digest && last.Held < haltReminder
	if err != nil || wasToldLately {
		return err
	}
	return n.stopped(ctx, tx, stop, store.Level{Value: isHalted, Digest: digest},
		stop.message(halted, "Every member exits."))
}

func (n *Notifier) stopped(ctx context.Context, tx *db.Tx, stop *Stop, level store.Level, m Message) error {
	level.Revision = store.AnyRevision
	if _, err := n.Store.SetLevel(ctx, tx, stateSubject, level); err != nil {
		return err
	}
	// The table's alert level is stored too, so that no second notification is sent for it.
	if r := stop.Refusal; r != nil && r.Table != "" {
		reached := store.Level{Value: m.Figures.Level, Revision: store.AnyRevision, Generation: stop.Policy.Generation}
		if _, err := n.Store.SetLevel(ctx, tx, subjectOf(r.Scope), reached); err != nil {
			return err
		}
	}
	return n.add(ctx, tx, m)
}

// judgeState tells of the changes that no row makes: an operator's pause, a resume and a restart.
func (n *Notifier) judgeState(ctx context.Context, last store.Level, state store.State, settled bool) error {
	var m Message
	switch now := stateOf(state); {
	case now == last.Value, now == isHalted, last.Value == isHalted && !settled:
		return nil
	case now == isPaused && last.Value == isHalted:
		m = Message{Event: paused, Summary: "The job has started again after its halt, and waits for spillway resume."}
	case now == isPaused:
		m = Message{Event: paused, Summary: "An operator has paused the job. The activity log says who."}
	case last.Value == isPaused:
		m = resumedMessage
	default:
		m = Message{Event: restarted, Summary: "The job has started again after its halt."}
	}
	return n.change(ctx, stateSubject, store.Level{Value: stateOf(state), Revision: last.Revision}, m)
}
