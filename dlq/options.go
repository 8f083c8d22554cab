package dlq

import (
	"slices"
	"time"

	"github.com/spillway/spillway/row"

	"github.com/spillway/spillway/internal/pipeline"
)

// Options are what letters need of their job.
type Options struct {
	JobName string
	// JobID is the number in a letter's job_id.
	JobID    int64
	Handlers [row.Stages]Handler
	Source   *pipeline.SourceSettings
	// Retention is how long a letter is kept once it is no longer pending; zero is for ever.
	Retention time.Duration
}

// Retries reports whether the job replays any letters by itself.
func (o *Options) Retries() bool {
	return slices.ContainsFunc(o.Handlers[:], func(h Handler) bool { return len(h.Retry.Codes) > 0 })
}

// QueueOptions are what it takes to find and show a job's letters.
type QueueOptions struct {
	Letters  *Options
	Pipeline *pipeline.Options
	// OutageTimeout is how long an action waits for a server that fails.
	OutageTimeout time.Duration
}
