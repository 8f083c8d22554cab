package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/audit/spool"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// A repair holds the positions of a table's topics, as a replay does, for one short transaction at a time. In each it
// first reads what the job has committed since the verification, and leaves alone whatever that has changed.

// ActionRepair is the name of a repair in the activity log.
const ActionRepair = "repair"

const (
	rowsPerRepair  = 500
	bytesPerRepair = 4 << 20
)

// hashFilter tells most hashes that were not added from those that were, in 16 MiB.
type hashFilter []uint64

func (f *hashFilter) add(hash uint64) {
	if *f == nil {
		*f = make(hashFilter, 2<<20)
	}
	(*f)[hash>>6%uint64(len(*f))] |= 1 << (hash % 64)
}

func (f hashFilter) mayHave(hash uint64) bool { return f[hash>>6%uint64(len(f))]&(1<<(hash%64)) != 0 }

// planRepair spools a record whose first half has the values to write, and whose second half finds the stored row.
func (j *judge) planRepair(f *fault) error {
	t := j.table
	r := record{stream: f.stream, at: f.at, cells: make([]cell, 2*len(t.columns))}
	values := r.cells[:len(t.columns)]
	switch f.kind {
	case Missing:
		r.action = sqlsink.Insert
		copy(values, f.expected)
	case Different:
		r.action = sqlsink.Upsert
		for _, position := range f.columns {
			values[position] = f.expected[position]
		}
	case Extra:
		r.action = sqlsink.Remove
	}
	if f.kind != Missing {
		t.findAgain(r.cells[len(t.columns):], f)
	}
	j.planned.add(j.hash)
	j.scratch = r.appendTo(j.scratch[:0])
	return j.repairs.Add(r.key(t, j.hash), j.scratch)
}

// findAgain fills in the values by which a faulty row is found. Rows of one message in a history differ in their data.
func (t *table) findAgain(cells []cell, f *fault) {
	for _, position := range t.key {
		v := cmp.Or(f.expected[position].value, row.NullValue())
		// The column may have rounded, padded or cut the value that it was given.
		if t.identity == byContent && v.Kind() != row.Int && v.Kind() != row.Bool &&
			v.Text() != f.stored[position].value.Text() {
			v = t.columns[position].literalOf(f.stored[position].value)
		}
		cells[position].value = v
	}
	if t.Version >= 0 && t.identity == byKey { // another writer may be raising it
		cells[t.Version].value = t.columns[t.Version].literalOf(f.stored[t.Version].value)
	}
	if t.identity != byPlace {
		return
	}
	for position := range t.columns {
		c := &t.columns[position]
		isPlain := c.Class == db.Integer || c.Class == db.Text && !c.HoldsJSON || c.Class == db.UUID
		if isPlain && f.stored[position].isKnown() {
			cells[position].value = c.literalOf(f.stored[position].value)
		}
	}
}

// rowID is a table's number and a row's hash.
type rowID [2]uint64

// repairer writes the planned records.
type repairer struct {
	*verification
	// own are pools for the transactions, so that the reading under their locks has the others.
	own    sink.Databases
	reader *reader
	action string
	// changed has the planned rows that the job has changed since, with the columns that it has set. For a row that it
	// has deleted, that is nil.
	changed map[rowID][]bool
	table   *table
	batch   []plannedRow
	bytes   int
}

type plannedRow struct {
	id rowID
	record
}

func (v *verification) repair(ctx context.Context) (err error) {
	r := &repairer{verification: v, reader: v.readers[0], changed: map[rowID][]bool{}}
	r.reader.changes.emit = r.noteChange
	r.own, err = v.job.openDatabases(1)
	if err != nil {
		return err
	}
	defer closeDatabases(r.own)
	entry := dlq.Action{Who: v.request.Who, Action: ActionRepair, State: dlq.Running}
	var names []string
	for _, t := range v.tables {
		if t.plan.Rows() > 0 {
			entry.Selected += t.plan.Rows()
			names = append(names, t.String())
		}
	}
	entry.Selection = strings.Join(names, ", ")
	r.action, err = v.before.Log(ctx, v.dbs.Store, entry)
	if err != nil {
		return err
	}
	v.begin("repairing", entry.Selected)
	err = v.repairs.Each(func(key spool.Key, value []byte) error { return r.add(ctx, key, value) })
	if err == nil {
		err = r.commit(ctx)
	}
	return r.finish(ctx, entry.Selected, err)
}

func (r *repairer) finish(ctx context.Context, planned int64, failure error) error {
	var done Counts
	for _, t := range r.tables {
		done.add(t.counts)
	}
	state := dlq.Done
	outcome := fmt.Sprintf("%d of %d rows repaired; the findings were %s", done.Repaired, planned, done.Findings())
	if ctx.Err() != nil {
		state = dlq.Cancelled
	} else if failure != nil {
		state = dlq.Failed
	}
	const closingTimeout = 3 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
	defer cancel()
	return cmp.Or(failure, r.before.Finish(ctx, r.dbs.Store, r.action, state, outcome))
}

