package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/audit/spool"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// changeWriter converts one reader's rows for their tables, and spools the changes.
type changeWriter struct {
	*verification
	pipeline *pipeline.Reader
	comparer *sqlsink.Comparer
	// router only finds tables' names.
	router *sqlsink.Writer
	// overwrites and hasVersions describe the job's sinks.
	overwrites, hasVersions bool
	views                   map[*sqlsink.Layout]*view
	// emit takes each record once it is complete.
	emit    func(*table, *record) error
	keyed   *recordWriter
	unkeyed *spool.Writer

	// waiting are records with values that the server must spell, by the expressions in questions.
	waiting   []waitingRecord
	questions []question

	// These are reused.
	changes []sqlsink.Change
	record  record
	scratch []byte
}

// view is what one changeWriter has learnt of a table, which saves taking the table's lock for each row.
type view struct {
	*table
	// partition is the one that is being read, and seen marks the columns that its rows have had values for.
	partition *partition
	seen      []bool
	omitted   []bool
	losesKeys bool
	// shape is the last whose fields have been looked at, and fields are all that have been.
	shape  *row.Schema
	fields map[string]bool
}

func newChangeWriter(v *verification, through *pipeline.Reader) *changeWriter {
	w := &changeWriter{
		verification: v, pipeline: through, comparer: v.sink.NewComparer(), router: v.sink.NewWriter(),
		views: map[*sqlsink.Layout]*view{}, keyed: v.newRecordWriter(), unkeyed: v.unkeyed.NewWriter(),
	}
	w.emit = w.spool
	w.overwrites, _ = w.router.Overwrites()
	w.hasVersions = w.router.HasVersions()
	if len(v.request.Tables) > 0 {
		w.comparer.Wants = v.request.names
	}
	return w
}

func unitOf(s *sourceRow, rows []chain.Output) sink.Unit {
	return sink.Unit{Topic: s.Record.Topic, Partition: s.Record.Partition, Record: s.Record, Event: s.Event, Rows: rows}
}

