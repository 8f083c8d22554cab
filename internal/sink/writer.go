package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// Writer writes one worker's batches, and learns from each how to go about the next.
type Writer struct {
	sink      *Sink
	converter converter
	router    router
	// mixed is the pace of batches whose targets cannot be written one after the other.
	mixed pace

	// These wait for Prepare.
	unprepared []*target
	newColumns []newColumn
	// absent are the unlisted tables that were not there at absentAt.
	absent   map[job.TableName]bool
	absentAt time.Time

	// These describe the batch in hand, and are reused for the next.
	touched []*target
	items   []item
	ops     []op
	values  []row.Value
	chosen  []*op
	text    []byte
}

// NewWriter returns a Writer for one goroutine.
func (s *Sink) NewWriter() *Writer {
	return &Writer{
		sink: s, converter: converter{s.job.Coercer}, mixed: newPace(), absent: map[job.TableName]bool{},
		router: router{sink: s, routes: map[address]destination{}, targets: map[targetID]*target{}},
	}
}

// Write writes units in order and gives a verdict on each that does not land. After any error the
// transaction must be rolled back; verdicts are worth keeping only after ErrRestart.
func (w *Writer) Write(ctx context.Context, tx *sqldb.Tx, units []Unit) error {
	w.touched = w.touched[:0]
	err := w.write(ctx, tx, units)
	// Values point into messages, which must not outlive their batch.
	clear(w.values)
	clear(w.ops)
	clear(w.items)
	clear(w.chosen)
	if errors.Is(err, ErrRestart) {
		return err
	}
	w.forgetAbsent()
	w.mixed.careful = false
	for _, t := range w.touched {
		t.careful = false
	}
	if err == nil {
		return nil
	}
	names := make([]string, len(w.touched))
	for i, t := range w.touched {
		w.sink.forgetCatalog(t.Table)
		names[i] = t.String()
	}
	return fmt.Errorf("write to %s: %w", strings.Join(names, ", "), err)
}

func (w *Writer) write(ctx context.Context, tx *sqldb.Tx, units []Unit) error {
	if err := w.prepare(ctx, tx, units); err != nil {
		return err
	}
	if len(w.touched) > 1 {
		if !w.targetsAreIndependent() {
			return (&run{Writer: w, pace: &w.mixed, tx: tx, items: w.items}).split(ctx)
		}
		// One order for all workers, so that they do not lock tables against each other.
		slices.SortStableFunc(w.items, func(a, b item) int { return compareTargets(a.ops[0].to, b.ops[0].to) })
	}
	for rest := w.items; len(rest) > 0; {
		t, length, insertsOnly := rest[0].ops[0].to, 0, true
		for ; length < len(rest) && rest[length].ops[0].to == t; length++ {
			for i := range rest[length].ops {
				insertsOnly = insertsOnly && rest[length].ops[i].action == insert
			}
		}
		r := &run{Writer: w, pace: &t.pace, tx: tx, items: rest[:length]}
		write := r.split
		if insertsOnly {
			r.into, write = t, r.insertAll
		}
		if err := write(ctx); err != nil {
			return err
		}
		rest = rest[length:]
	}
	return nil
}

func compareTargets(a, b *target) int { return strings.Compare(a.Table.Name, b.Table.Name) }

// targetsAreIndependent reports whether each target's rows can be written without regard to the others'.
func (w *Writer) targetsAreIndependent() bool {
	for _, t := range w.touched {
		if t.isOpaque() || slices.ContainsFunc(w.touched, func(other *target) bool { return other != t && (t.refersTo(other) || t.isSameTable(other)) }) {
			return false
		}
	}
	hasParents := slices.ContainsFunc(w.touched, func(t *target) bool { return len(t.table.ForeignKeys) > 0 })
	for i := range w.items {
		ops := w.items[i].ops
		// A delete may cascade through a table that we do not write.
		if slices.ContainsFunc(ops, func(o op) bool { return o.to != ops[0].to || hasParents && o.removesKey() }) {
			return false
		}
	}
	return true
}
