package processor

import (
	"context"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// isFirstMember reports whether this member has the job's first partition, and so the work that one member does for
// all.
func (m *maintenance) isFirstMember(ctx context.Context) (bool, error) {
	topics, err := offsets.Topics(ctx, m.admin, m.job.Pipeline.Source.Subscription)
	if err != nil || len(topics) == 0 {
		return false, err
	}
	return slices.Contains(idsOf(m.assignment.partitions()), kafka.Partition{Topic: slices.Min(topics)}), nil
}

// verifyOften never stops the job, which is right or wrong whether or not it can be verified.
func (m *maintenance) verifyOften(ctx context.Context) {
	every := m.job.VerifyEvery
	if every == 0 {
		return
	}
	const longestLook = time.Minute
	for pause := min(every, longestLook); sleep(ctx, pause); {
		pause = min(every, longestLook)
		if err := m.verifyNew(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn("the job could not verify its tables", "error", err)
			pause = every
		}
	}
}

func (m *maintenance) verifyNew(ctx context.Context) error {
	isFirst, err := m.isFirstMember(ctx)
	if !isFirst {
		return err
	}
	auditor, err := audit.Open(m.job.Audit)
	if err != nil {
		return err
	}
	defer auditor.Close()
	summary, err := auditor.VerifyNew(ctx, m.job.VerifyEvery)
	if summary == nil {
		return err
	}
	for _, t := range summary.Tables {
		switch {
		case t.NotVerified != "":
			m.log.Warn("a table cannot be verified", "table", t.Table, "reason", t.NotVerified)
		case t.Left() > 0:
			m.log.Error("a table differs from its topic", "table", t.Table,
				"missing", t.Missing, "different", t.Different, "extra", t.Extra)
		}
	}
	if summary.Checked > 0 && summary.Left() == 0 {
		m.log.Info("verified", "rows", summary.Checked)
	}
	return err
}

// forgetExpired deletes, once an hour, what is kept for verify about messages that Kafka no longer has.
func (m *maintenance) forgetExpired(ctx context.Context) {
	for sleep(ctx, expiryInterval) {
		own := idsOf(m.assignment.partitions())
		logs, err := offsets.ReadLogs(ctx, m.admin, kafka.TopicsOf(own))
		for _, id := range own {
			if err == nil && logs[id].Start > 0 {
				err = m.registration.jobState.ForgetExpired(ctx, m.db, id, logs[id].Start)
			}
		}
		if err != nil && ctx.Err() == nil {
			m.log.Warn("the records of expired messages could not be deleted", "error", err)
		}
	}
}