// destinations names the tables that a row is for.
func (w *changeWriter) destinations(s *sourceRow) (names []string) {
	rows := s.Rows
	if s.Truncate {
		rows, _ = w.pipeline.Reach(s.Source)
	}
	for i := range rows {
		out := &rows[i]
		name := fmt.Sprintf("sink %d", out.Sink+1)
		if w.job.SQL.Sinks[out.Sink] != nil {
			name, _ = w.router.Destination(s.Record.Topic, out)
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// locate is add for a row that was not written.
func (w *changeWriter) locate(ctx context.Context, p *partition, s *sourceRow) error {
	if s.flags&isTraced == 0 {
		return nil
	}
	s.flags |= onlyLocates
	return w.add(ctx, p, s)
}

// add spools the changes of a row that has been through the chain.
func (w *changeWriter) add(ctx context.Context, p *partition, s *sourceRow) error {
	changes, err := w.changesOf(ctx, p, s)
	if err != nil {
		return err
	}
	w.changes = changes
	flags := s.flags
	if s.Event != nil && s.Record.Value != nil && len(changes) > 0 { // a tombstone names no connector
		p.logsCascades = p.logsCascades || !w.job.Pipeline.Source.Feeds[p.feed].Format.HidesCascades(s.Origin)
	}
	mark := w.truncateAfter(p, s)
	if mark != nil {
		flags |= precedesTruncate
	}
	if len(changes) > 1 {
		flags |= hasSiblings
	}
	for i := range changes {
		change := &changes[i]
		to, err := w.viewOf(ctx, p, change)
		if err != nil {
			return err
		}
		if to == nil {
			continue
		}
		w.record = record{stream: p.stream, at: s.cursor(), flags: flags, cells: w.record.cells}
		if err := w.addChange(to, change, mark); err != nil {
			return err
		}
	}
	return nil
}

func (w *changeWriter) changesOf(ctx context.Context, p *partition, s *sourceRow) ([]sqlsink.Change, error) {
	changes := w.changes[:0]
	unit := unitOf(s, s.Rows)
	isSure := s.flags&(mayBeUnapplied|onlyLocates|isInexact) == 0
	switch {
	case s.Truncate:
		if slices.ContainsFunc(p.truncates, s.Origin.Position.IsSame) {
			return changes, nil // the connector has sent it again
		}
		p.truncates = append(p.truncates, s.Origin.Position)
		unit.Rows, _ = w.pipeline.Reach(s.Source)
		return w.comparer.Truncated(ctx, w.dbs, &unit, changes)
	case s.Failure != nil || len(s.Rows) == 0 && s.flags&(onlyLocates|isInexact) != 0:
		// Format 1 did not record the rows that it only logged or skipped.
		if s.Failure != nil && s.flags&isUnrecorded != 0 && w.leavesNoLetter(p, s.Reached) {
			return changes, nil
		}
		if isSure {
			w.noteRejection(s.Failure.Rejection)
		}
		if !s.hasRow() {
			return changes, nil
		}
		unit.Rows = w.pipeline.Bypass(s.Source)
		return w.comparer.Touched(ctx, w.dbs, &unit, changes)
	case s.flags&isInexact != 0:
		return w.comparer.Touched(ctx, w.dbs, &unit, changes)
	}
	changes, rejection, err := w.comparer.Changes(ctx, w.dbs, &unit, changes)
	if rejection != nil && isSure {
		w.noteRejection(rejection)
	}
	return changes, err
}

func (w *changeWriter) leavesNoLetter(p *partition, stage row.Stage) bool {
	isSkipped := stage == row.Source && w.job.Pipeline.Source.Feeds[p.feed].SkipMalformed
	return isSkipped || w.job.Letters.Handlers[stage].Mode == dlq.Log
}

// noteRejection takes nil for a transform's bug.
func (w *changeWriter) noteRejection(rejection *row.Rejection) {
	cause := "a bug in a transform"
	if rejection != nil {
		cause = strings.TrimSpace(string(rejection.Code) + " " + strings.Join(rejection.Fields, ", "))
	}
	w.notes.add("A row that the job took would be rejected today, so it was not checked: %s.", cause)
}

// truncateAfter returns the truncate that the job has applied to a row's source table since the row, or nil.
func (w *changeWriter) truncateAfter(p *partition, s *sourceRow) *store.Mark {
	if s.Event == nil || s.Truncate || s.IsTombstone() {
		return nil
	}
	mark := w.before.marks.Find(p.Topic, s.Event.Table)
	if mark == nil {
		return nil
	}
	isEarlier := mark.Partition == p.Partition && s.Record.Offset < mark.Offset &&
		!p.isOfOtherLog(w.losses, mark.Generation, mark.Offset)
	if isEarlier || mark.SideOf(p.Partition, s.Origin.Position) == store.Before {
		return mark
	}
	return nil
}

// viewOf returns nil for a change that is not to be spooled.
func (w *changeWriter) viewOf(ctx context.Context, p *partition, change *sqlsink.Change) (*view, error) {
	to := w.views[change.Layout]
	if to == nil {
		t, err := w.tableOf(ctx, change, func(column int) bool { return w.whyVolatile(change, column) != "" })
		if t == nil || err != nil {
			return nil, err
		}
		to = &view{table: t, fields: map[string]bool{}, omitted: make([]bool, len(t.columns))}
		if change.Table == nil || change.IsComputed || !sameColumns(t.Table, change.Table) {
			to.table = nil
		}
		w.views[change.Layout] = to
		if change.Output != nil {
			if why := w.pipeline.WhyVolatile(w.job.Pipeline.Sinks[change.Output.Sink].Inputs, ""); why != "" {
				t.refuse("%s may choose other rows today than it did then", why)
			}
		}
		t.noteStream(p)
	}
	if to.table == nil {
		return nil, nil
	}
	if to.partition != p {
		to.partition = p
		to.seen = make([]bool, len(to.columns))
		to.noteStream(p)
	}
	if change.Output != nil && change.Values != nil && change.Shape() != to.shape && !w.isSettled {
		to.shape = change.Shape()
		w.leaveOutVolatile(to, change)
	}
	return to, nil
}

func (t *table) noteStream(p *partition) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[p.stream] = true
}

func (w *changeWriter) whyVolatile(change *sqlsink.Change, column int) string {
	if change.Output == nil || change.Values == nil || change.FieldOf(column) == "" {
		return ""
	}
	return w.pipeline.WhyVolatile(w.job.Pipeline.Sinks[change.Output.Sink].Inputs, change.FieldOf(column))
}

func (w *changeWriter) leaveOutVolatile(to *view, change *sqlsink.Change) {
	for column := range to.columns {
		if field := change.FieldOf(column); !to.fields[field] {
			to.fields[field] = true
			if why := w.whyVolatile(change, column); why != "" {
				to.leaveOut(column, why+" may give it another value each time")
			}
		}
	}
}
