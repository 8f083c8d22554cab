// Package sqlsink writes batches of rows to SQL at bulk speed, with the result of writing them one at a
// time: every good row lands and every bad one is named.
//
// It routes, converts and validates in the process (prepare.go), loads in bulk (load.go), probes for keys
// that would fail (probe.go), and splits what still fails until each bad row has failed alone (split.go).
// Upserts, deletes and rows for several tables are first gathered into few statements (plan.go), held against
// newer versions (versions.go), and kept from clashing with other writers (lockorder.go, turns.go).
package sqlsink

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/db/postgres"
	"github.com/spillway/spillway/internal/db/sqlite"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// Connect returns a pool for a database, in its dialect. Only with create may that make an SQLite file.
func Connect(settings db.Settings, connections int, create bool) (*db.Pool, error) {
	switch settings.Engine {
	case db.SQLite:
		return sqlite.Open(settings, create)
	case db.Postgres:
		return postgres.Open(settings, connections)
	default:
		return mysql.Open(settings, connections)
	}
}

// Unit is all that one source row has become. It lands whole or not at all.
type Unit struct {
	Topic     string
	Partition int32
	// Rows may hold some for sinks that are not SQL, which Write passes over.
	Rows []chain.Output
	// Rejection and Skipped are the verdict on a unit that did not land. Write passes over a unit that has one.
	Rejection *row.Rejection
	Skipped   bool
	// Dropped is set beside Skipped if a trigger took the row, perhaps because the table already had its values.
	Dropped bool
	// InsertOnly makes an insert of each upsert, and rejects the unit if it would change a stored row any other way.
	InsertOnly bool
	// RejectedBy is the plugin behind Rejection, unless that is Jdbc.
	RejectedBy string
	// Outdated has the places of a rejected unit's rows that the table already had in a newer version.
	Outdated []int
	// ReadAgain is set if the job had passed the message before a reset, so that the table may hold later rows.
	ReadAgain bool
	// Keyless is set if the message has no key, so that other partitions may hold changes of the same rows.
	Keyless bool
	// HidesCascades is set if the source's log lacks the changes that its foreign keys make.
	HidesCascades bool
	// Delivery matters only to a table with no key, which would get the row twice.
	Delivery event.Delivery
	// IsLetter is set in a replay.
	IsLetter bool
	// Cascaded is set by Write for a delete that the target's foreign keys have passed on to other rows.
	Cascaded bool
	// PrecedesCascade is set for a letter if a later row of its partition has Cascaded.
	PrecedesCascade bool
}

// ErrRestart asks for a rollback, a call of Prepare, and another Write of the same units, which will go
// about it differently.
var ErrRestart = fmt.Errorf("the batch needs another way of writing: %w", db.ErrRollback)

// ConfigError is a mistake in the job file that shows only beside the rows or the table.
type ConfigError struct{ At, Problem string }

func (e *ConfigError) Error() string { return e.At + ": query: " + e.Problem }

// Sink is all of a job's Jdbc sinks. It is shared by the Writers that it makes.
type Sink struct {
	job     *config.Job
	dialect db.Dialect
	log     *slog.Logger
	queries map[string]*query
	unknown unknownFields
	catalog *db.Catalog
	copies  copies

	mu sync.Mutex
	// prepared are the tables whose save modes have been seen to.
	prepared map[row.TableName]bool
	// created are the tables that the job has made, in this run or an earlier one.
	created map[row.TableName]bool
	// recalled is what Recall has read of those, for a Trial that meets an unlisted table.
	recalled    []store.MetTable
	hasRecalled bool
}

// New returns the sink of a job, without touching its database.
func New(j *config.Job, dialect db.Dialect, log *slog.Logger) (*Sink, error) {
	s := &Sink{
		job: j, dialect: dialect, log: log, unknown: unknownFields{log: log},
		queries: map[string]*query{}, catalog: db.NewCatalog(dialect),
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
			return nil, &ConfigError{At: owner.Jdbc.QueryAt, Problem: err.Error()}
		}
		s.queries[known.Query] = parsed
	}
	return s, nil
}

func (s *Sink) knownTargets(yield func(*config.Sink, config.Target) bool) {
	for i := range s.job.Sinks {
		owner := &s.job.Sinks[i]
		if owner.Jdbc == nil {
			continue
		}
		for _, known := range owner.Jdbc.Targets {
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
