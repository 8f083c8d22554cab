package sqlsink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Writer writes one worker's batches, and learns from each how to go about the next.
type Writer struct {
	sink      *Sink
	converter convert.Converter
	router    router
	// mixed is the pace of batches whose targets cannot be written one after the other.
	mixed pace
	// trialDeletes are a Trial's, which has no bookkeeping to keep them in.
	trialDeletes *deleteLog

	// These wait for Prepare.
	unprepared []*target
	changes    []pendingChange
	lookups    []renameLookup
	// heard are the statements that the last batch's events have reported, and news is how many it knew of.
	heard []event.Alter
	news  ddlNews
	// keyReaders has a decoder for each feed whose keys were needed.
	keyReaders map[int]format.Decoder
	// absent are the unlisted tables that were not there when they were last looked for.
	absent map[row.TableName]bool
	// writes counts the calls of Write.
	writes uint64
	// turns counts the calls of takeTurn, and turnsTaken has the targets of those in the last Write.
	turns      uint64
	turnsTaken []*target
	// apartFor counts down the batches in which each table has a round trip of its own, after a bad row.
	apartFor int
	// keysAreOff is set while the server checks no foreign key.
	keysAreOff bool

	// These describe the batch in hand, and are reused for the next.
	units   []sink.Unit
	touched []*target
	items   []item
	ops     []op
	values  []row.Value
	chosen  []*op
	text    []byte
	// asked are the changes that the unit in hand needs, and denied those of them that cannot be made.
	asked  []pendingChange
	denied []schema.Change
}

// NewWriter returns a Writer for one goroutine.
func (s *Sink) NewWriter() *Writer {
	return &Writer{
		sink:       s,
		converter:  convert.Converter{Coercer: s.options.Coercer},
		mixed:      newPace(),
		keyReaders: map[int]format.Decoder{},
		absent:     map[row.TableName]bool{},
		router: router{
			sink:    s,
			routes:  map[address]destination{},
			targets: map[targetID]*target{},
			sources: map[row.TableName]string{},
		},
	}
}

// Write writes units in order and gives a verdict on each that is not written. After any error the
// transaction must be rolled back; verdicts are worth keeping only after ErrRestart.
func (w *Writer) Write(ctx context.Context, txs sink.Txs, units []sink.Unit) error {
	w.touched = w.touched[:0]
	w.turnsTaken = w.turnsTaken[:0]
	w.units = units
	err := w.write(ctx, txs, units)
	if len(w.touched) > 0 {
		// No verdict and no error counts until the server has confirmed the tables' descriptions.
		err = cmp.Or(txs.Rows.Confirm(ctx), err)
	}
	// Values point into messages, which must not outlive their batch.
	w.units = nil
	clear(w.values)
	clear(w.ops)
	clear(w.items)
	clear(w.chosen)
	if errors.Is(err, ErrRestart) {
		return err
	}
	w.limitAbsent()
	w.mixed.careful = false
	for _, t := range w.touched {
		t.careful = false
	}
	if err == nil || errors.Is(err, schema.ErrChanged) {
		return err
	}
	names := make([]string, len(w.touched))
	for i, t := range w.touched {
		w.sink.catalog.Forget(t.Table)
		t.hadTurn = false
		names[i] = t.String()
	}
	return fmt.Errorf("write to %s: %w", strings.Join(names, ", "), err)
}

// Flush has nothing to wait for, as the rows commit with the transaction.
func (*Writer) Flush(context.Context, []sink.Unit) error { return nil }

// Committed implements sink.Writer.
func (w *Writer) Committed() {
	for _, t := range w.turnsTaken {
		t.hadTurn = true
	}
	w.turnsTaken = w.turnsTaken[:0]
}

// ReleaseBuffers gives back the memory that the Writer keeps for its next batch.
func (w *Writer) ReleaseBuffers() {
	w.items = nil
	w.ops = nil
	w.values = nil
	w.chosen = nil
	w.text = nil
}

// TablesWritten returns how many tables the last Write had rows for.
func (w *Writer) TablesWritten() int { return len(w.touched) }

func (w *Writer) write(ctx context.Context, txs sink.Txs, units []sink.Unit) error {
	if err := w.hearAlters(ctx, txs.Store, units); err != nil {
		return err
	}
	if err := w.enterTables(ctx, txs.Rows, units); err != nil {
		return err
	}
	if err := w.refuseChangedKeys(ctx, units); err != nil {
		return err
	}
	if err := w.prepare(units); err != nil {
		return err
	}
	if err := w.markOutdated(ctx, txs.Rows, units); err != nil {
		return err
	}
	return w.sendUnderKeys(ctx, txs)
}

// needsPrepare reports whether the last Write has left work that cannot be done in a transaction.
func (w *Writer) needsPrepare() bool {
	return len(w.unprepared)+len(w.changes)+len(w.lookups) > 0 || w.hasClaims()
}
