package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// reject gives an item its verdict.
func (t *target) reject(it *item, rejection *row.Rejection) {
	if rejection.Code == row.DuplicateKey && t.skipDuplicates {
		it.Skipped = true
		it.Duplicate = true
	} else {
		it.Rejection = rejection
	}
}

func (t *target) rejectDuplicate(it *item, key *db.Key) {
	t.reject(it, t.keyRejection(row.DuplicateKey, key, it.ops[0].values, "is already in "+t.table.Name.String()))
}

func (t *target) keyRejection(code row.Code, key *db.Key, values []row.Value, predicate string) *row.Rejection {
	names := t.table.Names(key.Columns)
	shown := make([]string, len(key.Columns))
	for i, column := range key.Columns {
		shown[i] = fmt.Sprintf("%.100s", values[column])
	}
	message := "this " + strings.Join(names, ", ") + " " + predicate
	if key.Name != "" {
		message += " (key " + key.Name + ")"
	}
	return &row.Rejection{Code: code, Fields: names, Message: message, Detail: "got " + strings.Join(shown, ", ")}
}

// uniqueKey returns the key of our table that a duplicate-key error names.
func (t *target) uniqueKey(rowErr *db.RowError) *db.Key {
	// A partition's index has a name of its own.
	found := slices.IndexFunc(t.table.UniqueKeys, func(key db.Key) bool {
		hasSameColumns := rowErr.Direct && slices.Equal(t.table.Names(key.Columns), rowErr.Columns)
		return key.Name == rowErr.Constraint || hasSameColumns
	})
	if found < 0 || t.isOtherTable(rowErr.Table) {
		return nil
	}
	return &t.table.UniqueKeys[found]
}

func (t *target) isOtherTable(name string) bool {
	return name != "" && !strings.EqualFold(name, t.table.Name.Name)
}

// resolveNames holds the names in a server's message against the catalog. Only that tells which dot
// ends the table's name, and a column's name from row data that looks like one.
func (t *target) resolveNames(rowErr *db.RowError, statement string, first *op) {
	if rowErr.Position > 0 && rowErr.Columns == nil {
		rest := statement[len(db.CutChars(statement, rowErr.Position-1)):]
		for i, v := range first.values {
			literal := string(t.dialect.AppendLiteral(nil, v))
			if !v.IsMissing() && strings.HasPrefix(rest, literal) && !strings.HasPrefix(rest[len(literal):], "'") {
				rowErr.Columns = append(rowErr.Columns, t.lastBinding.slots[i].Column.Name)
			}
		}
	}
	own := t.table.Name.Name + "."
	if rest, dotted := strings.CutPrefix(own, rowErr.Table+"."); dotted && rest != "" {
		rowErr.Table = t.table.Name.Name
		rowErr.Constraint = strings.TrimPrefix(rowErr.Constraint, rest)
		own = rest
	}
	named := rowErr.Columns
	if rowErr.Code == row.CheckFailed && strings.HasPrefix(rowErr.Constraint, own) {
		named = []string{rowErr.Constraint} // MariaDB's name for a column's own check
	}
	rowErr.Columns = nil
	for _, name := range named {
		if t.table.Find(name) < 0 {
			name = strings.TrimPrefix(name, own)
		}
		isParam := func(s slot) bool { return strings.EqualFold(s.Column.Name, name) }
		if t.table.Find(name) >= 0 || slices.ContainsFunc(t.lastBinding.slots, isParam) {
			rowErr.Columns = append(rowErr.Columns, name)
		}
	}
}

// blameRow returns an error if the row did not cause its row error, so that every good row would fail the same way.
func (t *target) blameRow(ctx context.Context, tx *db.Tx, rowErr *db.RowError, values []row.Value) error {
	if rowErr.Code == row.OutOfRange && len(rowErr.Columns) == 1 {
		if position := t.table.Find(rowErr.Columns[0]); position >= 0 {
			return t.checkIdentity(rowErr, values, position)
		}
	}
	for i := range t.table.Columns {
		// A sequence that is wider than its column overflows with an error that names neither.
		if column := &t.table.Columns[i]; rowErr.Code == row.OutOfRange && rowErr.Columns == nil && column.Counter != "" &&
			!t.supplies(values, column) {
			if _, err := tx.ExecContext(ctx, t.dialect.Select(db.Query{Columns: column.Counter})); err != nil {
				return fmt.Errorf("column %s has run out of auto-increment values: %w", column.Name, err)
			}
		}
	}
	if rowErr.Code != row.DuplicateKey || t.table.Name.Name == "" || t.table.View {
		return nil
	}
	inTrigger := fmt.Errorf("a trigger met a duplicate key in another table (error %s, key %s)", rowErr.Native,
		rowErr.Constraint)
	if t.isOtherTable(rowErr.Table) {
		return inTrigger
	}
	key := t.uniqueKey(rowErr)
	// A server that names no table may mean one that a trigger writes, even if we have a key of that name.
	unsure := !rowErr.Direct && rowErr.Table == "" && rowErr.Constraint != "" && t.table.Triggers != db.NoTriggers
	if key == nil && unsure {
		return inTrigger
	} else if key == nil {
		return nil
	}
	for _, position := range key.Columns {
		if err := t.checkIdentity(rowErr, values, position); err != nil {
			return err
		}
	}
	if unsure && len(key.Columns) == 1 && t.table.Columns[key.Columns[0]].Class == db.Integer {
		found, err := db.Exists(ctx, tx, t.quotedName(), t.quoted(key.Columns[0])+" = ?", rowErr.Entry)
		if err == nil && !found {
			return inTrigger
		} else if err != nil && !t.dialect.Refused(err) {
			return err
		}
	}
	return nil
}

