package sqlsink

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// CreateDatabase makes the database that a pool is for, if the server says that it is missing.
func CreateDatabase(ctx context.Context, pool *db.Pool) error {
	if _, err := pool.ExecContext(ctx, pool.Dialect().Select(db.Query{Columns: "1"})); !pool.Dialect().IsNoDatabase(err) {
		return err
	}
	settings := pool.Settings
	settings.Name = pool.Dialect().Syntax().AnyDatabase
	server, err := db.Open(settings, 1, false)
	if err != nil {
		return err
	}
	defer server.Close()
	// This is the one statement that cannot run in a transaction.
	err = server.OnConn(ctx, func(conn *db.Tx) error {
		_, err := conn.ExecContext(ctx, pool.Dialect().CreateDatabase(pool.Settings.Name))
		return err
	})
	if err != nil {
		return fmt.Errorf("create the database %s: %w", pool.Settings.Name, err)
	}
	return nil
}

// Statements returns what makes the tables that the sink knows of at start and would create if they were missing.
func (s *Sink) Statements() (statements []string) {
	seen := map[row.TableName]bool{}
	for owner, known := range s.knownTargets {
		if def := s.newTarget(owner, known).definition(); def != nil && !seen[known.Table] {
			statements = append(statements, s.dialect.CreateTable(*def)...)
			seen[known.Table] = true
		}
	}
	return statements
}

