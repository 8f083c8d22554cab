package pipeline

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/pipeline/chain"

	"github.com/spillway/spillway/row"
)

// Options describe the way from a job's messages to its sinks.
type Options struct {
	Source SourceSettings
	Chain  []chain.Link
	// Lifecycle is shared by all readers of the chain.
	Lifecycle *chain.Lifecycle
	// Sinks are in the order of the job file.
	Sinks   []Sink
	Coercer row.Coercer
	// RejectOnPanic is on_panic = REJECT. ShowsData lets the error of a transform's bug quote the row.
	RejectOnPanic, ShowsData bool
}

// Sink says which rows and changes a sink takes.
type Sink struct {
	// Inputs are the streams of the chain that it reads.
	Inputs []int
	// TakesTombstones has an entry for each of the source's feeds.
	TakesTombstones []bool
	Retractions     Retractions
	// IsSQL is set for a Jdbc sink, and SkipsTruncates is its on_truncate = SKIP.
	IsSQL, SkipsTruncates bool
	// RuleOf is nil unless the sink has table_options.
	RuleOf func(*Feed, row.TablePath) TableRule
}

// Retractions says when a sink gets a delete for a row that no longer passes a filter.
type Retractions uint8

// The choices.
const (
	NoRetractions Retractions = iota
	// RetractOldImages is for a topic or the console. With no old image the row may never have passed,
	// and a delete would show what the filter is there to hide.
	RetractOldImages
	RetractAll
)

// OpenChain opens the transforms that are not open yet. An error that is no outage is permanent.
func (o *Options) OpenChain(ctx context.Context) error {
	if len(o.Chain) == 0 {
		return nil
	}
	return o.Lifecycle.Open(ctx, o.Chain)
}

// CopiesChanges reports whether the job reads change events and writes to SQL.
func (o *Options) CopiesChanges() bool {
	return slices.ContainsFunc(o.Sinks, func(s Sink) bool { return s.IsSQL }) && o.Source.HasChanges()
}

// SkipsTruncates reports whether any sink has on_truncate = SKIP.
func (o *Options) SkipsTruncates() bool {
	return slices.ContainsFunc(o.Sinks, func(s Sink) bool { return s.SkipsTruncates })
}
