package processor

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/dlq"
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
func (m *Member) keepLetters(ctx, intake, work context.Context) error {
	retention := m.job.LetterRetention
	if !m.job.Retries() && retention == 0 {
		return nil
	}
	keeper := m.letters.NewKeeper(sink.Databases{Rows: m.sinkDB, Books: m.db}, m.sink.NewWriter(), m.outlets.NewBatch())
	defer keeper.Close()
	var expiredAt time.Time
	for sleep(intake, retryInterval) {
		if m.pause.isOn() || m.undecided.Load() || len(m.ownedPartitions()) == 0 {
			continue
		}
		if err := m.retryDue(intake, keeper); err != nil && intake.Err() == nil {
			return err
		}
		if time.Since(expiredAt) >= min(expiryInterval, retention/2) {
			m.expire(intake, keeper)
			expiredAt = time.Now()
		}
	}
	m.mu.Lock()
	complete := m.verdict == nil && ctx.Err() == nil
	m.mu.Unlock()
	if !complete || m.pause.isOn() {
		return nil
	}
	m.expire(work, keeper)
	return m.retryDue(work, keeper)
}

func (m *Member) retryDue(ctx context.Context, keeper *dlq.Keeper) (err error) {
	for found := m.job.Retries(); found && err == nil && !m.pause.isOn(); {
		found, err = keeper.Retry(ctx, idsOf(m.ownedPartitions()))
	}
	return err
}

// expire never stops the job, as old letters harm no row.
func (m *Member) expire(ctx context.Context, keeper *dlq.Keeper) {
	if m.job.LetterRetention == 0 {
		return
	}
	if err := keeper.Expire(ctx, idsOf(m.ownedPartitions())); err != nil && ctx.Err() == nil {
		m.log.Warn("letters past their retention could not be purged", "error", err)
	}
}
