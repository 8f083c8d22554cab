package config

import (
	"context"
	"slices"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Each package takes only its own part of a job. These methods read the Job as it is at the call.

// Pipeline returns the way from the job's messages to its sinks.
func (j *Job) Pipeline() *pipeline.Options {
	handler := &j.Handlers[row.Transform]
	options := &pipeline.Options{
		Source:        j.Source,
		Chain:         j.Chain,
		Lifecycle:     j.Lifecycle,
		Coercer:       j.Coercer,
		RejectOnPanic: handler.RejectOnPanic,
		ShowsData:     handler.IncludeOriginalData,
	}
	for i := range j.Sinks {
		options.Sinks = append(options.Sinks, j.Sinks[i].inPipeline(&j.Source))
	}
	return options
}

func (s *Sink) inPipeline(source *pipeline.SourceSettings) pipeline.Sink {
	described := pipeline.Sink{Inputs: s.Inputs, TakesTombstones: make([]bool, len(source.Feeds))}
	switch {
	case s.Jdbc != nil:
		described.IsSQL = true
		described.SkipsTruncates = s.Jdbc.SkipTruncates
		for i := range source.Feeds {
			described.TakesTombstones[i] = s.Jdbc.TombstonesOf(&source.Feeds[i]) != sqlsink.FilterTombstones
		}
		if len(s.Jdbc.Route.Options) > 0 {
			described.RuleOf = s.Jdbc.RuleOf
		}
		if s.Jdbc.QueryAt == "" {
			described.Retractions = pipeline.RetractAll
		}
	case s.Kafka == nil, s.Kafka.HasChanges, s.Kafka.KeyFields != nil:
		described.Retractions = pipeline.RetractOldImages
	}
	return described
}

// SQLSink returns the options of the job's Jdbc sinks, of which there may be none.
func (j *Job) SQLSink() *sqlsink.Options {
	options := &sqlsink.Options{
		Source:       &j.Source,
		Coercer:      j.Coercer,
		Database:     j.Database,
		Store:        store.Sink{Job: j.Name},
		AllOrNothing: j.AllOrNothing,
		Announce: func(ctx context.Context, tx *db.Tx, change sink.TableChange) error {
			return notify.SchemaChanged(ctx, tx, j.Notifications(), change)
		},
	}
	if j.SeparateStore {
		options.SeparateStore = &j.Bookkeeping
	}
	for _, sink := range j.Sinks {
		options.Sinks = append(options.Sinks, sink.Jdbc)
		if sink.Kafka != nil {
			options.OtherSinks = append(options.OtherSinks, "topic "+sink.Kafka.TopicPattern)
		} else if sink.Jdbc == nil {
			options.OtherSinks = append(options.OtherSinks, "the "+sink.Plugin()+" sink")
		}
	}
	for _, handler := range j.Handlers {
		if handler.Table != nil {
			options.ErrorTables = append(options.ErrorTables, handler.Table.Table.Name)
		}
	}
	return options
}

// Creates reports whether any sink makes its tables when they are missing.
func (j *Job) Creates() bool {
	return slices.ContainsFunc(j.Sinks, func(s Sink) bool { return s.Jdbc != nil && s.Jdbc.Creates(&j.Source) })
}

// Store returns where the job's bookkeeping is.
func (j *Job) Store() store.Location {
	return store.Location{Database: j.Bookkeeping, IsSeparate: j.SeparateStore, IsCreated: j.SeparateStore || j.Creates()}
}

// Setup returns what the job's members must agree on, without its destinations.
func (j *Job) Setup() offsets.Setup {
	return offsets.NewSetup(j.Source.Group, j.FileVersion, j.Bookkeeping)
}

// Letters returns the options of the job's dead letters.
func (j *Job) Letters() *dlq.Options {
	return &dlq.Options{
		JobName:   j.Name,
		JobID:     j.ID,
		Handlers:  j.Handlers,
		Source:    &j.Source,
		Retention: j.LetterRetention,
	}
}

// Notifications returns the options of the job's notifications.
func (j *Job) Notifications() *notify.Options {
	return &notify.Options{
		Settings:   j.Notify,
		JobName:    j.Name,
		Streaming:  j.Streaming,
		HasLetters: slices.ContainsFunc(j.Handlers[:], func(h dlq.Handler) bool { return h.Mode == dlq.Route }),
		Location:   j.Store(),
	}
}

// Limits returns the job's error limits. A stage that tolerates no bad row has none.
func (j *Job) Limits() budget.Limits {
	limits := budget.Limits{MaxPendingLetters: j.MaxPendingLetters}
	for stage, h := range j.Handlers {
		limit := budget.Limit{OnExceed: budget.Fail, Alerts: []budget.Alert{}}
		if h.Mode != dlq.Disable {
			limit = budget.Limit{
				MaxRecords:   h.MaxErrorRecords,
				MaxRatio:     h.MaxErrorRatio,
				MinRecords:   max(h.RatioMinRecords, 1),
				OnExceed:     h.OnExceed,
				WindowMillis: h.Window.Milliseconds(),
				Alerts:       append(limit.Alerts, h.Alerts...),
			}
		}
		limits.Stages[stage] = limit
	}
	return limits
}
