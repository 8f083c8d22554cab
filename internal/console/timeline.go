package console

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/replay"
)

// span is a stretch of the recent past, in equal steps.
type span struct {
	Name, Words string
	step        time.Duration
	steps       int
	// tickEvery and tickLayout label the time axis.
	tickEvery  time.Duration
	tickLayout string
}

const day = 24 * time.Hour

var spans = []span{
	{"1h", "hour", time.Minute, 60, 15 * time.Minute, "15:04"},
	{"24h", "24 hours", 30 * time.Minute, 48, 6 * time.Hour, "15:04"},
	{"7d", "7 days", 3 * time.Hour, 56, 2 * day, "01-02"},
	{"30d", "30 days", 12 * time.Hour, 60, 7 * day, "01-02"},
}

func spanNamed(name string) (span, error) {
	if name == "" {
		name = "24h"
	}
	for _, s := range spans {
		if s.Name == name {
			return s, nil
		}
	}
	return span{}, failf(http.StatusBadRequest, "The range must be 1h, 24h, 7d or 30d.")
}

// timeline counts letters by when they failed. It has every step, the last of which is still going on.
type timeline struct {
	StepSeconds int64        `json:"step_seconds"`
	Buckets     []dlq.Bucket `json:"buckets"`
}

func readTimeline(ctx context.Context, queue *replay.Queue, by dlq.Failure, s span) (*timeline, error) {
	since := time.Now().UTC().Truncate(s.step).Add(-time.Duration(s.steps-1) * s.step)
	counted, err := queue.Timeline(ctx, by, since, s.step)
	if err != nil {
		return nil, err
	}
	line := &timeline{StepSeconds: int64(s.step.Seconds()), Buckets: make([]dlq.Bucket, s.steps)}
	for i := range line.Buckets {
		line.Buckets[i].Start = since.Add(time.Duration(i) * s.step)
	}
	for _, bucket := range counted {
		// A member's clock may be ahead of ours.
		line.Buckets[min(max(int(bucket.Start.Sub(since)/s.step), 0), s.steps-1)].Count += bucket.Count
	}
	return line, nil
}

// parseTyped reads a time or an age from a page's form. Pages show times in UTC, and so read them in UTC too.
func (j *servedJob) parseTyped(text string) (time.Time, error) {
	inUTC := j.Coercer
	inUTC.Zone = time.UTC
	return dlq.ParseMoment(strings.TrimSpace(text), inUTC)
}
