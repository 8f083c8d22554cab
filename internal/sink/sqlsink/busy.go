package sqlsink

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// probeWait is how long a table may take to lock before it counts as busy.
const probeWait = time.Second

// lockedError is a wait for a lock that has timed out, in the work for one of some targets.
type lockedError struct {
	error
	suspects []*target
}

func (e *lockedError) Unwrap() error { return e.error }

// blame notes the targets that a timeout may be about, unless those are known. It leaves any other error alone.
func (s *Sink) blame(err error, suspects ...*target) error {
	if err == nil || s.dialect.Conflict(err) != db.LockWaitTimeout || IsBusy(err) || db.IsEarlier(err) {
		return err
	}
	return &lockedError{error: err, suspects: slices.Clone(suspects)}
}

// IsBusy reports whether a table's other users have made a transaction fail, which is then rolled back.
func IsBusy(err error) bool {
	return errors.As(err, new(*lockedError)) || errors.As(err, new(*schema.BusyError))
}

// BusyTable is one that a transaction has waited for in vain.
type BusyTable struct {
	Name row.TableName
	// IsWhole is false if only some of its rows are locked, so that others can still be written.
	IsWhole bool
}

// BusyTables returns the tables that an error is the trouble of, if any. The caller must hold no transaction.
func (w *Writer) BusyTables(ctx context.Context, pool *db.Pool, err error) (tables []BusyTable) {
	if busy, isBusy := errors.AsType[*schema.BusyError](err); isBusy {
		return []BusyTable{{Name: busy.Table, IsWhole: true}}
	}
	locked, isLocked := errors.AsType[*lockedError](err)
	if !isLocked {
		return nil
	}
	// One statement locks all of a batch's tables, and the server does not say which one it has waited for.
	for _, t := range locked.suspects {
		if slices.ContainsFunc(tables, func(known BusyTable) bool { return known.Name == t.Table }) {
			continue
		}
		if isWhole := w.sink.isLocked(ctx, pool, t); isWhole || len(locked.suspects) == 1 {
			tables = append(tables, BusyTable{Name: t.Table, IsWhole: isWhole})
		}
	}
	return tables
}

// isLocked is false if the table fails in any other way. The next try of the batch will report that.
func (s *Sink) isLocked(ctx context.Context, pool *db.Pool, t *target) (locked bool) {
	_ = pool.InTx(ctx, func(tx *db.Tx) error {
		brief, cancel := context.WithTimeout(ctx, probeWait)
		defer cancel()
		err := s.lock(brief, tx, t)
		locked = err != nil && brief.Err() != nil && ctx.Err() == nil
		return err
	})
	return locked
}

// Needs reports whether any of some rows must wait while a table is busy.
func (w *Writer) Needs(topic string, rows []chain.Output, table row.TableName) bool {
	for i := range rows {
		if w.sink.options.Sinks[rows[i].Sink] == nil {
			continue
		}
		if t := w.router.route(topic, &rows[i]).target; t != nil && (t.Table == table || t.needsParentIn(table)) {
			return true
		}
	}
	return false
}

// needsParentIn reports whether a row could be rejected only because its parent is among those that wait. The keys
// between the tables of change events are off, unless the job file enforces them.
func (t *target) needsParentIn(table row.TableName) bool {
	choice := t.owner.ForeignKeys
	isEnforced := choice == EnforceKeys || choice == "" && !t.sink.options.Source.Feeds[t.Feed].Format.HasChanges()
	leadsThere := func(key db.ForeignKey) bool { return strings.EqualFold(key.Parent.Name, table.Name) }
	return isEnforced && t.table != nil && slices.ContainsFunc(t.table.ForeignKeys, leadsThere)
}
