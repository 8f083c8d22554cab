package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// statement is one of a repair, and how many planned rows it mends. It is empty if the job has mended them.
type statement struct {
	text string
	rows int64
}

// write returns how many of the batch's rows are right now. If the table refuses one, it tries each alone.
func (r *repairer) write(ctx context.Context, tx *db.Tx) (int64, error) {
	repaired, rowErr, err := r.execute(ctx, tx, r.statements(r.batch))
	if rowErr == nil || err != nil {
		return repaired, err
	}
	for i := range r.batch {
		one, rowErr, err := r.execute(ctx, tx, r.statements(r.batch[i:i+1]))
		if err != nil {
			return 0, err
		}
		if rowErr != nil {
			r.notes.add("Table %s refused a repair: %s (error %s).", r.table, rowErr.Code, rowErr.Native)
		}
		repaired += one
	}
	return repaired, nil
}

// execute runs all the statements or none.
func (r *repairer) execute(
	ctx context.Context, tx *db.Tx, statements []statement,
) (repaired int64, rowErr *db.RowError, err error) {
	const savepoint = "spillway_repair"
	if err := tx.Savepoint(ctx, savepoint); err != nil {
		return 0, nil, err
	}
	d := tx.Dialect()
	for _, s := range statements {
		matched := s.rows
		if s.text != "" {
			matched, err = d.Exec(ctx, tx, s.text)
		}
		if rowErr = d.RowError(err); rowErr != nil {
			return 0, rowErr, cmp.Or(tx.RollbackTo(ctx, savepoint), tx.Release(ctx, savepoint))
		}
		if err != nil {
			return 0, nil, err
		}
		repaired += min(matched, s.rows)
	}
	return repaired, nil, tx.Release(ctx, savepoint)
}

// statements leaves out what the job has changed since. Deletes come first, as they may free a unique value.
func (r *repairer) statements(batch []plannedRow) []statement {
	t := r.table
	var deletes, updates []statement
	var inserts [][]row.Value
	for _, planned := range batch {
		newer, isChanged := r.changed[planned.id]
		if isChanged && (newer == nil || planned.action != sqlsink.Upsert) {
			r.notes.add("A row of %s was not repaired, because %s.", t, changedMeanwhile)
			continue
		}
		values := make([]row.Value, len(t.columns))
		for position := range values {
			if !isChanged || !newer[position] {
				values[position] = planned.cells[position].value
			}
		}
		condition := planned.cells[len(values):]
		switch planned.action {
		case sqlsink.Insert:
			inserts = append(inserts, values)
		case sqlsink.Remove:
			deletes = append(deletes, statement{t.deleteSQL(r.dialect, condition), 1})
		default:
			updates = append(updates, statement{t.updateSQL(r.dialect, values, condition), 1})
		}
	}
	return slices.Concat(deletes, updates, t.insertStatements(r.dialect, inserts))
}

// insertStatements gathers the rows that follow each other and give the same columns.
func (t *table) insertStatements(d db.Dialect, rows [][]row.Value) (statements []statement) {
	givenIn := func(values []row.Value) (columns []int) {
		for position, v := range values {
			if v.Kind() != row.Absent {
				columns = append(columns, position)
			}
		}
		return columns
	}
	for len(rows) > 0 {
		columns := givenIn(rows[0])
		count := 1
		for count < len(rows) && !t.RowByRow && slices.Equal(givenIn(rows[count]), columns) {
			count++
		}
		text := d.AppendInsert(nil, t.Table, columns, rows[:count])
		for len(text) > db.StatementSize(d) && count > 1 {
			count /= 2
			text = d.AppendInsert(nil, t.Table, columns, rows[:count])
		}
		statements = append(statements, statement{string(text), int64(count)})
		rows = rows[count:]
	}
	return statements
}

func (t *table) updateSQL(d db.Dialect, values []row.Value, condition []cell) string {
	var assignments []string
	for position, v := range values {
		if v.Kind() != row.Absent {
			assignments = append(assignments, d.Quote(t.Columns[position].Name)+" = "+string(d.AppendLiteral(nil, v)))
		}
	}
	if assignments == nil {
		return ""
	}
	for position, v := range values {
		if c := &t.Columns[position]; c.UpdatesToNow && v.Kind() == row.Absent {
			assignments = append(assignments, d.Quote(c.Name)+" = "+d.Quote(c.Name))
		}
	}
	set := strings.Join(assignments, ", ")
	if t.findsOneRow() {
		return d.Update(t.Name, set, t.conditionSQL(d, condition))
	}
	return d.UpdateOne(t.Name, set, t.conditionSQL(d, condition))
}

func (t *table) deleteSQL(d db.Dialect, condition []cell) string {
	if t.findsOneRow() {
		return d.Delete(t.Name, t.conditionSQL(d, condition))
	}
	return d.DeleteOne(t.Name, t.conditionSQL(d, condition))
}

// findsOneRow reports whether a plain condition on the key will do. A view allows no other.
func (t *table) findsOneRow() bool {
	isWithinKey := func(index db.Key) bool {
		return !slices.ContainsFunc(index.Columns, func(position int) bool { return !slices.Contains(t.key, position) })
	}
	return t.identity == byKey && (t.View || slices.ContainsFunc(t.UniqueKeys, isWithinKey))
}

func (t *table) conditionSQL(d db.Dialect, cells []cell) string {
	var terms []string
	for position := range cells {
		name := d.Quote(t.Columns[position].Name)
		switch v := cells[position].value; {
		case v.Kind() == row.Absent:
		case v.Kind() == row.Null:
			terms = append(terms, name+" IS NULL")
		case position == t.DeletedAt:
			terms = append(terms, name+" IS NOT NULL")
		case t.identity == byKey:
			terms = append(terms, name+" = "+string(d.AppendLiteral(nil, v)))
		default:
			terms = append(terms, d.Holds(&t.Columns[position], v))
		}
	}
	return strings.Join(terms, " AND ")
}
