package processor

import (
	"context"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/sink"
)

const (
	// retryInterval is how late a letter's retry may be.
	retryInterval = 500 * time.Millisecond
	// expiryInterval is the longest wait between two purges under a retention.
	expiryInterval = time.Hour
)

// keepLetters retries and expires the letters of the member's partitions until intake ends. A BATCH run that
// is complete then has a last turn, under work; a signal, which ends ctx, does not wait for one.
func (m *Member) keepLetters(ctx, pollCtx, work context.Context) error {
	retention := m.job.Letters.Retention
	if !m.job.Letters.Retries() && retention == 0 {
		return nil
	}
	retrier := m.letters.NewRetrier(m.job.Replay, sink.Databases{Rows: m.sinkDB, Store: m.db}, m.sink.NewWriter(), m.externals.NewWriters())
	defer retrier.Close()
	var expiredAt time.Time
	for sleep(pollCtx, retryInterval) {
		if m.pause.isOn() || m.undecided.Load() || len(m.ownedPartitions()) == 0 {
			continue
		}
		if err := m.retryDue(pollCtx, retrier); err != nil && pollCtx.Err() == nil {
			return err
		}
		if time.Since(expiredAt) >= min(expiryInterval, retention/2) {
			m.expire(pollCtx, retrier)
			expiredAt = time.Now()
		}
	}
	m.mu.Lock()
	complete := m.verdict == nil && ctx.Err() == nil
	m.mu.Unlock()
	if !complete || m.pause.isOn() {
		return nil
	}
	m.expire(work, retrier)
	return m.retryDue(work, retrier)
}

func (m *Member) retryDue(ctx context.Context, retrier *dlq.Retrier) (err error) {
	for found := m.job.Letters.Retries(); found && err == nil && !m.pause.isOn(); {
		found, err = retrier.Retry(ctx, idsOf(m.ownedPartitions()))
	}
	return err
}

// expire never stops the job, as old letters harm no row.
func (m *Member) expire(ctx context.Context, retrier *dlq.Retrier) {
	if m.job.Letters.Retention == 0 {
		return
	}
	if err := retrier.Expire(ctx, idsOf(m.ownedPartitions())); err != nil && ctx.Err() == nil {
		m.log.Warn("letters past their retention could not be purged", "error", err)
	}
}
