// Package app builds the running parts of a job from its job file. The folders below it hold the commands that both
// the command line and the console offer.
package app

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/assertion"
	"github.com/spillway/spillway/internal/sink/consolesink"
	"github.com/spillway/spillway/internal/sink/kafkasink"
	"github.com/spillway/spillway/processor"
	"github.com/spillway/spillway/row"
)

// NewMember returns a member of a job, which Run starts.
func NewMember(j *config.Job, log *slog.Logger) *processor.Member {
	return processor.New(MemberOptions(j), log)
}

// MemberOptions returns what a member needs of a job.
func MemberOptions(j *config.Job) *processor.Options {
	queue := queueOptions(j)
	return &processor.Options{
		JobName:       j.Name,
		Streaming:     j.Streaming,
		AllOrNothing:  j.AllOrNothing,
		Parallelism:   j.Parallelism,
		BatchSize:     j.BatchSize,
		BatchesGrow:   j.BatchesGrow,
		BatchInterval: j.BatchInterval,
		OutageTimeout: j.OutageTimeout,
		Intervals:     processor.DefaultIntervals(),
		ReadLimit:     j.ReadLimit,
		Notices:       j.Notices(),
		Pipeline:      queue.Pipeline,
		SQL:           queue.SQL,
		OpenSinks:     queue.OpenSinks,
		Store:         queue.Store,
		Setup:         queue.Setup,
		Limits:        j.Limits(),
		Redis:         j.Redis,
		Letters:       queue.Letters,
		Replay:        queue,
		Audit:         auditOptions(j),
		VerifyEvery:   j.VerifyEvery,
		Notify:        j.Notifications(),
	}
}

// OpenQueue returns a job's letters. It connects to nothing yet.
func OpenQueue(j *config.Job, log *slog.Logger) (*replay.Queue, error) {
	return replay.OpenQueue(queueOptions(j), log)
}

// OpenAuditor returns what verifies and traces a job. It connects to nothing yet.
func OpenAuditor(j *config.Job) (*audit.Auditor, error) { return audit.Open(auditOptions(j)) }

func auditOptions(j *config.Job) *audit.Options {
	announce := func(ctx context.Context, tx *db.Tx, table, summary string) error {
		return notify.Differs(ctx, tx, j.Notifications(), table, summary)
	}
	return &audit.Options{Options: queueOptions(j), Announce: announce}
}

func queueOptions(j *config.Job) *replay.Options {
	return &replay.Options{
		Letters:       j.Letters(),
		Pipeline:      j.Pipeline(),
		SQL:           j.SQLSink(),
		OpenSinks:     func() (sink.Externals, error) { return OpenSinks(j, os.Stdout) },
		Store:         j.Store(),
		Setup:         j.Setup(),
		BatchSize:     j.BatchSize,
		Parallelism:   j.Parallelism,
		OutageTimeout: j.OutageTimeout,
	}
}

// OpenSinks returns a job's sinks that are not SQL. It connects to nothing yet.
func OpenSinks(j *config.Job, stdout io.Writer) (sink.Externals, error) {
	var sinks sink.Externals
	output := consolesink.NewOutput(stdout)
	for position, settings := range j.Sinks {
		switch {
		case settings.Console != nil:
			sinks = append(sinks, consolesink.New(*settings.Console, position, output))
		case settings.Assert != nil:
			sinks = append(sinks, assertion.New(assertion.Options{
				Rules:     settings.Assert,
				Position:  position,
				Source:    &j.Source,
				Coercer:   j.Coercer,
				ShowsRows: j.Source.IsFake() || j.Handlers[row.Sink].IncludeOriginalData,
			}))
		case settings.Kafka != nil:
			producer, err := kafkasink.New(settings.Kafka, position, &j.Source)
			if err != nil {
				sinks.Close()
				return nil, fmt.Errorf("the Kafka sink's kafka.config: %w", err)
			}
			sinks = append(sinks, producer)
		}
	}
	return sinks, nil
}
