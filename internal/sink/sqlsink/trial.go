package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Destination names the table or query that a row for a Jdbc sink goes to, without asking the database.
func (w *Writer) Destination(topic string, out *chain.Output) (string, *row.Rejection) {
	to := w.router.route(topic, out)
	w.router.grantClaims()
	if to.rejection != nil {
		return "", to.rejection
	}
	return to.target.String(), nil
}

// Trial writes to the tables as they are, in a transaction that is never committed. It makes and alters no
// table, applies no save mode and leaves the bookkeeping alone.
type Trial struct {
	// Writer and Tx are for asking about keys. Rows go through Write.
	Writer *Writer
	Tx     *db.Tx
	// Warnings say where a real run would differ.
	Warnings []string
}

// Try runs body and rolls back what it wrote. The pool must have KeepTransaction set, and the Sink is good
// for nothing else afterwards.
func (s *Sink) Try(ctx context.Context, pool *db.Pool, body func(*Trial) error) error {
	s.AlterNothing()
	if err := s.recallForTrial(ctx, pool); err != nil {
		return err
	}
	trial := &Trial{Writer: s.NewWriter()}
	for owner, known := range s.knownTargets {
		if known.Query != "" {
			continue
		}
		t := s.newTarget(owner, known)
		if _, err := s.takeAsItIs(ctx, pool, t); err != nil {
			return err
		}
		if owner.Destroys() {
			trial.Warnings = append(trial.Warnings, "the save modes are not applied, so rows meet "+t.String()+" as it is now")
		}
	}
	warnings, err := s.Verify(ctx, pool)
	if err != nil {
		return err
	}
	trial.Warnings = append(trial.Warnings, warnings...)
	var outcome error
	err = pool.InTx(ctx, func(tx *db.Tx) error {
		trial.Tx = tx
		outcome = body(trial)
		return db.ErrRollback
	})
	if errors.Is(err, db.ErrRollback) {
		return outcome
	}
	return err
}

// recallForTrial learns which tables the job created, as a run adds columns to those by default.
func (s *Sink) recallForTrial(ctx context.Context, pool *db.Pool) error {
	dbs := sink.Databases{Rows: pool, Store: pool}
	if s.options.SeparateStore != nil {
		apart, err := db.Open(*s.options.SeparateStore, 1, false)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		defer apart.Close()
		dbs.Store = apart
	}
	err := s.recallOnce(ctx, dbs)
	if err != nil && dbs.Store.Dialect().Refused(err) {
		return nil // a trial needs no right to the bookkeeping
	}
	return err
}

// takeAsItIs stands in for prepareTable. A missing table is an error unless rows for it would be NO_ROUTE.
func (s *Sink) takeAsItIs(ctx context.Context, q db.Querier, t *target) (exists bool, err error) {
	_, err = s.dialect.Describe(ctx, q, t.Table)
	switch {
	case db.IsNoTable(err) && t.definition() != nil:
		return false, fmt.Errorf(
			"table %s does not exist yet, and a dry run creates no table; run the job, or apply `spillway ddl`",
			t,
		)
	case db.IsNoTable(err) && (t.Unlisted || t.isMadeFromRows()):
		return false, nil
	case err != nil:
		return false, err
	}
	s.mu.Lock()
	s.prepared[t.Table] = true
	recalled := s.recalled
	s.mu.Unlock()
	return true, s.recallTable(ctx, q, t.Table, recalled)
}

// Write is Writer.Write. Units see the rows of earlier calls.
func (t *Trial) Write(ctx context.Context, units []sink.Unit) error {
	if err := t.Tx.Savepoint(ctx, "spillway_trial"); err != nil {
		return err
	}
	for {
		err := t.Writer.Write(ctx, sink.Txs{Rows: t.Tx}, units)
		if err == nil {
			err = t.Tx.Release(ctx, "spillway_trial")
		}
		if !errors.Is(err, ErrRestart) {
			return err
		}
		if err := t.Tx.RollbackTo(ctx, "spillway_trial"); err != nil {
			return err
		}
		if err := t.prepare(ctx); err != nil {
			return err
		}
	}
}

// prepare stands in for Writer.Prepare.
func (t *Trial) prepare(ctx context.Context) error {
	w := t.Writer
	if len(w.changes) > 0 {
		return fmt.Errorf("table %s must be altered first, and a dry run alters no table", w.changes[0].Table.Name)
	}
	for _, unprepared := range w.unprepared {
		if exists, err := w.sink.takeAsItIs(ctx, t.Tx, unprepared); err != nil {
			return err
		} else if !exists {
			w.absent[unprepared.Table] = true
		}
	}
	w.unprepared = nil
	w.router.grantClaims()
	return nil
}
