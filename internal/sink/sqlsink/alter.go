package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// A row that needs DDL asks for it while it is converted. The batch is then rolled back, Prepare alters the table, and
// the batch is written again. If the DDL cannot be had, the row is a letter that quotes it.

// pendingChange is one that Prepare must make.
type pendingChange struct {
	schema.Change
	// field is the one that an added column is for.
	field string
	// history, unless nil, is the one by which a column of the target got its name.
	history *sourceHistory
	to      *target
}

// ask notes a change that the unit in hand wants, or returns why it cannot be made. If the row cannot do without the
// change, its letter will quote the DDL.
func (w *Writer) ask(t *target, change schema.Change, isNeeded bool) string {
	return w.askFor(t, pendingChange{Change: change, field: change.To.Name}, isNeeded)
}

func (w *Writer) askFor(t *target, change pendingChange, isNeeded bool) string {
	why := t.whyNotAltered(change.To.Name)
	if t.sink.keepsTypes && change.Kind == schema.ChangeType {
		why = "a replay with a repair changes no column's type"
	}
	switch {
	case why == "":
		w.asked = append(w.asked, change)
	case isNeeded:
		w.denied = append(w.denied, change.Change)
	}
	return why
}

// whyNotAltered is empty if a column may be added or changed now.
func (t *target) whyNotAltered(column string) string {
	switch {
	case t.owner.Evolution == Freeze:
		return "schema_evolution is FREEZE"
	case t.sink.options.AllOrNothing:
		return "ALL_OR_NOTHING could not undo a change of the table"
	case t.sink.isDryRun:
		return "a dry run alters no table, though a real replay would try to"
	default:
		return t.sink.refusals.Reason(t.Table, column)
	}
}

// settleAsked ends a unit's conversion. A rejected unit changes no table.
func (w *Writer) settleAsked(unit *sink.Unit) {
	if unit.Rejection == nil {
		for _, change := range w.asked {
			w.queue(change)
		}
	} else if len(w.denied) > 0 {
		var statements []string
		for _, change := range w.denied {
			for _, statement := range change.Statements(w.sink.dialect) {
				if !slices.Contains(statements, statement) {
					statements = append(statements, statement)
				}
			}
		}
		unit.Rejection = withCure(unit.Rejection, statements)
	}
	w.asked = w.asked[:0]
	w.denied = w.denied[:0]
}

// queue keeps one change for each column. Any other is asked for again once that one is made.
func (w *Writer) queue(change pendingChange) {
	isSame := func(other pendingChange) bool {
		return other.Table.Name == change.Table.Name && other.To.Name == change.To.Name
	}
	if !slices.ContainsFunc(w.changes, isSame) {
		w.changes = append(w.changes, change)
	}
}

// longestCure is what a letter's message has room for.
const longestCure = 1000

// withCure ends a rejection's message with statements, unless they would be cut short there.
func withCure(rejection *row.Rejection, statements []string) *row.Rejection {
	cure := row.DDLLead + strings.ReplaceAll(strings.Join(statements, "; "), "\n  ", " ") + ";"
	cure = strings.ReplaceAll(cure, "\n)", " )")
	const shortest = 200
	if len(cure) > longestCure-shortest {
		return rejection
	}
	cured := *rejection
	// The message may quote a field's name, which must not pass for our statement.
	cured.Message = db.CutBytes(strings.ReplaceAll(rejection.Message, row.DDLLead, "?"), longestCure-len(cure)) + cure
	cured.NativeCode = row.NeedsDDL
	cured.Detail = ""
	return &cured
}

// alter makes changes one by one. A table that is in use holds up only its own.
func (s *Sink) alter(ctx context.Context, dbs sink.Databases, changes []pendingChange) error {
	var busy *schema.BusyError
	for _, change := range changes {
		table := change.Table.Name
		if busy != nil && busy.Table == table {
			continue
		}
		err := s.applyChange(ctx, dbs, &change)
		if failure, isBusy := errors.AsType[*schema.BusyError](err); isBusy {
			busy = failure
			continue
		}
		if err == nil {
			continue
		}
		// Whoever has set add_column has promised the right to add one, so its lack is an outage.
		isPromised := change.Kind == schema.AddColumn && s.options.Source.UnknownFields == pipeline.AddUnknown
		if isPromised || !s.isRefusal(err) {
			return fmt.Errorf("alter the column %s of %s: %w", change.To.Name, table, err)
		}
		// A refused login or a missing table looks the same, and is an outage.
		if _, err := s.dialect.Describe(ctx, dbs.Rows, table); err != nil {
			return err
		}
		s.log.Warn("a table cannot be altered, so the rows that need the change are rejected",
			"table", table, "column", change.To.Name, "error", err)
		s.refusals.Add(table, change.To.Name, "the server refuses to alter the table"+s.codeOf(err))
	}
	if busy != nil {
		return busy
	}
	return nil
}

// isRefusal reports whether DDL has failed for what it is, so that waiting would not help.
func (s *Sink) isRefusal(err error) bool {
	d := s.dialect
	return errors.Is(err, schema.ErrNoEffect) || d.Refused(err) || d.RowError(err) != nil || d.Unexplained(err, "") != nil
}

// codeOf gives a server's error to a letter. One about the table's rows may quote them, so only its code is given.
func (s *Sink) codeOf(err error) string {
	if rowErr := s.dialect.RowError(err); rowErr != nil {
		return " (error " + rowErr.Native + ")"
	}
	return " (" + db.CutChars(err.Error(), 150) + ")"
}

func (s *Sink) applyChange(ctx context.Context, dbs sink.Databases, change *pendingChange) error {
	made := sink.TableChange{
		Table:      change.Table.Name,
		Summary:    change.Summary(s.dialect),
		Statements: change.Statements(s.dialect),
	}
	applied := false
	err := dbs.Rows.WithSchemaLock(ctx, func(locked *db.Tx) error {
		isOvertaken, err := s.isOvertaken(ctx, storeUnder(dbs, locked), change)
		if err != nil {
			return err
		}
		if isOvertaken {
			clear(change.to.searched)
			return nil
		}
		applied, err = s.catalog.Apply(ctx, locked, &change.Change)
		if !applied || dbs.Rows != dbs.Store {
			return err
		}
		return s.record(ctx, locked, made)
	})
	if err != nil || !applied {
		return err
	}
	s.log.Info("table altered", "table", made.Table, "column", change.To.Name, "change", made.Summary)
	if dbs.Rows == dbs.Store {
		return nil
	}
	return dbs.Store.InTx(ctx, func(tx *db.Tx) error { return s.record(ctx, tx, made) })
}

// record puts a change in the activity log, and tells the job's channels.
func (s *Sink) record(ctx context.Context, tx *db.Tx, change sink.TableChange) error {
	if err := s.options.Store.LogChange(ctx, tx, change); err != nil || s.options.Announce == nil {
		return err
	}
	return s.options.Announce(ctx, tx, change)
}
