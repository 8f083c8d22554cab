package processor

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// sampler stores the job's ledger and lag from time to time, for `status` and the console. A failure never stops the
// job, and is not reported, since the member's other work meets the same outage.
type sampler struct {
	*services
	owner        store.Job
	batchRun     *batchRun
	subscription *subscription

	// These are as they were at the last sample.
	stored               []offsets.Position
	last                 store.Sample
	summedOffsets        int64
	lastingAt, expiredAt time.Time
}

func (s *sampler) run(ctx context.Context) {
	for sleep(ctx, store.SampleInterval) {
		s.sample(ctx)
	}
}

func (s *sampler) sample(ctx context.Context) {
	if s.batchRun.holdsOnlyConnection() || s.db.Settings.InMemory() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, db.LockTimeout)
	defer cancel()
	if now, err := s.measure(ctx); err == nil && s.isDue(now) {
		_ = s.save(ctx, now)
	}
}

// measure reads the positions again only if they may have moved, so that an idle job sends no query.
func (s *sampler) measure(ctx context.Context) (now store.Sample, err error) {
	summary, isCurrent := s.subscription.current()
	if !isCurrent || summary.Offsets != s.summedOffsets {
		positions, err := s.positions.List(ctx, s.db)
		if err != nil {
			return now, err
		}
		s.stored = positions
		s.summedOffsets = summary.Offsets
	}
	topics, err := offsets.Topics(ctx, s.admin, s.job.Pipeline.Source.Subscription)
	if err != nil {
		return now, err
	}
	logs, err := offsets.ReadLogs(ctx, s.admin, topics)
	now.At = time.Now()
	next := map[kafka.Partition]int64{}
	for _, position := range s.stored {
		now.Consumed += position.Ledger.Consumed
		now.Rejected += position.Ledger.Rejected
		next[position.Partition] = position.Next.Offset
	}
	for partition, log := range logs {
		now.Lag += max(log.End-max(next[partition], log.Start), 0)
	}
	return now, err
}

func (s *sampler) isDue(now store.Sample) bool {
	return now.Consumed != s.last.Consumed || now.Lag != s.last.Lag || now.At.Sub(s.last.At) >= store.IdleSampleInterval
}

func (s *sampler) save(ctx context.Context, now store.Sample) error {
	isLasting := now.At.Sub(s.lastingAt) >= store.LastingSampleInterval
	if err := s.owner.AddSample(ctx, s.db, now, isLasting); err != nil {
		return err
	}
	s.last = now
	if isLasting {
		s.lastingAt = now.At
	}
	if now.At.Sub(s.expiredAt) < expiryInterval {
		return nil
	}
	s.expiredAt = now.At
	return s.owner.ExpireSamples(ctx, s.db)
}
