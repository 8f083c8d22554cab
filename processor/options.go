package processor

import (
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
)

// Options are what a member needs of its job. Each part that it runs has options of its own.
type Options struct {
	JobName string
	// Streaming is false for a BATCH run. With AllOrNothing, that is one transaction.
	Streaming, AllOrNothing bool
	// Parallelism is the number of workers.
	Parallelism int
	// BatchSize and BatchInterval, unless that is zero, bound a transaction.
	BatchSize     int
	BatchInterval time.Duration
	OutageTimeout time.Duration
	// Notices are logged at start.
	Notices []string

	Pipeline *pipeline.Options
	SQL      *sqlsink.Options
	// OpenSinks returns the sinks that are not SQL.
	OpenSinks func() (sink.Externals, error)
	Store     store.Location
	// Setup is compared with that of the group's other members.
	Setup  store.Setup
	Limits budget.Limits
	// Redis is nil when budgets are counted in the process.
	Redis   *redisdb.Settings
	Letters *dlq.Options
	Replay  *dlq.QueueOptions
	Notify  *notify.Options
}
