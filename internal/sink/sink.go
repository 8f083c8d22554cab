// Package sink writes batches of rows to SQL at bulk speed, with the result of writing them one at a
// time: every good row lands and every bad one is named.
//
// It converts and validates in the process, loads in bulk, probes for keys that would fail, and splits
// what still fails until each bad row has failed alone.
package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/outage"
	"github.com/spillway/spillway/internal/sink/mysql"
	"github.com/spillway/spillway/internal/sink/sqlite"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// catalogLifetime bounds how stale the catalog behind a rejection can be.
const catalogLifetime = time.Second

// Connect returns a pool for a database, in its dialect. Only with create may that make an SQLite file.
func Connect(settings job.Database, connections int, create bool) (*sqldb.DB, error) {
	if settings.Engine == job.SQLite {
		return sqlite.Open(settings, create)
	}
	return mysql.Open(settings, connections)
}

// Unit is all that one source row has become. It lands whole or not at all.
type Unit struct {
	Rows []row.Row
	// Rejection and Skipped are the verdict on a unit that did not land. Write passes over a unit that has one.
	Rejection *row.Rejection
	Skipped   bool
}

// ErrRestart asks for a rollback and another Write of the same units, which will go about it differently.
var ErrRestart = fmt.Errorf("the batch needs another way of writing: %w", sqldb.ErrRollback)

// ConfigError is a mistake in the job file that shows only beside the rows or the table.
type ConfigError struct{ At, Problem string }

func (e *ConfigError) Error() string { return e.At + ": query: " + e.Problem }

// Sink is a job's destination. It is shared by the Writers that it makes.
type Sink struct {
	settings      job.Sink
	dialect       sqldb.Dialect
	coercer       row.Coercer
	rejectUnknown bool
	// query is nil when rows go to a table by name.
	query *query
	// table is where rows go; a query need not reveal one.
	table   job.TableName
	unknown unknownFields

	mu      sync.Mutex
	catalog *sqldb.Table
	readAt  time.Time
}

// New returns the sink of a job, without touching its database.
func New(j *job.Job, dialect sqldb.Dialect, log *slog.Logger) (*Sink, error) {
	s := &Sink{
		settings: j.Sink, dialect: dialect, coercer: j.Coercer, rejectUnknown: j.Source.UnknownFields == job.RejectUnknown,
		table: j.Sink.Table, unknown: unknownFields{log: log},
	}
	if j.Sink.Query == "" {
		return s, nil
	}
	parsed, err := parseQuery(j.Sink.Query, dialect.Syntax())
	if err == nil {
		s.query, s.table = parsed, parsed.table
		err = parsed.fits(j.Output)
	}
	if err != nil {
		return nil, &ConfigError{At: j.Sink.QueryAt, Problem: err.Error()}
	}
	return s, nil
}

// Target names where rows go, for people.
func (s *Sink) Target() string {
	if s.table.Name == "" {
		return "the sink's query"
	}
	return s.table.String()
}

// Verify checks, without writing, that rows of the given shape can be written. It returns what is
// suspicious but allowed.
func (s *Sink) Verify(ctx context.Context, db *sqldb.DB, shape *row.Schema) ([]string, error) {
	table, err := s.currentCatalog(ctx, db)
	if sqldb.IsNoTable(err) {
		return nil, outage.Permanent(fmt.Errorf("%s: %w", db.Settings, err))
	} else if err != nil {
		return nil, err
	}
	bound, err := s.bind(shape, table)
	if err != nil {
		return nil, err
	}
	if err := db.Prepare(ctx, s.trialStatement(table, bound)); err != nil {
		return nil, fmt.Errorf("write to %s: %w", s.Target(), err)
	}
	if shape.Open() || s.query != nil && !s.query.plain {
		return nil, nil
	}
	return s.checkDeclared(shape, table, bound)
}

// currentCatalog returns the table's catalog, read within the last second. While the table stays the
// same, so does the pointer.
func (s *Sink) currentCatalog(ctx context.Context, q sqldb.Querier) (*sqldb.Table, error) {
	if s.table.Name == "" {
		return noCatalog, nil
	}
	s.mu.Lock()
	known, age := s.catalog, time.Since(s.readAt)
	s.mu.Unlock()
	if age < catalogLifetime {
		return known, nil
	}
	began := time.Now()
	table, err := s.dialect.Describe(ctx, q, s.table)
	if err != nil {
		return nil, err
	}
	if table.NoRollback != "" {
		return nil, outage.Permanent(fmt.Errorf("table %s uses the %s engine, which cannot roll back, so rows could be repeated or "+
			"half written; convert it with ALTER TABLE ... ENGINE = InnoDB", s.table, table.NoRollback))
	}
	if table.Equal(known) {
		table = known
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog, s.readAt = table, began
	return table, nil
}

// noCatalog stands in for the table of a query that names none, such as a CALL.
var noCatalog = &sqldb.Table{Triggers: sqldb.HasTriggers}

// forgetCatalog makes the next batch read the catalog again.
func (s *Sink) forgetCatalog() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readAt = time.Time{}
}

func asRejection(err error) *row.Rejection {
	var rejection *row.Rejection
	if errors.As(err, &rejection) {
		return rejection
	}
	return nil
}
