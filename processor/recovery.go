package processor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/offsets"
)

// A database that loses commits loses rows, letters, counts and positions together, so the job goes on from the
// positions that are left. Whoever notices stores a new recovery in the job's row. That fences every member, outdates
// the group's offsets, and gives the budgets new keys in Redis. The generation stays, so a bad row that is read again
// gets the id that its published letter has.

// errRecovered ends a session, and makes the member forget all that it knows of the database.
var errRecovered = rejoin("the job has gone on after its database lost commits")

// startAgain opens the member's connections anew. Its sink may remember tables and columns that were lost.
func (m *Member) startAgain(ctx context.Context) error {
	r := m.registration
	before := r.jobState
	m.close()
	if err := m.start(ctx); err != nil {
		return err
	}
	if r.jobState.UID != before.UID {
		return errReplaced
	}
	r.jobState.Halts = min(r.jobState.Halts, before.Halts) // so that a halt in between is still seen
	r.started = r.started && r.jobState.Limits != ""
	return nil
}

// recoverLostCommits returns a reason to join again once the job may go on. The member is not in the group.
func (c *positionChecker) recoverLostCommits(ctx context.Context, lost *offsets.LostCommitsError) error {
	if c.job.Store.IsSeparate {
		return lost.Refusal()
	}
	if err := c.refuseCopy(ctx); err != nil {
		return err
	}
	return c.runPhase(ctx, "go on after lost commits", func(ctx context.Context) error {
		if err := c.unlessRecovered(ctx, c.db); err != nil {
			return err
		}
		more, err := c.findLostCommits(ctx)
		if err != nil {
			return err
		}
		lost = lost.With(more)
		if err := c.db.InTx(ctx, func(tx *db.Tx) error { return c.recordRecovery(ctx, tx, lost) }); err != nil {
			return err
		}
		c.log.Error(lost.Announcement())
		return errRecovered
	})
}

// refuseCopy keeps a member on a copy of the database from taking partitions from those that write the original.
func (c *positionChecker) refuseCopy(ctx context.Context) error {
	r := c.registration
	deadline := r.deadMembersGoneBy()
	for {
		// This is its heartbeat, and its row may have been lost.
		if err := r.enrol(ctx); err != nil {
			return err
		}
		hasStrays := false
		err := c.runPhase(ctx, "check the consumer group", func(ctx context.Context) (err error) {
			hasStrays, err = r.group.HasStrayMembers(ctx, c.db, c.id)
			return err
		})
		if err != nil || !hasStrays {
			return err
		}
		if time.Now().After(deadline) {
			return offsets.RefuseGroup(fmt.Sprintf("group %s is ahead of this database, and has members that do not report "+
				"to it; this database may be a copy of theirs", c.job.Pipeline.Source.Group))
		}
		if !sleep(ctx, lookInterval) {
			return ctx.Err()
		}
	}
}

// unlessRecovered returns errRecovered if another member has been first. It also ends in a new session if the positions
// have been moved, which explains why they are behind.
func (c *positionChecker) unlessRecovered(ctx context.Context, q db.Querier) error {
	_, err := c.registration.readState(ctx, q)
	if errors.As(err, new(*offsets.LostCommitsError)) {
		return nil
	}
	return err
}

// findLostCommits looks at all the job's partitions, and fails if Kafka no longer has what was lost.
func (c *positionChecker) findLostCommits(ctx context.Context) (*offsets.LostCommitsError, error) {
	topics, err := offsets.Topics(ctx, c.admin, c.job.Pipeline.Source.Subscription)
	if err != nil {
		return nil, err
	}
	snapshot, err := c.snapshot(ctx, topics, false)
	if err != nil {
		return nil, err
	}
	positions, err := c.positions.List(ctx, c.db)
	if err != nil {
		return nil, err
	}
	positions, _, err = snapshot.Rewind(ctx, positions)
	if err != nil {
		return nil, err
	}
	err = snapshot.Verify(ctx, positions)
	if lost, ok := errors.AsType[*offsets.LostCommitsError](err); ok {
		return lost, nil
	}
	return nil, err
}

func (c *positionChecker) recordRecovery(ctx context.Context, tx *db.Tx, lost *offsets.LostCommitsError) error {
	positions, err := c.positions.Lock(ctx, tx)
	if err != nil {
		return err
	}
	if err := c.unlessRecovered(ctx, tx); err != nil {
		return err
	}
	owner := c.registration.jobState
	recovery := max(time.Now().UnixMilli(), lost.Recovery+1, owner.Recovery+1)
	for _, position := range positions {
		recovery = max(recovery, position.Epoch+1)
	}
	if err := owner.Recover(ctx, tx, recovery); err != nil {
		return err
	}
	action := dlq.Action{
		Who:     dlq.TheJob,
		Action:  "recover",
		Note:    lost.Announcement(),
		Outcome: "went on after lost commits",
	}
	if _, err := owner.Log(ctx, tx, action); err != nil {
		return err
	}
	return notify.LostCommits(ctx, tx, c.job.Notify, lost)
}
