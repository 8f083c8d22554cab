package processor

import (
	"context"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/offsets"
)

const progressInterval = 10 * time.Second

func (m *member) logRow(what string, failure dlq.Failure) {
	handler := m.job.Handlers[failure.Stage]
	attributes := []any{
		"stage", failure.Stage, "code", failure.Rejection.Code, "field", strings.Join(failure.Rejection.Fields, ","),
		"error", failure.Message(handler), "topic", failure.Record.Topic, "partition", failure.Record.Partition,
		"offset", failure.Record.Offset, "index", failure.Index,
	}
	if handler.IncludeOriginalData {
		attributes = append(attributes, "original_data", failure.OriginalData(handler))
	}
	if handler.IncludeStacktrace {
		attributes = append(attributes, "stacktrace", failure.Stacktrace(handler))
	}
	m.log.Warn(what, attributes...)
}

// logProgress writes a line at an interval, unless nothing has happened.
func (m *member) logProgress(ctx context.Context) {
	var last offsets.Ledger
	for sleep(ctx, progressInterval) {
		m.mu.Lock()
		now := m.ledger
		m.mu.Unlock()
		if now != last {
			m.log.Info("progress", "consumed", now.Consumed, "written", now.Written, "filtered", now.Filtered, "rejected", now.Rejected,
				"rows_per_second", (now.Consumed-last.Consumed)/int64(progressInterval.Seconds()))
		}
		last = now
	}
}
