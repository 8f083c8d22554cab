package processor

import (
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/telemetry/logs"
)

func (s *services) logRow(what string, rejected dlq.RejectedRow) {
	handler := s.job.Letters.Handlers[rejected.Stage]
	attributes := []any{
		"stage", rejected.Stage, "code", rejected.Rejection.Code, "field", strings.Join(rejected.Rejection.Fields, ","),
		"error", rejected.Message(handler), "topic", rejected.Record.Topic, "partition", rejected.Record.Partition,
		"offset", rejected.Record.Offset, "index", rejected.Index,
	}
	if handler.IncludeOriginalData {
		attributes = append(attributes, "original_data", rejected.OriginalData(handler))
	}
	if handler.IncludeStacktrace {
		attributes = append(attributes, "stacktrace", rejected.Stacktrace(handler))
	}
	s.log.WarnContext(logs.Every, what, attributes...)
}
