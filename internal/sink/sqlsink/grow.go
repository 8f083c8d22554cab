package sqlsink

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/row"
)

const (
	// maxGrownColumns is as wide as unknown_fields = add_column lets a table get. InnoDB's row holds few
	// more text columns, and a producer that uses data as names must not take the table to its limit.
	maxGrownColumns = 190
	// refusalLifetime is how long a refused ALTER is not tried again. The privilege may be granted meanwhile.
	refusalLifetime = 30 * time.Second
)

var (
	addableName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)
	systemColumn = regexp.MustCompile(`(?i)^([xc](min|max)|ctid|tableoid|db_(row_id|trx_id|roll_ptr)|fts_doc_id)$`)
)

// newColumn is one that Prepare must add.
type newColumn struct {
	to *target
	row.Field
}

// AddNoColumns makes the sink leave out the fields that it would add a column for. It is for a dry run, and
// must be called before the first Write.
func (s *Sink) AddNoColumns() { s.unknown.dryRun = true }

// whyNoNewColumn is empty if the table may get columns for the fields of a shape.
func (t *target) whyNoNewColumn(shape *row.Schema) string {
	switch {
	case !shape.Open():
		return "a declared schema adds none"
	case t.query != nil:
		return "the sink's query writes only the fields that it names"
	case t.table.View:
		return "it is a view, which cannot get one"
	case t.sink.options.AllOrNothing:
		return "ALL_OR_NOTHING could not undo a new one"
	}
	return t.sink.unknown.refusals.reason(t.Table)
}

// askForColumns notes the columns that a row needs, or rejects it. A null tells no type, and needs none.
func (w *Writer) askForColumns(t *target, b *binding, r row.Row) *row.Rejection {
	var fields []row.Field
	for _, position := range b.addable {
		field := r.Schema.Field(position)
		v := r.Values[position]
		if v.IsMissing() {
			continue
		}
		if field.Type.Kind == row.Absent {
			var untold *row.Rejection
			field.Type, untold = typeForValue(field.Name, v, field.Type)
			if untold != nil {
				return t.unknownField([]string{field.Name}, ", and "+untold.Message)
			}
		}
		fields = append(fields, field)
	}
	if fields == nil {
		return nil
	}
	if why := t.whyNoNewColumn(r.Schema); why != "" {
		return t.unknownField(namesOf(fields), ", and "+why)
	}
	return w.queueColumns(t, fields)
}

// typeForValue returns a type that takes the later values of a field with no type too.
func typeForValue(name string, v row.Value, field row.Type) (row.Type, *row.Rejection) {
	told, untold := format.NewColumn(name, v, field.Reader)
	switch {
	case untold != nil || told.Kind != row.Absent:
		return told, untold
	case v.Kind() == row.Int: // JSON writes 10.0 as 10
		return row.Type{Kind: row.Decimal, Reader: field.Reader}, nil
	default:
		return row.Type{Kind: v.Kind(), Bits: 64, Reader: field.Reader}, nil
	}
}

// queueColumns queues all of a row's new columns, or none.
func (w *Writer) queueColumns(t *target, fields []row.Field) *row.Rejection {
	isOurs := func(c newColumn) bool { return c.to.Table == t.Table }
	wanted := slices.Clip(w.newColumns)
	for _, field := range fields {
		isAsked := func(c newColumn) bool { return isOurs(c) && strings.EqualFold(c.Name, field.Name) }
		switch {
		case slices.ContainsFunc(wanted, isAsked):
			continue
		case !addableName.MatchString(field.Name) || systemColumn.MatchString(field.Name) || t.table.Find(field.Name) >= 0:
			return t.unknownField([]string{field.Name},
				", and a new column's name must be its own, of up to 63 ASCII letters, digits and underscores")
		case len(t.table.Columns)+len(wanted) >= maxGrownColumns:
			if slices.ContainsFunc(w.newColumns, func(c newColumn) bool { return !isOurs(c) }) {
				return nil // the count is exact once the other tables have had their turn
			}
			return t.unknownField([]string{field.Name}, fmt.Sprintf(", and is not widened past %d columns", maxGrownColumns))
		}
		wanted = append(wanted, newColumn{to: t, Field: field})
	}
	if t.sink.unknown.dryRun {
		t.sink.unknown.warn(t.String(), namesOf(fields), "a dry run adds no column, so it leaves out a field that would get one")
		return nil
	}
	w.newColumns = wanted
	return nil
}

func namesOf(fields []row.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// addColumns takes a refusal for an outage only if the job file asks for add_column. Where that is just the
// default, nobody has promised the right to alter the table, and the rows become letters.
func (s *Sink) addColumns(ctx context.Context, pool *db.Pool, columns []newColumn) error {
	for _, column := range columns {
		table := column.to.Table
		if s.unknown.refusals.reason(table) != "" {
			continue
		}
		err := s.addColumn(ctx, pool, column)
		if err == nil {
			continue
		}
		refused := s.dialect.Refused(err) || s.dialect.RowError(err) != nil
		if !refused || s.options.Source.UnknownFields == pipeline.AddUnknown {
			return err
		}
		// A refused login or a missing table looks the same, and is an outage.
		if _, err := s.dialect.Describe(ctx, pool, table); err != nil {
			return err
		}
		s.log.Warn("a column cannot be added, so rows that need it are rejected", "table", table, "error", err)
		s.unknown.refusals.add(table, err)
	}
	return nil
}

// alterRefusals remembers the tables that the server has lately refused to alter.
type alterRefusals struct {
	mu      sync.Mutex
	byTable map[row.TableName]alterRefusal
}

type alterRefusal struct {
	reason string
	until  time.Time
}

func (a *alterRefusals) add(table row.TableName, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byTable == nil {
		a.byTable = map[row.TableName]alterRefusal{}
	}
	a.byTable[table] = alterRefusal{reason: "the server refuses to " + err.Error(), until: time.Now().Add(refusalLifetime)}
}

// reason is empty for a table that may be tried.
func (a *alterRefusals) reason(table row.TableName) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	refusal := a.byTable[table]
	if time.Now().After(refusal.until) {
		return ""
	}
	return refusal.reason
}
