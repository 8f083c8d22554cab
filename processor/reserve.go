package processor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/processor/commit"
)

// pauseError is a row that waits, with the whole job, for a resume.
type pauseError struct {
	reason string
	notice *notify.Stop
}

func (e *pauseError) Error() string { return "paused: " + e.reason }

// admit reserves error budget for all the entries. If one of them stops the job instead, it cuts the transaction short
// before that entry and returns commit.ErrCutShort.
func (t *transaction) admit(ctx context.Context, tx *db.Tx) error {
	length, stop := t.firstStop()
	if capped, err := t.firstOverCap(ctx, tx, length); err != nil {
		return fmt.Errorf("count pending letters: %w", err)
	} else if capped < length {
		why := (&budget.CapError{Cap: t.policy.MaxPendingLetters}).Error()
		length = capped
		stop = &pauseError{reason: t.stopsBefore(capped, why), notice: t.notice(capped, why, nil)}
	}
	grant, refusal, err := t.gate.Admit(ctx, t.request(length))
	if err != nil {
		return err
	}
	t.grant = grant
	if refusal != nil {
		length, stop = t.refused(refusal)
	}
	if stop != nil {
		t.cut(length, stop)
		return commit.ErrCutShort
	}
	return nil
}

// firstStop returns the first entry that stops the job whatever the budget, and why; else the number of entries.
func (t *transaction) firstStop() (int, error) {
	for i := range t.entries {
		e := &t.entries[i]
		if e.Failure != nil && e.Failure.Bug != nil {
			return i, fmt.Errorf("transform %s failed on %s: %w\n%s%s", e.Failure.Plugin, t.describe(i), e.Failure.Bug,
				e.Failure.Stack, "on_panic = REJECT would make such a row a dead letter")
		}
		if t.isRejected(i) && t.job.Letters.Handlers[e.Reached].Mode == dlq.Disable {
			why := fmt.Sprintf("a bad row, and %s_error_handler has mode = DISABLE", strings.ToLower(e.Reached.String()))
			return i, &HaltError{Reason: why + ": " + t.describe(i), notice: t.notice(i, why, nil)}
		}
	}
	return len(t.entries), nil
}

// firstOverCap returns the first of some entries whose letter max_pending_letters has no room for; else their number.
func (t *transaction) firstOverCap(ctx context.Context, tx *db.Tx, length int) (int, error) {
	if t.policy.MaxPendingLetters == 0 {
		return length, nil
	}
	var letters []int
	for i := range length {
		if t.isRouted(i) {
			letters = append(letters, i)
		}
	}
	var earlier int64
	if t.job.AllOrNothing { // its one transaction holds all that the member has counted
		earlier = t.journal.committed().Rejected
	}
	allowed, err := t.cap.Allow(ctx, tx, &t.policy.Limits, len(letters), earlier)
	return append(letters, length)[allowed], err
}

// request asks the budget for the first length entries.
func (t *transaction) request(length int) *budget.Request {
	request := budget.NewRequest(t.policy, t.oldCounts())
	t.each(length, func(i int, e *entry, place int) {
		if e.isTotal() {
			request.AddTotal(place, e.Table, e.Reached, t.isRejected(i))
		} else if e.record != nil {
			request.Add(place, e.Table, e.Reached, t.isRejected(i))
		}
	})
	return request
}

// refused turns the budget's refusal into the place of the refused entry, and the halt or the pause that follows.
func (t *transaction) refused(refusal *budget.Refusal) (int, error) {
	i := 0
	for rows := refusal.Row; rows > 0 || t.entries[i].record == nil; i++ {
		if t.entries[i].record != nil {
			rows--
		}
	}
	reason := t.stopsBefore(i, refusal.String())
	notice := t.notice(i, refusal.String(), refusal)
	if refusal.Action == budget.Pause {
		return i, &pauseError{reason: reason, notice: notice}
	}
	return i, &HaltError{Reason: reason, notice: notice}
}

func (t *transaction) stopsBefore(i int, why string) string {
	return why + "; stopped before " + t.describe(i)
}

// cut keeps the entries before one that stops the job. Their verdicts still hold, as none depends on a later row.
func (t *transaction) cut(length int, stop error) {
	if t.isRouted(length) {
		t.stoppedBy = []dlq.RejectedRow{t.failure(length)}
	}
	t.entries = t.entries[:length]
	t.units = t.units[:length]
	t.stopsWith = stop
}

// recordStop stores the halt or the pause in the same transaction as the rows before it, so that the other members
// stop too.
func (t *transaction) recordStop(ctx context.Context, tx *db.Tx) error {
	state := t.registration.jobState
	if halt, ok := errors.AsType[*HaltError](t.stopsWith); ok {
		return t.halt(ctx, tx, halt)
	}
	pause, ok := errors.AsType[*pauseError](t.stopsWith)
	if !ok {
		return nil
	}
	began, err := state.PauseForBudget(ctx, tx, pause.reason, t.policy.Generation)
	if !began {
		return err
	}
	_, err = state.Log(ctx, tx, dlq.Action{Who: dlq.TheJob, Action: "pause", Note: pause.reason, Outcome: "paused"})
	if err != nil {
		return err
	}
	return t.notifier.Paused(ctx, tx, pause.notice)
}
