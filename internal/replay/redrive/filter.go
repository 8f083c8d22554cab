package redrive

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/usage"
)

// largestFilter is in bytes of JSON, and leaves room for others in what a group's offset can remember.
const largestFilter = 1000

// stages are Spillway's, then Kafka Connect's.
var stages = []string{
	"SOURCE", "TRANSFORM", "SINK",
	"KEY_CONVERTER", "VALUE_CONVERTER", "HEADER_CONVERTER", "TRANSFORMATION", "TASK_PUT", "TASK_POLL", "KAFKA_PRODUCE", "KAFKA_CONSUME",
}

// Filter selects letters. A letter must suit each field that is set, and any one item of a list.
// The JSON is stored with the group's offsets.
type Filter struct {
	IDs    []string `json:"id,omitempty"`
	Codes  []string `json:"code,omitempty"`
	Stages []string `json:"stage,omitempty"`
	Tables []string `json:"table,omitempty"`
	// Since is inclusive, and Until is not.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// JobID leaves out the letters of Spillway's other jobs.
	JobID *int64 `json:"job,omitempty"`
}

func (f Filter) matches(l *letter) bool {
	// Kafka Connect has no codes, so its exception's class stands in, with or without the package.
	class := l.code[strings.LastIndexByte(l.code, '.')+1:]
	return allows(f.IDs, func(id string) bool { return id == l.id }) &&
		allows(f.Codes, func(code string) bool { return strings.EqualFold(code, l.code) || strings.EqualFold(code, class) }) &&
		allows(f.Stages, func(stage string) bool { return strings.EqualFold(stage, l.stage) }) &&
		allows(f.Tables, func(table string) bool { return table == l.table }) &&
		(f.Since.IsZero() || !l.occurred.Before(f.Since)) && (f.Until.IsZero() || l.occurred.Before(f.Until)) &&
		(f.JobID == nil || l.jobID == nil || *f.JobID == *l.jobID)
}

func allows(list []string, suits func(string) bool) bool {
	return len(list) == 0 || slices.ContainsFunc(list, suits)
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
		return usage.Errorf("the filters may take %d bytes, since they are remembered with the progress; split them over several runs", largestFilter)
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
