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
	subscription *subscription

	reported               standing
	reportedAt, comparedAt time.Time
	// compared has the sums of the stored offsets and of our own, as they were at the last comparison.
	compared [2]int64
}

func (m *monitor) run(ctx context.Context) error {
	for {
		finished := false
		err := m.watch.Retry(ctx, "reach the bookkeeping", func(ctx context.Context) error {
			if m.batchRun.holdsOnlyConnection() {
				return nil
			}
			if err := m.review(ctx); err != nil {
				return err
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

// review asks the bookkeeping for what the poller has not already shown to be unchanged.
func (m *monitor) review(ctx context.Context) error {
	r := m.registration
	summary, isCurrent := m.subscription.current()
	isHeartbeatDue := time.Since(m.reportedAt) >= offsets.Heartbeat && !m.subscription.sendsHeartbeats()
	if now := r.self(); now != m.reported || isHeartbeatDue || m.reportedAt.IsZero() {
		if err := r.report(ctx); err != nil {
			return err
		}
		m.reported = now
		m.reportedAt = time.Now()
	}
	isPaused := summary.State.PauseReason != ""
	if !isCurrent || summary.State != r.followed || isPaused != r.pause.isOn() {
		if err := r.followState(ctx); err != nil {
			return err
		}
	}
	sums := [2]int64{summary.Offsets, m.assignment.sumOfOffsets()}
	if time.Since(m.comparedAt) < m.job.Intervals.ComparePositions || isCurrent && sums == m.compared {
		return nil
	}
	if err := m.comparePositions(ctx); err != nil {
		return err
	}
	m.compared = sums
	m.comparedAt = time.Now()
	return nil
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
	var lost *offsets.LostCommitsError
	for _, position := range stored {
		lost = lost.With(offsets.LostBefore(position, known[position.Partition]))
		delete(known, position.Partition)
	}
	for partition, reached := range known {
		lost = lost.With(offsets.LostBefore(offsets.Position{Partition: partition}, reached))
	}
	return m.registration.unlessMoved(ctx, lost.Err())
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
