package sqlsink

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// A batch that changes stored rows holds a lock of ours for each of its tables. Batches share it, unless one
// needs the table to itself: then all writers of all members take turns.

const (
	// contentionMemory is for how long a clash with another writer makes us take turns.
	contentionMemory = time.Minute
	// shortLockWait is well below the second after which PostgreSQL looks for a deadlock.
	shortLockWait = 200 * time.Millisecond
)

// needs is what a batch's changes ask of other writers.
type needs struct {
	// changed are the targets in which it changes stored rows.
	changed []*target
	// exclusive is set if no row's lock keeps another writer from spoiling the result.
	exclusive bool
	// keyless is set if some change may have others of its row in any partition.
	keyless bool
}

func (w *Writer) needs() needs {
	var n needs
	w.turns++
	for i := range w.items {
		for k := range w.items[i].ops {
			o := &w.items[i].ops[k]
			t := o.to
			if o.action == insert && t.version < 0 {
				continue
			}
			if t.changedBy != w.turns {
				t.changedBy = w.turns
				n.changed = append(n.changed, t)
			}
			// A row that is not there cannot be locked. Without an index two writers would both insert it,
			// and one would not see that the other is deleting it.
			mayInsert := o.action == upsert || o.action == patch || o.old != nil
			mayInsertTwice := mayInsert && !t.hasUniqueKey
			mayMissDelete := t.version >= 0 && o.removesKey()
			n.exclusive = n.exclusive || mayInsertTwice || mayMissDelete
			n.keyless = n.keyless || o.unit.Keyless
		}
	}
	return n
}

// takeTurn waits until the batch may write. A batch that shares its tables though it locks rows in an order of
// its own waits only briefly: it gives way to another writer before the two can deadlock.
func (w *Writer) takeTurn(ctx context.Context, txs sink.Txs, inLockOrder bool) (waitsBriefly bool, err error) {
	if txs.Store == nil {
		return false, nil
	}
	n := w.needs()
	exclusive := n.exclusive || n.keyless && !inLockOrder
	if slices.ContainsFunc(w.touched, func(t *target) bool { return time.Now().Before(t.contendedUntil) }) {
		n.changed = w.touched
		exclusive = true
	}
	ids := make([]int64, len(n.changed))
	wereHeld := !slices.ContainsFunc(n.changed, func(t *target) bool { return !t.hadTurn })
	w.turnsTaken = append(w.turnsTaken, n.changed...)
	for i, t := range n.changed {
		name, err := t.fullName(ctx, txs.Rows)
		if err != nil {
			return false, err
		}
		digest := sha256.Sum256([]byte(name.String()))
		ids[i] = int64(binary.BigEndian.Uint64(digest[:]) >> 1)
	}
	if err := w.sink.options.Store.Lock(ctx, txs.Store, ids, exclusive, wereHeld); err != nil {
		return false, fmt.Errorf("wait for the other writers of the table: %w", err)
	}
	if exclusive || inLockOrder || len(ids) == 0 || w.sink.options.AllOrNothing {
		return false, nil
	}
	return true, w.sink.dialect.LimitLockWait(ctx, txs.Rows, shortLockWait)
}

// fullName is the same however job files spell the table.
func (t *target) fullName(ctx context.Context, tx *db.Tx) (row.TableName, error) {
	if t.location.Name == "" && t.Table.Name != "" {
		found, err := t.dialect.Locate(ctx, tx, t.Table)
		if err != nil {
			return row.TableName{}, err
		}
		t.location = found.Table
	}
	return t.location, nil
}

// afterConflict makes a restart of a deadlock, and of a wait for a lock that was not meant to last. Neither is an
// outage, as the next try has the tables to itself. Any other error is returned as it is.
func (w *Writer) afterConflict(txs sink.Txs, err error, mayTimeOut bool) error {
	// These are part of a longer transaction, which the conflict may have ended.
	if txs.Store == nil || w.sink.options.AllOrNothing {
		return err
	}
	conflict := max(w.sink.dialect.Conflict(err), txs.Store.Dialect().Conflict(err))
	switch {
	case conflict == db.Deadlock:
		w.sink.log.Warn("a batch had a conflict with another transaction, and is written again", "error", err)
	case conflict != db.LockWaitTimeout || !mayTimeOut:
		return err
	}
	for _, t := range w.touched {
		t.contendedUntil = time.Now().Add(contentionMemory)
	}
	// The other transaction may change what these verdicts rest on.
	for i := range w.items {
		w.items[i].Rejection = nil
		w.items[i].Skipped = false
	}
	return ErrRestart
}
