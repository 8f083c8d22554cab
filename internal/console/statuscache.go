package console

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/retry"
)

// A page never waits long for a job's status, so one job's hung server slows no other job's pages. The status is read in
// the background, one reading at a time for each job.

const (
	// pagePatience is how long a page waits for a reading.
	pagePatience = 1500 * time.Millisecond
	// A reading that takes longer than slowReading is waiting for a server.
	slowReading = 5 * time.Second
	// The list of jobs starts a new reading after listRefresh, and shows the old one at once until it is listStale.
	listRefresh, listStale = 5 * time.Second, 30 * time.Second
)

// reading is one call of ReadStatus. Its last three fields are set when done closes.
type reading struct {
	began   time.Time
	tracker retry.Tracker
	done    chan struct{}

	took   time.Duration
	status *inspect.Status
	err    error
}

func (r *reading) hasFailed() bool {
	return r.err != nil || r.status.Ledger == nil && r.status.IsWaiting()
}

type statusCache struct {
	mu              sync.Mutex
	latest, running *reading
	// changedAt is when this console last paused or resumed the job.
	changedAt time.Time
	// failingSince is the start of the readings that have failed in a row.
	failingSince time.Time
}

// snapshot is what is known of a job now. It has neither a Status nor an Err until the first reading ends.
type snapshot struct {
	Status *inspect.Status
	Err    error
	// Outages are those of the members, and those of the console itself.
	Outages retry.Outages
	// IsOverdue is set if a server keeps the newer status from being read.
	IsOverdue bool
}

// currentStatus waits a moment for a reading that begins now.
func (j *servedJob) currentStatus(ctx context.Context) snapshot {
	j.awaitReading(ctx, time.Now())
	return j.statuses.snapshot()
}

// recentStatus waits only if nothing recent is known.
func (j *servedJob) recentStatus(ctx context.Context) snapshot {
	j.awaitReading(ctx, time.Now().Add(-listStale))
	j.startReading(time.Now().Add(-listRefresh))
	return j.statuses.snapshot()
}

func (j *servedJob) awaitReading(ctx context.Context, notBefore time.Time) {
	ctx, cancel := context.WithTimeout(ctx, pagePatience)
	defer cancel()
	for ctx.Err() == nil {
		running, isWorthWaiting := j.startReading(notBefore)
		if !isWorthWaiting {
			return
		}
		select {
		case <-running.done:
		case <-ctx.Done():
		}
	}
}

// startReading starts one, unless one is running or the latest is new enough.
func (j *servedJob) startReading(notBefore time.Time) (running *reading, isWorthWaiting bool) {
	c := &j.statuses
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest != nil && !c.latest.began.Before(notBefore) && !c.latest.began.Before(c.changedAt) {
		return nil, false
	}
	if c.running == nil {
		c.running = &reading{began: time.Now(), done: make(chan struct{})}
		go j.read(c.running)
	}
	return c.running, time.Since(c.running.began) < pagePatience && !c.wasSlow()
}

func (c *statusCache) wasSlow() bool { return c.latest != nil && c.latest.took > slowReading }

func (j *servedJob) read(r *reading) {
	defer close(r.done)
	r.status, r.err = j.readStatus(r.tracker.Track(j.lifetime))
	r.took = time.Since(r.began)

	c := &j.statuses
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = r
	c.running = nil
	if !r.hasFailed() {
		c.failingSince = time.Time{}
	} else if c.failingSince.IsZero() {
		c.failingSince = r.began
	}
}

// readStatus survives a bug, as an HTTP handler does, because this process may also be running jobs.
func (j *servedJob) readStatus(ctx context.Context) (status *inspect.Status, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("this is a bug in Spillway, which `spillway status` will show in full: %v", cause)
		}
	}()
	return inspect.ReadStatus(ctx, j.Job)
}

func (c *statusCache) noteChange() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changedAt = time.Now()
}

func (c *statusCache) snapshot() (s snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest != nil {
		s.Status = c.latest.status
		s.Err = c.latest.err
	}
	switch {
	case s.Status != nil:
		s.Outages = s.Outages.With(s.Status.Outages...)
	case retry.ServerOf(s.Err) != "" && !inspect.IsRefusal(s.Err):
		s.Outages = s.Outages.With(inspect.OutageOf(s.Err))
	}
	for i := range s.Outages {
		if s.Outages[i].Since.IsZero() {
			s.Outages[i].Since = c.failingSince
		}
	}
	// A slow reading has already said what is wrong.
	if c.running != nil && time.Since(c.running.began) > slowReading && !c.wasSlow() {
		s.IsOverdue = true
		s.Outages = s.Outages.With(retry.Outage{
			Server: c.running.tracker.Server(), Since: c.running.began, Details: []string{"read the status: no answer yet"},
		})
	}
	return s
}
