package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// Members cannot report through a database that is failing. Their consumer group still counts them, and its offsets
// say since when they have waited.

// whySilent is empty while the members report.
func (s *Status) whySilent(ctx context.Context, pool *db.Pool, members []offsets.Member) string {
	if len(members) == 0 {
		return ""
	}
	silence := slices.MinFunc(members, func(a, b offsets.Member) int { return cmp.Compare(a.Silence, b.Silence) }).Silence
	if silence < 2*offsets.Heartbeat {
		return ""
	}
	// Whoever asks for the status may be allowed only to read.
	if err := store.TryWrite(ctx, pool); err != nil && !pool.Dialect().Refused(err) {
		outage := OutageOf(fmt.Errorf("the database refuses writes: %w", err))
		outage.Since = time.Now().UTC().Add(-silence).Truncate(time.Second)
		s.Outages = s.Outages.With(outage)
		return s.Outages.String()
	}
	if silence < offsets.MemberLifetime {
		return ""
	}
	return fmt.Sprintf(
		"no member has reported for %s: they cannot write to the database, have no connection free, or were killed",
		silence.Round(time.Second))
}

// judgeSilence tells silent members that wait from those that are gone.
func (s *Status) judgeSilence(ctx context.Context, client *kgo.Client, j *config.Job, why string) {
	members, _ := offsets.CountMembers(ctx, client, j.Source.Group)
	if members == 0 {
		s.Outages = retry.Outages{}
		return
	}
	s.State = Stalled
	s.Members = members
	s.Reason = why
	snapshot, err := s.snapshot(ctx, client, j)
	if err != nil || snapshot.WaitingSince().IsZero() {
		return
	}
	outage := retry.Outage{Server: j.Bookkeeping.Server(), Since: snapshot.WaitingSince()}
	if len(s.Outages) == 0 {
		outage.Details = []string{why}
	}
	s.Outages = s.Outages.With(outage)
	s.Reason = s.Outages.String()
}

// readWithoutStore is what can be known of a job while its bookkeeping fails.
func (s *Status) readWithoutStore(ctx context.Context, client *kgo.Client, j *config.Job, storeErr error) error {
	if IsRefusal(storeErr) {
		return storeErr
	}
	members, _ := offsets.CountMembers(ctx, client, j.Source.Group)
	if members == 0 && retry.ServerOf(storeErr) == "" {
		return storeErr
	}
	if members == 0 {
		return fmt.Errorf("%s is failing, and no member is running; nothing is lost (%w)", retry.ServerOf(storeErr), storeErr)
	}
	s.State = Stalled
	s.Members = members
	outage := OutageOf(storeErr)
	if snapshot, err := s.snapshot(ctx, client, j); err == nil {
		if outage.Server == j.Bookkeeping.Server() {
			outage.Since = snapshot.WaitingSince()
		}
		s.measureLag(ctx, client, snapshot.Logs, snapshot.GroupOffsets())
		s.judgePace()
	}
	if outage.Since.IsZero() {
		outage.Details = append(outage.Details,
			"no member has reported this outage, so it has only just begun, or their connections still work")
	}
	s.Outages = retry.Outages{outage}
	s.Reason = s.Outages.String()
	return nil
}
