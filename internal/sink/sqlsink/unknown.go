package sqlsink

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/row"
)

// maxUnknownFields bounds memory and logs when messages make up names without end.
const maxUnknownFields = 200

// unknownFields is what a Sink keeps about fields that have no column.
type unknownFields struct {
	log          *slog.Logger
	envelopeHint sync.Once

	mu     sync.Mutex
	warned map[tableField]bool
}

type tableField struct{ table, field string }

// hintAtEnvelope tells the likeliest reason for fields named schema and payload.
func (u *unknownFields) hintAtEnvelope(names []string) {
	if slices.Contains(names, "schema") && slices.Contains(names, "payload") {
		u.envelopeHint.Do(func() {
			u.log.Warn(
				"the messages look like Kafka Connect's or Debezium's; set format = compatible_kafka_connect_json or debezium_json",
			)
		})
	}
}

// warn logs a message once for each of the names.
func (u *unknownFields) warn(table string, names []string, message string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.warned == nil {
		u.warned = map[tableField]bool{}
	}
	for _, name := range names {
		if u.warned[tableField{table, name}] || len(u.warned) == maxUnknownFields {
			continue
		}
		u.warned[tableField{table, name}] = true
		u.log.Warn(message, "field", fmt.Sprintf("%.100s", name), "table", table)
		if len(u.warned) == maxUnknownFields {
			u.log.Warn("further unknown fields are not reported", "table", table)
		}
	}
}

// unknownPolicy settles the default. A change event's table follows its source, and a table that the job made is the
// job's to widen.
func (t *target) unknownPolicy() pipeline.UnknownFields {
	source := t.sink.options.Source
	switch {
	case source.UnknownFields != pipeline.DefaultUnknown:
		return source.UnknownFields
	case t.created || source.Feeds[t.Feed].Format.HasChanges():
		return pipeline.AddUnknown
	default:
		return pipeline.RejectUnknown
	}
}

// applyUnknownPolicy decides on the fields that no slot takes, given by their positions.
func (t *target) applyUnknownPolicy(b *binding, shape *row.Schema, positions []int) {
	positions = slices.DeleteFunc(positions,
		func(position int) bool { return t.isDeletedMark(shape.Field(position).Name) })
	for _, position := range positions {
		b.ignored = append(b.ignored, shape.Field(position).Name)
	}
	policy := t.unknownPolicy()
	switch {
	case len(positions) == 0 || policy == pipeline.IgnoreUnknown:
	case !shape.Open() && t.query != nil: // the query is a choice among the declared fields
	case !shape.Open() || policy == pipeline.AddUnknown:
		b.addable = positions
	default:
		b.rejection = b.rejection.And(t.unknownField(b.ignored, ""))
	}
}

func (t *target) unknownField(names []string, reason string) *row.Rejection {
	message := t.String() + " has no column for " + strings.Join(names, ", ") + reason
	return &row.Rejection{Code: row.UnknownField, Fields: names, Message: message}
}
