// Package sqlsink writes batches of rows to SQL at bulk speed, with the result of writing them one at a
// time: every good row is stored and every bad one is named.
//
// It routes, converts and validates in the process (prepare.go), loads in bulk (load.go), probes for keys
// that would fail (probe.go), and splits what still fails until each bad row has failed alone (split.go).
// Upserts, deletes and rows for several tables are first gathered into few statements (plan.go), held against
// newer versions (versions.go), and kept from clashing with other writers (lockorder.go, turns.go).
package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// ErrRestart asks for a rollback, a call of Prepare, and another Write of the same units, which will go
// about it differently.
var ErrRestart = fmt.Errorf("the batch needs another way of writing: %w", db.ErrRollback)

// ConfigError is a mistake in the job file that shows only beside the rows or the table.
type ConfigError struct{ At, Problem string }

func (e *ConfigError) Error() string { return e.At + ": query: " + e.Problem }

// Options are what the SQL sink needs of its job.
type Options struct {
	Source  *pipeline.SourceSettings
	Coercer row.Coercer
	// Sinks follows the job file's, with nil for each that is not Jdbc. OtherSinks names those.
	Sinks      []*Settings
	OtherSinks []string
	// Database is not set if the job has no Jdbc sink.
	Database db.Settings
	Store    sink.Store
	// SeparateStore is nil unless the bookkeeping is in another database than the tables.
	SeparateStore *db.Settings
	// AllOrNothing is set if the whole run is one transaction.
	AllOrNothing bool
	// Announce, unless nil, tells the job's notification channels of a change of a table.
	Announce func(context.Context, *db.Tx, sink.TableChange) error
	// ErrorTables are the names of the job's error tables, to which no row may be routed.
	ErrorTables []string
}

// HasTables reports whether the job has a Jdbc sink.
func (o *Options) HasTables() bool { return o.Database.IsSet() }

// HasUsersSQL reports whether the job file has statements of its own for the database.
func (o *Options) HasUsersSQL() bool {
	return slices.ContainsFunc(o.Sinks, func(s *Settings) bool { return s != nil && s.QueryAt+s.CustomSQL != "" })
}

// Creates reports whether any sink makes its tables when they are missing.
func (o *Options) Creates() bool {
	return slices.ContainsFunc(o.Sinks, func(s *Settings) bool { return s != nil && s.Creates(o.Source) })
}

// Sink is all of a job's Jdbc sinks. It is shared by the Writers that it makes.
type Sink struct {
	options      *Options
	dialect      db.Dialect
	log          *slog.Logger
	queries      map[string]*query
	unknown      unknownFields
	catalog      *schema.Catalog
	copies       copies
	refusals     schema.Refusals
	schemaTopics schemaTopics
	// isDryRun is set if no table may be made or altered.
	isDryRun bool
	// keepsTypes is set if no column may get another type.
	keepsTypes bool

	mu sync.Mutex
	// prepared are the tables whose save modes have been seen to.
	prepared map[row.TableName]bool
	// created are the tables that the job has made, in this run or an earlier one.
	created map[row.TableName]bool
	// recalled is what Recall has read of those, for a Trial that comes upon an unlisted table.
	recalled    []sink.PreparedTable
	hasRecalled bool
}

// New returns the sink of a job, without touching its database.
func New(options *Options, dialect db.Dialect, log *slog.Logger) (*Sink, error) {
	s := &Sink{
		options: options, dialect: dialect, log: log, unknown: unknownFields{log: log},
		queries: map[string]*query{}, catalog: schema.NewCatalog(dialect),
		prepared: map[row.TableName]bool{}, created: map[row.TableName]bool{},
	}
	for owner, known := range s.knownTargets {
		if known.Query == "" {
			continue
		}
		parsed, err := parseQuery(known.Query, dialect.Syntax())
		for _, shape := range known.Shapes {
			if err == nil {
				err = parsed.fits(shape)
			}
		}
		if err != nil {
			return nil, &ConfigError{At: owner.QueryAt, Problem: err.Error()}
		}
		s.queries[known.Query] = parsed
	}
	return s, nil
}

func (s *Sink) knownTargets(yield func(*Settings, Target) bool) {
	for i := range s.options.Sinks {
		owner := s.options.Sinks[i]
		if owner == nil {
			continue
		}
		for _, known := range owner.Targets {
			if !yield(owner, known) {
				return
			}
		}
	}
}

// String names where rows go, for people.
func (s *Sink) String() string {
	var names []string
	for owner, known := range s.knownTargets {
		if name := s.newTarget(owner, known).String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "the tables that messages name"
	}
	return strings.Join(names, ", ")
}

func asRejection(err error) *row.Rejection {
	rejection, _ := errors.AsType[*row.Rejection](err)
	return rejection
}

// AlterNothing is for a dry run. The sink then leaves out the fields that it would add a column for. It must be called
// before the first Write.
func (s *Sink) AlterNothing() { s.isDryRun = true }

// KeepTypes is for rows that a person has repaired, whose typing mistake must not widen a column for good. It must be
// called before the first Write.
func (s *Sink) KeepTypes() { s.keepsTypes = true }
