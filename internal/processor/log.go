package processor

import (
	"strings"

	"github.com/spillway/spillway/internal/dlq"
	"github.com/spillway/spillway/internal/logs"
)

func (m *Member) logRow(what string, failure dlq.Failure) {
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
	m.log.WarnContext(logs.Every, what, attributes...)
}
