package replay

import (
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// Options are what it takes to find a job's letters and to write them again.
type Options struct {
	Letters  *dlq.Options
	Pipeline *pipeline.Options
	SQL      *sqlsink.Options
	// OpenSinks returns the sinks that are not SQL.
	OpenSinks func() (sink.Externals, error)
	Store     store.Location
	// Setup is compared with that of the running members.
	Setup         offsets.Setup
	BatchSize     int
	Parallelism   int
	OutageTimeout time.Duration
}
