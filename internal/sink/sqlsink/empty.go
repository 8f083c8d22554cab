package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// TruncateError says why a truncate cannot remove exactly the rows from before it.
type TruncateError struct {
	Why string
	// Choice is a way out besides skipping truncates, or empty.
	Choice string
}

func (e *TruncateError) Error() string {
	choices := "set on_truncate = SKIP in the sink, which keeps the old rows"
	if e.Choice != "" {
		choices = e.Choice + ", or " + choices
	}
	return e.Why + "; " + choices
}

// Empty deletes all rows from the tables that some bare keys lead to, and returns those tables' full names. It uses
// DELETE, as MySQL's TRUNCATE commits by itself.
func (w *Writer) Empty(ctx context.Context, txs sink.Txs, unit *sink.Unit, keys []chain.Output) ([]string, error) {
	targets, err := w.lockForTruncate(ctx, txs.Rows, unit.Topic, keys)
	if err != nil {
		return nil, err
	}
	w.touched = append(w.touched[:0], targets...)
	deletes, err := w.openDeletes(ctx, txs)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, t := range targets {
		// Keys are off as for any change of the table, since the source sends a truncate for each table that it empties.
		err := w.sink.withoutCopiedKeys(ctx, txs.Rows, t, func() error { return t.deleteAll(ctx, txs.Rows, unit) })
		if err != nil {
			return nil, w.sink.blame(err, t)
		}
		// The source starts its versions afresh.
		if remembered := deletes.tables[t]; remembered != nil {
			if err := remembered.store.ForgetAll(ctx); err != nil {
				return nil, fmt.Errorf("write spillway_deletes: %w", err)
			}
		}
		names = append(names, t.location.String())
	}
	return names, nil
}

func (w *Writer) lockForTruncate(ctx context.Context, tx *db.Tx, topic string, keys []chain.Output) ([]*target, error) {
	targets, err := w.sink.tablesToEmpty(ctx, tx, topic, keys)
	if err != nil {
		return nil, err
	}
	return targets, w.lockTargets(ctx, tx, targets)
}

func (t *target) deleteAll(ctx context.Context, tx *db.Tx, unit *sink.Unit) error {
	statement := t.dialect.Delete(t.Table, "1 = 1")
	if t.deletedAt >= 0 {
		mark := t.quoted(t.deletedAt)
		assignment := t.dialect.AppendLiteral([]byte(mark+" = "), t.markOf(timeOf(unit)))
		statement = t.dialect.Update(t.Table, string(assignment), mark+" IS NULL")
	}
	_, err := t.dialect.Exec(ctx, tx, statement)
	if err == nil {
		return nil
	}
	if rowErr := t.dialect.RowError(err); rowErr != nil {
		why := fmt.Sprintf("the rows of table %s cannot be deleted (%s, error %s)", t, rowErr.Code, rowErr.Native)
		return &TruncateError{Why: why, Choice: "remove the rows or the trigger that prevent the delete"}
	}
	return fmt.Errorf("empty table %s: %w", t, err)
}

// tablesToEmpty passes over a table that does not exist, and makes none.
func (s *Sink) tablesToEmpty(ctx context.Context, tx *db.Tx, topic string, keys []chain.Output) ([]*target, error) {
	var targets []*target
	for _, key := range keys {
		if err := s.refuseTruncate(key); err != nil {
			return nil, err
		}
		t, err := s.locateKey(ctx, tx, topic, key)
		if err != nil {
			return nil, err
		}
		if t != nil {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

func (s *Sink) refuseTruncate(key chain.Output) error {
	switch jdbc := s.options.Sinks[key.Sink]; {
	case jdbc.QueryAt != "":
		return &TruncateError{Why: "the sink has a query, which cannot empty a table", Choice: "use table in place of query"}
	case jdbc.RouteFields != nil:
		return &TruncateError{Why: "a field chooses the sink's table, and a truncate has no fields"}
	case key.Change != row.Delete:
		return &TruncateError{Why: "a transform keeps deletes from the sink, so its table is not a copy of the source"}
	default:
		return nil
	}
}

// locateKey returns nil if a bare key leads to no table. Its target stays out of the router, which would keep the key's
// shape.
func (s *Sink) locateKey(ctx context.Context, tx *db.Tx, topic string, key chain.Output) (*target, error) {
	owner := s.options.Sinks[key.Sink]
	settings, err := owner.Resolve(s.options.Source, topic, key.Row, nil)
	if err != nil || settings.Unlisted && s.isOffLimits(settings.Table, settings.OneSource) {
		return nil, nil //nolint:nilerr,nilnil // the table's rows are NO_ROUTE
	}
	at, err := s.dialect.Locate(ctx, tx, settings.Table)
	t := s.newTarget(owner, settings)
	mayBeMissing := (settings.Unlisted || t.isMadeFromRows()) && !s.isPrepared(settings.Table)
	if err != nil || !at.Exists && mayBeMissing {
		return nil, err
	}
	t.location = at.Table
	return t, nil
}

// TablesOfKeys returns the full names of the tables that some bare keys lead to, where the job file alone says so.
func (w *Writer) TablesOfKeys(ctx context.Context, tx *db.Tx, topic string, keys []chain.Output) ([]string, error) {
	var names []string
	for _, key := range keys {
		if jdbc := w.sink.options.Sinks[key.Sink]; jdbc == nil || jdbc.QueryAt != "" || jdbc.RouteFields != nil {
			continue
		}
		t, err := w.sink.locateKey(ctx, tx, topic, key)
		if err != nil {
			return nil, err
		}
		if t != nil {
			names = append(names, t.location.String())
		}
	}
	return names, nil
}

// AppendTables appends the full names of the tables that a unit's rows go to, unless they are there.
func (w *Writer) AppendTables(ctx context.Context, tx *db.Tx, names []string, unit *sink.Unit) ([]string, error) {
	for i := range unit.Rows {
		out := &unit.Rows[i]
		if w.sink.options.Sinks[out.Sink] == nil {
			continue
		}
		t := w.router.route(unit.Topic, out).target
		if t == nil || t.Table.Name == "" {
			continue
		}
		name, err := t.fullName(ctx, tx)
		if err != nil {
			return nil, err
		}
		if text := name.String(); !slices.Contains(names, text) {
			names = append(names, text)
		}
	}
	return names, nil
}

// WriteAmongOthers is Write for a transaction with several, each of which may need a restart of its own.
func (w *Writer) WriteAmongOthers(ctx context.Context, txs sink.Txs, units []sink.Unit) error {
	if err := txs.Rows.Savepoint(ctx, "spillway_write"); err != nil {
		return err
	}
	for {
		err := w.Write(ctx, txs, units)
		if err == nil {
			err = txs.Rows.Release(ctx, "spillway_write")
			return err
		}
		if w.needsPrepare() || !errors.Is(err, ErrRestart) {
			return err
		}
		if err := txs.Rows.RollbackTo(ctx, "spillway_write"); err != nil {
			return err
		}
	}
}
