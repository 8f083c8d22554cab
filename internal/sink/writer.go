package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/sqldb"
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

// Writer writes one worker's batches, and learns from each how to go about the next.
type Writer struct {
	sink      *Sink
	converter converter

	table       *sqldb.Table
	bindings    map[*row.Schema]*binding
	lastShape   *row.Schema
	lastBinding *binding

	// These describe the batch in hand, and are reused for the next.
	items  []item
	rows   [][]row.Value
	values []row.Value
	chosen [][]row.Value
	text   []byte
	probed bool

	// probeFor and loadPause count down batches.
	probeFor, loadPause, lastLoadPause int
	noProbeUntil                       time.Time
	// window is how many items the next INSERT may carry.
	window int
	// trustSuspicion is whether the last suspect did fail, so that sending the next alone is worthwhile.
	trustSuspicion bool
	// careful is set once a bad row has cost this batch its transaction. Halving would cost one for each
	// step, so units from the position proven on are sent alone.
	careful bool
	proven  int
}

// NewWriter returns a Writer for one goroutine.
func (s *Sink) NewWriter() *Writer {
	return &Writer{
		sink: s, converter: converter{s.coercer}, bindings: map[*row.Schema]*binding{},
		window: maxWindow, trustSuspicion: true,
	}
}

// Write writes units in order and gives a verdict on each that does not land. After any error the
// transaction must be rolled back; verdicts are worth keeping only after ErrRestart.
func (w *Writer) Write(ctx context.Context, tx *sqldb.Tx, units []Unit) error {
	err := w.write(ctx, tx, units)
	// Values point into messages, which must not outlive their batch.
	clear(w.values)
	clear(w.items)
	w.careful = w.careful && errors.Is(err, ErrRestart)
	if err != nil && !errors.Is(err, ErrRestart) {
		w.sink.forgetCatalog()
		return fmt.Errorf("write to %s: %w", w.sink.Target(), err)
	}
	return err
}

func (w *Writer) write(ctx context.Context, tx *sqldb.Tx, units []Unit) error {
	table, err := w.sink.currentCatalog(ctx, tx)
	if err != nil {
		return err
	}
	if table != w.table {
		w.table, w.lastShape = table, nil
		clear(w.bindings)
	}
	if err := w.prepare(units); err != nil {
		return err
	}
	w.probed = false
	if w.probeFor > 0 {
		w.probeFor--
		if err := w.probe(ctx, tx, w.items); err != nil {
			return err
		}
	}
	err = w.load(ctx, tx)
	if errors.Is(err, sqldb.ErrNoLoad) {
		err = w.insert(ctx, tx)
	}
	if err != nil {
		return err
	}
	for i := range w.items {
		if it := &w.items[i]; it.twin != nil {
			w.condemnDuplicate(it, it.twinKey)
		}
	}
	return nil
}

// load tries all the live items at once. Its failure says nothing reliable about any one row.
func (w *Writer) load(ctx context.Context, tx *sqldb.Tx) error {
	if w.loadPause > 0 {
		w.loadPause--
		return sqldb.ErrNoLoad
	}
	unfit := func(it item) bool { return it.live() && (it.suspect || it.rowByRow) }
	rows := w.liveRows(w.items)
	if w.sink.templated() || len(rows) < minLoad || slices.ContainsFunc(w.items, unfit) {
		return sqldb.ErrNoLoad
	}
	err := w.sink.dialect.Load(ctx, tx, w.table, presentColumns(rows), rows)
	switch {
	case err == nil:
		w.lastLoadPause = 0
		return nil
	case errors.Is(err, sqldb.ErrNoLoad):
		return err
	case !w.probed && w.canProbe():
		w.probeFor = probeMemory
	default:
		w.lastLoadPause = min(2*w.lastLoadPause+1, maxLoadPause)
		w.loadPause = w.lastLoadPause
	}
	return ErrRestart
}

func (w *Writer) liveRows(items []item) [][]row.Value {
	w.chosen = w.chosen[:0]
	for i := range items {
		if items[i].live() {
			w.chosen = append(w.chosen, items[i].rows...)
		}
	}
	return w.chosen
}

// presentColumns returns the columns that any of the rows has a value for.
func presentColumns(rows [][]row.Value) []int {
	columns := make([]int, 0, len(rows[0]))
	for column := range rows[0] {
		if slices.ContainsFunc(rows, func(values []row.Value) bool { return values[column].Kind() != row.Absent }) {
			columns = append(columns, column)
		}
	}
	return columns
}

// statement returns the SQL that writes rows. It is good until the next call.
func (w *Writer) statement(rows [][]row.Value) []byte {
	d := w.sink.dialect
	if w.sink.templated() {
		q := w.sink.query
		w.text = append(w.text[:0], q.head...)
		for _, values := range rows {
			w.text = append(q.appendRow(w.text, d, values), ',')
		}
		w.text = append(w.text[:len(w.text)-1], q.tail...)
		return w.text
	}
	w.text = append(append(w.text[:0], "INSERT INTO "...), sqldb.QuoteTable(d, w.table.Name)...)
	columns := presentColumns(rows)
	if len(columns) == 0 {
		w.text = append(w.text, d.Syntax().NoColumns...)
		return w.text
	}
	w.text = append(w.text, " ("+sqldb.QuoteAll(d, w.table.Names(columns))+") VALUES "...)
	for _, values := range rows {
		w.text = append(w.text, '(')
		for _, column := range columns {
			if v := values[column]; v.Kind() == row.Absent {
				w.text = append(w.text, w.table.Columns[column].DefaultSQL...)
			} else {
				w.text = d.AppendLiteral(w.text, v)
			}
			w.text = append(w.text, ',')
		}
		w.text = append(w.text[:len(w.text)-1], ')', ',')
	}
	return w.text[:len(w.text)-1]
}