// checkIdentity returns an error if the value at fault is one that the server generated.
func (t *target) checkIdentity(rowErr *db.RowError, values []row.Value, position int) error {
	if column := &t.table.Columns[position]; column.Identity && !t.supplies(values, column) {
		return fmt.Errorf("column %s has run out of auto-increment values, or its counter is behind its rows (error %s)",
			column.Name, rowErr.Native)
	}
	return nil
}

// supplies reports whether a row may have given a column its value.
func (t *target) supplies(values []row.Value, column *db.Column) bool {
	if !t.templated() {
		return !values[t.table.Find(column.Name)].IsMissing()
	}
	for i, slot := range t.lastBinding.slots {
		if slot.Column == column {
			return !values[i].IsMissing()
		}
	}
	return t.query.mentions(column.Name)
}

var faultWords = map[row.Code]string{
	row.BadValue:       "is not a value that its column can hold",
	row.TooLong:        "is too long for its column",
	row.OutOfRange:     "is out of range for its column",
	row.NullNotAllowed: "has no value, and its column is NOT NULL",
	row.DuplicateKey:   "is already in the table",
	row.ForeignKey:     "breaks a foreign key",
	row.CheckFailed:    "was refused by a constraint or a trigger",
	row.TooLarge:       "is larger than the server can store",
	row.NoRoute:        "belongs to no partition of the table",
}

// serverRejection says a server's row error in words of our own, since the server's may quote the row.
func (t *target) serverRejection(
	ctx context.Context, tx *db.Tx, rowErr *db.RowError, values []row.Value,
) (*row.Rejection, error) {
	if rowErr.Rejection != nil {
		return rowErr.Rejection, nil
	}
	rejection := &row.Rejection{Code: rowErr.Code, Fields: rowErr.Columns, NativeCode: rowErr.Native, Detail: rowErr.Text}
	predicate := faultWords[rowErr.Code]
	var key *db.Key
	switch rowErr.Code {
	case row.DuplicateKey:
		key = t.uniqueKey(rowErr)
		predicate = "is already in " + t.String()
	case row.ForeignKey:
		foreign, err := t.brokenKey(ctx, tx, rowErr, values)
		if err != nil {
			return nil, err
		}
		isMissing := func(column int) bool { return !t.templated() && values[column].IsMissing() }
		if foreign != nil && !slices.ContainsFunc(foreign.Columns, isMissing) {
			key = &foreign.Key
			predicate = missingParent(foreign)
		}
	default:
	}
	switch {
	case key != nil && !t.templated():
		rejection = t.keyRejection(rowErr.Code, key, values, predicate)
		rejection.NativeCode = rowErr.Native
		return rejection, nil
	case key != nil:
		rejection.Fields = t.table.Names(key.Columns)
	}
	switch {
	case rowErr.Code == row.CheckFailed && rowErr.Constraint != "":
		rejection.Message = "the row fails the check " + rowErr.Constraint
	case len(rejection.Fields) > 0:
		rejection.Message = strings.Join(rejection.Fields, ", ") + " " + predicate
	case rowErr.Code == row.DuplicateKey:
		rejection.Message = "a key of the row " + predicate
	case rowErr.Code == row.BadValue || rowErr.Code == row.TooLong || rowErr.Code == row.OutOfRange ||
		rowErr.Code == row.NullNotAllowed:
		rejection.Message = "a field " + predicate
	default:
		rejection.Message = "the row " + predicate
	}
	return rejection, nil
}

// brokenKey returns the foreign key that a row error names or, if it names none, one that has no parent.
func (t *target) brokenKey(
	ctx context.Context, tx *db.Tx, rowErr *db.RowError, values []row.Value,
) (*db.ForeignKey, error) {
	for i := range t.table.ForeignKeys {
		key := &t.table.ForeignKeys[i]
		if key.Name != "" && key.Name == rowErr.Constraint {
			return key, nil
		}
		if key.Name != "" || t.templated() {
			continue
		}
		if orphaned, err := t.lacksParent(ctx, tx, key, values); err != nil || orphaned {
			return key, err
		}
	}
	return nil, nil
}

// lacksParent is false for a row that leaves a column of the key without a value.
func (t *target) lacksParent(ctx context.Context, tx *db.Tx, key *db.ForeignKey, values []row.Value) (bool, error) {
	tuple := make([]row.Value, len(key.Columns))
	for i, column := range key.Columns {
		tuple[i] = values[column]
	}
	if slices.ContainsFunc(tuple, row.Value.IsMissing) {
		return false, nil
	}
	d := t.dialect
	isParent := fmt.Sprintf("(%s) = %s", db.QuoteAll(d, key.ParentColumns), db.AppendTuple(nil, d, tuple))
	found, err := db.Exists(ctx, tx, db.QuoteTable(d, key.Parent), isParent)
	return !found, err
}

func missingParent(key *db.ForeignKey) string { return "has no parent in " + key.Parent.String() }