// PrepareTables applies the save modes to the tables that are known at start.
func (s *Sink) PrepareTables(ctx context.Context, dbs sink.Databases) error {
	entries, err := s.options.Store.PreparedTables(ctx, dbs.Store)
	if err != nil {
		return err
	}
	for owner, known := range s.knownTargets {
		if known.Query != "" {
			continue
		}
		t := s.newTarget(owner, known)
		err := s.prepareTable(ctx, dbs, t, entries)
		waitsForRows := db.IsNoTable(err) && t.isMadeFromRows()
		if err != nil && !waitsForRows {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasRecalled = true
	return nil
}

// Prepare does what the last Write could not inside a transaction: it makes and alters tables.
// The caller must hold none.
func (w *Writer) Prepare(ctx context.Context, dbs sink.Databases) error {
	if err := w.sink.recallOnce(ctx, dbs); err != nil {
		return err
	}
	unprepared := w.unprepared
	changes := w.changes
	w.unprepared = nil
	w.changes = nil
	var entries []sink.PreparedTable
	if len(unprepared) > 0 {
		var err error
		entries, err = w.sink.options.Store.PreparedTables(ctx, dbs.Store)
		if err != nil {
			return err
		}
	}
	for _, t := range unprepared {
		err := w.sink.prepareTable(ctx, dbs, t, entries)
		if db.IsNoTable(err) || w.sink.noteRefusedTable(t, err) {
			w.absent[t.Table] = true
		} else if err != nil {
			return w.sink.blame(err, t)
		}
		t.draft = nil
	}
	if err := w.settleClaims(ctx, dbs.Store, dbs.Rows); err != nil {
		return err
	}
	if err := w.lookUpHistories(ctx, dbs); err != nil {
		return err
	}
	return w.sink.alter(ctx, dbs, changes)
}

var errTooManyTables = errors.New("the job has made as many tables as max_tables allows")

// refusedTableError is a server's answer to the DDL of a drafted table.
type refusedTableError struct{ error }

func (e refusedTableError) Unwrap() error { return e.error }

// noteRefusedTable reports whether an error is the final answer for a table that only its rows have asked for. Those
// rows become letters. For a table that the job file names, a refusal is an outage.
func (s *Sink) noteRefusedTable(t *target, err error) bool {
	refused, isRefused := errors.AsType[refusedTableError](err)
	var why string
	switch {
	case errors.Is(err, errTooManyTables):
		why = errTooManyTables.Error()
	case isRefused && t.Unlisted:
		why = "the server refuses to make it" + s.codeOf(refused.error)
	default:
		return false
	}
	s.log.Warn("a table cannot be made, so its rows are rejected", "table", t.Table, "error", err)
	s.refusals.Add(t.Table, "", why)
	return true
}

func (s *Sink) isPrepared(table row.TableName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.prepared[table]
}

// prepareTable applies the save modes the first time that any member of the job uses a table, and never
// again. No row is written before that is on record, so a crash in between does no harm.
// The entries are that record as it was a while ago.
func (s *Sink) prepareTable(ctx context.Context, dbs sink.Databases, t *target, entries []sink.PreparedTable) error {
	if s.isPrepared(t.Table) {
		return nil
	}
	past, err := s.recordOf(ctx, dbs.Rows, t.Table, entries)
	if err != nil {
		return err
	}
	if !past.prepared && !past.Exists && t.definition() == nil {
		return &db.NoTableError{Table: t.Table}
	}
	if !past.recorded {
		err := dbs.Store.WithSchemaLock(ctx, func(locked *db.Tx) (err error) {
			var rows db.Querier = dbs.Rows
			if dbs.Rows == dbs.Store {
				rows = locked
			}
			past.created, err = s.prepareOnce(ctx, locked, rows, t)
			return err
		})
		if err != nil {
			return err
		}
	}
	s.catalog.Forget(t.Table)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prepared[t.Table] = true
	s.created[t.Table] = past.created
	return nil
}

func (s *Sink) readRecord(ctx context.Context, records, rows db.Querier, name row.TableName) (tableRecord, error) {
	entries, err := s.options.Store.PreparedTables(ctx, records)
	if err != nil {
		return tableRecord{}, err
	}
	return s.recordOf(ctx, rows, name, entries)
}

// prepareOnce runs under the schema lock, and so looks again whether another member was first.
func (s *Sink) prepareOnce(
	ctx context.Context, records *db.Tx, rows db.Querier, t *target,
) (created bool, err error) {
	past, err := s.readRecord(ctx, records, rows, t.Table)
	if err != nil || past.recorded {
		return past.created, err
	}
	isDrafted := !past.prepared && !past.Exists && t.draft != nil
	if isDrafted {
		if past.createdTables >= t.owner.MaxTables {
			return false, errTooManyTables
		}
		// MySQL commits DDL by itself. After a crash just then, the table must still count as the job's own.
		unfinished := sink.PreparedTable{Name: t.Table, Created: true, Unfinished: true}
		if err := s.options.Store.MarkPrepared(ctx, records, unfinished); err != nil {
			return false, err
		}
	}
	if !past.prepared {
		created, err = s.applySaveModes(ctx, rows, t, past.Exists)
		if err != nil {
			return false, err
		}
	}
	// A table that is made anew may not be where the search path found the old one.
	at, err := s.dialect.Locate(ctx, rows, t.Table)
	if err != nil {
		return false, err
	}
	if isDrafted && !at.Exists {
		return false, refusedTableError{fmt.Errorf("an index or a sequence has the name %s", t)}
	}
	if isDrafted {
		made := sink.TableChange{
			Table:      t.Table,
			Summary:    fmt.Sprintf("Table %s was made.", t),
			Statements: s.dialect.CreateTable(*t.draft),
		}
		if err := s.record(ctx, records, made); err != nil {
			return false, err
		}
	}
	created = created || past.created
	entry := sink.PreparedTable{Name: t.Table, FoundIn: at.Table.Schema, Created: created}
	return created, s.options.Store.MarkPrepared(ctx, records, entry)
}

func (s *Sink) applySaveModes(ctx context.Context, q db.Querier, t *target, exists bool) (created bool, err error) {
	options := t.owner
	def := t.definition()
	if !exists && def == nil {
		return false, &db.NoTableError{Table: t.Table}
	}
	var statements []string
	switch {
	case !exists:
		statements, err = s.createSchema(ctx, q, t.Table.Schema)
		if err != nil {
			return false, err
		}
	case options.SchemaMode == Recreate:
		statements = []string{s.dialect.DropTable(t.Table)}
		exists = false
	case options.DataMode == DropData:
		statements = []string{s.dialect.EmptyTable(t.Table)}
	case options.DataMode == RequireEmpty:
		hasRows, err := db.Exists(ctx, q, db.QuoteTable(s.dialect, t.Table), "")
		if err != nil {
			return false, err
		}
		if hasRows {
			return false, retry.Permanent(
				fmt.Errorf("table %s already has rows, and data_save_mode is ERROR_WHEN_DATA_EXISTS", t),
			)
		}
	}
	if !exists {
		statements = append(statements, s.dialect.CreateTable(*def)...)
	}
	if options.DataMode == RunCustomSQL {
		statements = append(statements, options.CustomSQL)
	}
	for _, statement := range statements {
		if _, err := q.ExecContext(ctx, statement); err != nil {
			if t.draft != nil && !exists && s.isRefusal(err) {
				err = refusedTableError{err}
			}
			return false, fmt.Errorf("apply the save modes to %s: %w", t, err)
		}
	}
	if len(statements) > 0 {
		applied := "table prepared as its save modes say; later runs do not repeat that"
		if s.options.Source.IsFake() {
			applied = "table prepared as its save modes say"
		}
		s.log.Info(applied, "table", t.Table, "created", !exists, "data_save_mode", options.DataMode)
	}
	return !exists, nil
}

// createSchema looks first, since even IF NOT EXISTS needs the privilege to create.
func (s *Sink) createSchema(ctx context.Context, q db.Querier, name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	exists, err := db.Exists(ctx, q, "information_schema.schemata", "schema_name = ?", name)
	if exists || err != nil {
		return nil, err
	}
	return []string{s.dialect.CreateSchema(name)}, nil
}
