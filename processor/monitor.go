package processor

import (
	"context"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/offsets"
)

// monitor is the member's line to the rest of the group, through SQL. It sends heartbeats, follows the job's limits,
// pause and halt, and sees when a BATCH run is complete.
type monitor struct {
	*services
	registration *registration
	assignment   *assignment
	stop         *stopSignal
	batchRun     *batchRun
	claimer      *claimer
	letters      *dlq.Publisher
	notifier     *notify.Notifier
	workers      []*worker
	reviewDue    signal
}

func (m *monitor) run(ctx context.Context) error {
	var reported standing
	var reportedAt, comparedAt time.Time
	for {
		finished := false
		err := m.watch.Retry(ctx, "reach the bookkeeping", func(ctx context.Context) error {
			if m.batchRun.holdsOnlyConnection() {
				return nil
			}
			if now := m.registration.self(); now != reported || time.Since(reportedAt) >= offsets.Heartbeat {
				if err := m.registration.report(ctx); err != nil {
					return err
				}
				reported = now
				reportedAt = time.Now()
			}
			if err := m.registration.followState(ctx); err != nil {
				return err
			}
			if time.Since(comparedAt) >= m.job.Intervals.ComparePositions {
				if err := m.comparePositions(ctx); err != nil {
					return err
				}
				comparedAt = time.Now()
			}
			err := m.stampIdleWorkers(ctx)
			if err == nil && !m.job.Streaming {
				finished, err = m.finishBatchRun(ctx)
			}
			return err
		})
		if err != nil {
			return err
		}
		if finished {
			m.stop.finish()
		}
		select {
		case <-m.reviewDue:
		case <-time.After(m.job.Intervals.Review):
		case <-ctx.Done():
			return nil
		}
	}
}

// comparePositions fails if SQL is behind a position that this member has committed, as after a restore of the
// database. It reads memory before SQL. The other way round, a commit between the two reads would look like such a
// loss.
func (m *monitor) comparePositions(ctx context.Context) error {
	if m.batchRun.undecided.Load() {
		return nil
	}
	known := map[kafka.Partition]offsets.Cursor{}
	for _, p := range m.assignment.partitions() {
		known[p.id] = p.progress().Next
	}
	stored, err := m.positions.List(ctx, m.db)
	if err != nil {
		return err
	}
	m.journal.addPositions(stored)
	var changes []string
	for _, position := range stored {
		if reached := known[position.Partition]; position.Next.Before(reached) {
			changes = append(changes, offsets.Restored(position, reached.Offset))
		}
	}
	return m.registration.unlessMoved(ctx, offsets.OutsideChange(changes...))
}

// stampIdleWorkers calls markStamped for the workers that are between transactions. A busy worker does that itself,
// since its transaction may hold the position rows for long.
func (m *monitor) stampIdleWorkers(ctx context.Context) error {
	for _, w := range m.workers {
		select {
		case w.turn <- struct{}{}:
			err := w.markStamped(ctx)
			w.endTurn()
			if err != nil {
				return err
			}
		default:
		}
	}
	return nil
}
