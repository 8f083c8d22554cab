package sqlsink

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

const (
	// minLoad is the fewest rows for which a bulk load beats one INSERT.
	minLoad = 64
	// probeMemory is for how many batches one key clash makes probing come first.
	probeMemory = 8
	// maxLoadPause is the most batches that a failed bulk load makes us do without.
	maxLoadPause = 32
)

// pace is what earlier batches have taught about the next.
type pace struct {
	// probeFor and loadPause count down batches.
	probeFor, loadPause, lastLoadPause int
	noProbeUntil                       time.Time
	// window is how many items may be sent together next.
	window int
	// trustSuspicion is whether the last suspect did fail, so that sending the next alone is worthwhile.
	trustSuspicion bool
	// careful is set once a bad row has cost this batch its transaction. Halving would cost one for each
	// step, so the units at the index in proven, or later, are sent one by one.
	careful bool
	proven  int
	// contendedUntil is when to stop taking turns, after a clash with another writer.
	contendedUntil time.Time
}

func newPace() pace { return pace{window: maxWindow, trustSuspicion: true} }

// tableWrite is items that are written in their order.
type tableWrite struct {
	*Writer
	*pace
	*attempt
	items []item
	// only is set if the items are all for one target, which is independent of the others.
	only *target
	// into is set if the items do nothing but insert into one target. Only then are they probed or loaded.
	into   *target
	probed bool
	// cannotLoad is set once a window's load has failed through no fault of a row.
	cannotLoad bool
	// lastAction is that of the last statement, or of the op that has not come to one.
	lastAction action
	// depth counts the calls of atomically that are under way.
	depth int
}

func (r *tableWrite) insertAll(ctx context.Context) error {
	if r.probeFor > 0 {
		r.probeFor--
		if err := r.probe(ctx, r.items); err != nil {
			return err
		}
	}
	err := r.load(ctx)
	if errors.Is(err, db.ErrNoLoad) {
		err = r.split(ctx)
	}
	if err != nil {
		return err
	}
	for i := range r.items {
		if it := &r.items[i]; it.duplicateOf != nil {
			r.into.rejectDuplicate(it, it.duplicateKey)
		}
	}
	return nil
}

// areLikelyNew reports whether many items are a source's inserts, as in a snapshot, and are the same as plain inserts
// unless their keys are stored.
func (t *target) areLikelyNew(items []item) bool {
	const many = 500
	if len(items) < many || !t.hidesEarlierValues() || t.version >= 0 || t.deletedAt >= 0 {
		return false
	}
	return !slices.ContainsFunc(items, func(it item) bool {
		o := &it.ops[0]
		isWholeRow := len(it.ops) == 1 && o.action == upsert && o.keyChange == "" && len(o.unavailable) == 0
		return !isWholeRow || o.change != row.Insert || it.Event == nil
	})
}

// upsertNew tries a bulk load first, which takes half the time of an upsert and fails if a key is stored.
func (r *tableWrite) upsertNew(ctx context.Context) error {
	inserts := *r
	inserts.into = r.only
	inserts.probed = true // a stored key is no fault here
	if err := inserts.load(ctx); !errors.Is(err, db.ErrNoLoad) {
		return err
	}
	return r.split(ctx)
}

// load tries all the live items at once. Its failure says nothing reliable about any one row.
func (r *tableWrite) load(ctx context.Context) error {
	if r.loadPause > 0 {
		r.loadPause--
		return db.ErrNoLoad
	}
	unfit := func(it item) bool { return it.live() && (it.suspect || it.alone) }
	ops := r.liveOps(r.items)
	if r.into.templated() || len(ops) < minLoad || slices.ContainsFunc(r.items, unfit) {
		return db.ErrNoLoad
	}
	err := r.sink.dialect.Load(ctx, r.tx, r.into.table, presentColumns(ops), valuesOf(ops))
	switch {
	case err == nil:
		r.lastLoadPause = 0
		return nil
	case errors.Is(err, db.ErrNoLoad):
		r.cannotLoad = errors.Is(err, db.ErrRowsDropped)
		return err
	case r.sink.dialect.Conflict(err) == db.Deadlock, db.IsEarlier(err):
		return err
	case !r.probed && r.canProbe():
		r.probeFor = probeMemory
	default:
		r.lastLoadPause = min(2*r.lastLoadPause+1, maxLoadPause)
		r.loadPause = r.lastLoadPause
	}
	return ErrRestart
}

// loadWindow is for servers that undo a failed load, and say at which row it stopped. It reports whether it applied.
func (r *tableWrite) loadWindow(ctx context.Context, ops []*op) (rowErr *db.RowError, applied bool) {
	d := r.sink.dialect
	mayLoad := r.into != nil && !r.into.templated() && !r.cannotLoad
	if !mayLoad || !d.Syntax().FailureUndoesLoad || len(ops) < minWindow {
		return nil, false
	}
	err := d.Load(ctx, r.tx, r.into.table, presentColumns(ops), valuesOf(ops))
	rowErr = d.RowError(err)
	applied = err == nil || rowErr != nil
	if err == nil {
		r.accepting[abilityOf(r.into, insert)] = true
	}
	// If it is an outage, the INSERT will say so.
	r.cannotLoad = !applied && !errors.Is(err, db.ErrNoLoad) || errors.Is(err, db.ErrRowsDropped)
	return rowErr, applied
}

// liveOps returns a list that is good until the next call.
func (w *Writer) liveOps(items []item) []*op {
	clear(w.chosen)
	w.chosen = w.chosen[:0]
	for i := range items {
		if it := &items[i]; it.live() {
			for k := range it.ops {
				w.chosen = append(w.chosen, &it.ops[k])
			}
		}
	}
	return w.chosen
}
