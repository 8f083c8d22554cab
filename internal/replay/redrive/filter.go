package redrive

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/usage"
)

// largestFilter is in bytes of JSON, and leaves room for others in what a group's offset can remember.
const largestFilter = 1000

// stages are Spillway's, then Kafka Connect's.
var stages = []string{
	"SOURCE",
	"TRANSFORM",
	"SINK",
	"KEY_CONVERTER",
	"VALUE_CONVERTER",
	"HEADER_CONVERTER",
	"TRANSFORMATION",
	"TASK_PUT",
	"TASK_POLL",
	"KAFKA_PRODUCE",
	"KAFKA_CONSUME",
}

// Filter selects letters. Its JSON is stored with the group's offsets.
type Filter struct {
	dlq.Criteria
	// JobID leaves out the letters of Spillway's other jobs.
	JobID *int64 `json:"job,omitempty"`
}

func (f Filter) matches(l *letter) bool {
	// Kafka Connect has no codes, so its exception's class stands in, with or without the package.
	class := l.code[strings.LastIndexByte(l.code, '.')+1:]
	isCode := func(wanted string) bool { return strings.EqualFold(wanted, l.code) || strings.EqualFold(wanted, class) }
	isOfAnotherJob := f.JobID != nil && l.jobID != nil && *f.JobID != *l.jobID
	return !isOfAnotherJob && f.MatchesLetter(l.id, l.occurred) && f.MatchesCause(l.stage, l.table, isCode)
}

func (f Filter) check() error {
	for _, stage := range f.Stages {
		if !slices.Contains(stages, strings.ToUpper(stage)) {
			return usage.Errorf("--stage must be one of %s", strings.Join(stages, ", "))
		}
	}
	if !f.Since.IsZero() && !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return usage.Errorf("--since must be before --until")
	}
	if text, err := json.Marshal(f); err != nil || len(text) > largestFilter {
		return usage.Errorf(
			"the filters may take %d bytes, since they are remembered with the progress; split them over several runs",
			largestFilter)
	}
	return nil
}

// String returns the filter as flags, less the job.
func (f Filter) String() string {
	var flags []string
	add := func(name string, values ...string) {
		for _, value := range values {
			flags = append(flags, fmt.Sprintf("--%s %s", name, value))
		}
	}
	add("id", f.IDs...)
	add("code", f.Codes...)
	add("stage", f.Stages...)
	add("table", f.Tables...)
	if !f.Since.IsZero() {
		add("since", f.Since.UTC().Format(time.RFC3339Nano))
	}
	if !f.Until.IsZero() {
		add("until", f.Until.UTC().Format(time.RFC3339Nano))
	}
	return cmp.Or(strings.Join(flags, " "), "all letters")
}