func (r *repairer) add(ctx context.Context, key spool.Key, value []byte) error {
	t := r.tables[key[0]]
	if t != r.table || len(r.batch) >= r.pace.chunk(rowsPerRepair) || r.bytes >= bytesPerRepair {
		if err := r.commit(ctx); err != nil {
			return err
		}
		r.table = t
	}
	planned := plannedRow{id: rowID{key[0], key[1]}}
	planned.read(key, value)
	r.batch = append(r.batch, planned)
	r.bytes += len(value)
	return nil
}

// noteChange takes the place of the spool for what the job has written since the verification.
func (r *repairer) noteChange(t *table, change *record) error {
	var scratch []byte
	id := rowID{uint64(t.number), r.hashOf(t, change.cells, &scratch)}
	columns, isKnown := r.changed[id]
	switch {
	case !r.planned.mayHave(id[1]) || isKnown && columns == nil:
	case change.action != sqlsink.Upsert || t.identity != byKey:
		r.changed[id] = nil
	default:
		if columns == nil {
			columns = make([]bool, len(t.columns))
			r.changed[id] = columns
		}
		for position := range columns {
			columns[position] = columns[position] || change.cells[position].isKnown() || position == t.DeletedAt
		}
	}
	return nil
}

// commit writes the batch. It does most of its reading before it takes the lock.
func (r *repairer) commit(ctx context.Context) error {
	if len(r.batch) == 0 {
		return nil
	}
	if err := r.pace.wait(ctx, len(r.batch)); err != nil {
		return err
	}
	now, err := r.readProgress(ctx, r.dbs.Store)
	if err == nil {
		err = r.catchUp(ctx, now)
	}
	if err != nil {
		return err
	}
	repaired, err := r.transact(ctx)
	if errors.Is(err, db.ErrKeysOffFromNow) {
		repaired, err = r.transact(ctx)
	}
	if err != nil {
		return fmt.Errorf("repair %s: %w", r.table, err)
	}
	r.table.counts.Repaired += repaired
	r.advance(int64(len(r.batch)))
	r.batch = r.batch[:0]
	r.bytes = 0
	return nil
}

func (r *repairer) transact(ctx context.Context) (repaired int64, err error) {
	write := func(rows *db.Tx) error {
		return r.table.Write(ctx, rows, func() (err error) {
			repaired, err = r.write(ctx, rows)
			return err
		})
	}
	err = r.own.Store.InTx(ctx, func(tx *db.Tx) error {
		err := r.lock(ctx, tx)
		switch {
		case err != nil:
		case r.own.Rows == r.own.Store:
			err = write(tx)
		default:
			err = r.own.Rows.InTx(ctx, write)
		}
		if err != nil {
			return err
		}
		return r.before.AddTally(ctx, tx, r.action, dlq.Tally{Done: repaired})
	})
	return repaired, err
}

// isHeld reports whether a partition is of a topic that feeds the table in hand.
func (r *repairer) isHeld(p *partition) bool {
	for stream := range r.table.streams {
		if r.partitions[stream-1].Topic == p.Topic {
			return true
		}
	}
	return false
}

func (r *repairer) catchUp(ctx context.Context, now *progress) error {
	if now.Generation != r.before.Generation || r.wasTruncated(r.table, now) {
		return errors.New("the job was reset, or its source truncated, since the table was verified; verify again")
	}
	for _, p := range r.partitions {
		end := now.positions[p.Partition].Next
		isBehind := p.next.Before(end) || p.lastReplay < now.replays[p.Partition]
		if isBehind && r.isHeld(p) {
			if err := r.reader.catchUp(ctx, p, end, now.replays[p.Partition]); err != nil {
				return err
			}
		}
	}
	return nil
}

// lock holds the partitions, and reads the last few messages that were committed before that.
func (r *repairer) lock(ctx context.Context, tx *db.Tx) error {
	var held []*partition
	for _, p := range r.partitions {
		if r.isHeld(p) {
			held = append(held, p)
		}
	}
	for _, p := range held {
		if err := r.before.HoldPartition(ctx, tx, p.Partition); err != nil {
			return err
		}
	}
	last, err := r.before.LastAction(ctx, tx, ActionRepair, r.action)
	if err != nil {
		return err
	}
	if last != r.lastRepair {
		return errors.New("another repair has run since the table was verified; verify again")
	}
	now, err := r.readProgress(ctx, tx)
	if err != nil {
		return err
	}
	return r.catchUp(ctx, now)
}
