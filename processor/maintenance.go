package processor

import (
	"context"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/sink"
)

const (
	// expiryInterval is the longest wait between two purges under a retention.
	expiryInterval = time.Hour
)

// maintenance is the work beside the stream: it retries letters, and deletes letters and state that have expired.
type maintenance struct {
	*services
	registration *registration
	assignment   *assignment
	stop         *stopSignal
	batchRun     *batchRun
	letters      *dlq.Publisher
	subscription *subscription
}

// maintainLetters retries and expires the letters of the member's partitions until polling ends. If that is because a
// BATCH run is complete, it then does both once more. If it is because of a signal, which ends ctx, it does not.
func (m *maintenance) maintainLetters(ctx, pollCtx, work context.Context) error {
	retention := m.job.Letters.Retention
	if !m.job.Letters.Retries() && retention == 0 {
		return nil
	}
	retrier := replay.NewRetrier(m.job.Replay, replay.Member{
		Store:     m.registration.jobState.Letters(),
		Databases: sink.Databases{Rows: m.sinkDB, Store: m.db},
		Writer:    m.sink.NewWriter(),
		Externals: m.externals.NewWriters(),
		Watch:     m.watch,
		Log:       m.log,
	})
	defer retrier.Close()
	var expiredAt time.Time
	for sleep(pollCtx, m.job.Intervals.RetryLetters) {
		if m.registration.pause.isOn() || m.batchRun.undecided.Load() || len(m.assignment.partitions()) == 0 {
			continue
		}
		if summary, isCurrent := m.subscription.current(); summary.HasRetriesDue || !isCurrent {
			if err := m.retryDue(pollCtx, retrier); err != nil && pollCtx.Err() == nil {
				return err
			}
		}
		if time.Since(expiredAt) >= min(expiryInterval, retention/2) {
			m.expire(pollCtx)
			expiredAt = time.Now()
		}
	}
	complete := m.stop.reason() == nil && ctx.Err() == nil
	if !complete || m.registration.pause.isOn() {
		return nil
	}
	m.expire(work)
	return m.retryDue(work, retrier)
}

func (m *maintenance) retryDue(ctx context.Context, retrier *replay.Retrier) (err error) {
	for found := m.job.Letters.Retries(); found && err == nil && !m.registration.pause.isOn(); {
		found, err = retrier.Retry(ctx, idsOf(m.assignment.partitions()))
	}
	return err
}

// expire never stops the job, as old letters harm no row.
func (m *maintenance) expire(ctx context.Context) {
	if m.job.Letters.Retention == 0 {
		return
	}
	if err := m.letters.Expire(ctx, idsOf(m.assignment.partitions())); err != nil && ctx.Err() == nil {
		m.log.Warn("letters past their retention could not be purged", "error", err)
	}
}

// expireState never stops the job, as expired items harm no row.
func (m *maintenance) expireState(ctx context.Context) {
	for chain.KeepsState(m.job.Pipeline.Chain) {
		var err error
		for more := true; more && err == nil && !m.registration.pause.isOn(); {
			more, err = m.state.Expire(ctx, m.db)
		}
		if err != nil && ctx.Err() == nil {
			m.log.Warn("state past its lifetime could not be deleted", "error", err)
		}
		if !sleep(ctx, stateExpiryInterval) {
			return
		}
	}
}
