package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// condemn gives an item its verdict.
func (w *Writer) condemn(it *item, rejection *row.Rejection) {
	if rejection.Code == row.DuplicateKey && w.sink.settings.SkipDuplicates {
		it.Skipped = true
	} else {
		it.Rejection = rejection
	}
}

func (w *Writer) condemnDuplicate(it *item, key *sqldb.Key) {
	w.condemn(it, w.keyRejection(row.DuplicateKey, key, it.rows[0], "is already in "+w.table.Name.String()))
}

func (w *Writer) keyRejection(code row.Code, key *sqldb.Key, values []row.Value, predicate string) *row.Rejection {
	names, shown := w.table.Names(key.Columns), make([]string, len(key.Columns))
	for i, column := range key.Columns {
		shown[i] = fmt.Sprintf("%.100s", values[column])
	}
	message := "this " + strings.Join(names, ", ") + " " + predicate
	if key.Name != "" {
		message += " (key " + key.Name + ")"
	}
	return &row.Rejection{Code: code, Fields: names, Message: message, Detail: "got " + strings.Join(shown, ", ")}
}

// uniqueKey returns the key of our table that a duplicate-key fault names.
func (w *Writer) uniqueKey(fault *sqldb.Fault) *sqldb.Key {
	found := slices.IndexFunc(w.table.UniqueKeys, func(key sqldb.Key) bool { return key.Name == fault.Constraint })
	if found < 0 || w.isOtherTable(fault.Table) {
		return nil
	}
	return &w.table.UniqueKeys[found]
}

func (w *Writer) isOtherTable(name string) bool {
	return name != "" && !strings.EqualFold(name, w.table.Name.Name)
}

// resolveNames holds the names in a server's message against the catalog. Only that tells which dot
// ends the table's name, and a column's name from row data that looks like one.
func (w *Writer) resolveNames(fault *sqldb.Fault) {
	own := w.table.Name.Name + "."
	if rest, dotted := strings.CutPrefix(own, fault.Table+"."); dotted && rest != "" {
		fault.Table, fault.Constraint = w.table.Name.Name, strings.TrimPrefix(fault.Constraint, rest)
		own = rest
	}
	named := fault.Columns
	if fault.Code == row.CheckFailed && strings.HasPrefix(fault.Constraint, own) {
		named = []string{fault.Constraint} // MariaDB's name for a column's own check
	}
	fault.Columns = nil
	for _, name := range named {
		if w.table.Find(name) < 0 {
			name = strings.TrimPrefix(name, own)
		}
		isParam := func(s slot) bool { return strings.EqualFold(s.column.Name, name) }
		if w.table.Find(name) >= 0 || slices.ContainsFunc(w.lastBinding.slots, isParam) {
			fault.Columns = append(fault.Columns, name)
		}
	}
}

// blameRow returns an error if a fault is not the row's: good rows would all fail so.
func (w *Writer) blameRow(ctx context.Context, tx *sqldb.Tx, fault *sqldb.Fault, values []row.Value) error {
	if fault.Code == row.OutOfRange && len(fault.Columns) == 1 {
		if position := w.table.Find(fault.Columns[0]); position >= 0 {
			return w.checkIdentity(fault, values, position)
		}
	}
	if fault.Code != row.DuplicateKey || w.table.Name.Name == "" || w.table.View {
		return nil
	}
	inTrigger := fmt.Errorf("a trigger met a duplicate key in another table (error %s, key %s)", fault.Native, fault.Constraint)
	if w.isOtherTable(fault.Table) {
		return inTrigger
	}
	key := w.uniqueKey(fault)
	// A server that names no table may mean one that a trigger writes, even if we have a key of that name.
	unsure := fault.Table == "" && fault.Constraint != "" && w.table.Triggers != sqldb.NoTriggers
	if key == nil && unsure {
		return inTrigger
	} else if key == nil {
		return nil
	}
	for _, position := range key.Columns {
		if err := w.checkIdentity(fault, values, position); err != nil {
			return err
		}
	}
	if unsure && len(key.Columns) == 1 && w.table.Columns[key.Columns[0]].Class == sqldb.Integer {
		found := false
		query := fmt.Sprintf("SELECT TRUE FROM %s WHERE %s = ?",
			sqldb.QuoteTable(w.sink.dialect, w.table.Name), sqldb.QuoteAll(w.sink.dialect, w.table.Names(key.Columns)))
		err := sqldb.Select(ctx, tx, sqldb.Into(&found), query, fault.Entry)
		if err == nil && !found {
			return inTrigger
		} else if err != nil && !w.sink.dialect.Refused(err) {
			return err
		}
	}
	return nil
}

// checkIdentity returns an error if the value at fault is one that the server generated.
func (w *Writer) checkIdentity(fault *sqldb.Fault, values []row.Value, position int) error {
	if column := &w.table.Columns[position]; column.Identity && !w.supplies(values, column) {
		return fmt.Errorf("column %s has run out of auto-increment values (error %s); widen it", column.Name, fault.Native)
	}
	return nil
}

// supplies reports whether a row may have given a column its value.
func (w *Writer) supplies(values []row.Value, column *sqldb.Column) bool {
	if !w.sink.templated() {
		return !values[w.table.Find(column.Name)].IsMissing()
	}
	for i, slot := range w.lastBinding.slots {
		if slot.column == column {
			return !values[i].IsMissing()
		}
	}
	return w.sink.query.mentions(column.Name)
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

// serverRejection says a server's fault in words of our own, since the server's may quote the row.
func (w *Writer) serverRejection(ctx context.Context, tx *sqldb.Tx, fault *sqldb.Fault, values []row.Value) (*row.Rejection, error) {
	rejection := &row.Rejection{Code: fault.Code, Fields: fault.Columns, NativeCode: fault.Native, Detail: fault.Text}
	predicate := faultWords[fault.Code]
	var key *sqldb.Key
	switch fault.Code {
	case row.DuplicateKey:
		key, predicate = w.uniqueKey(fault), "is already in "+w.sink.Target()
	case row.ForeignKey:
		if foreign, err := w.brokenKey(ctx, tx, fault, values); err != nil {
			return nil, err
		} else if foreign != nil {
			key, predicate = &foreign.Key, missingParent(foreign)
		}
	default:
	}
	switch {
	case key != nil && !w.sink.templated():
		rejection = w.keyRejection(fault.Code, key, values, predicate)
		rejection.NativeCode = fault.Native
		return rejection, nil
	case key != nil:
		rejection.Fields = w.table.Names(key.Columns)
	}
	switch {
	case fault.Code == row.CheckFailed && fault.Constraint != "":
		rejection.Message = "the row fails the check " + fault.Constraint
	case len(rejection.Fields) > 0:
		rejection.Message = strings.Join(rejection.Fields, ", ") + " " + predicate
	case fault.Code == row.DuplicateKey:
		rejection.Message = "a key of the row " + predicate
	case fault.Code == row.BadValue || fault.Code == row.TooLong || fault.Code == row.OutOfRange || fault.Code == row.NullNotAllowed:
		rejection.Message = "a field " + predicate
	default:
		rejection.Message = "the row " + predicate
	}
	return rejection, nil
}

// brokenKey returns the foreign key that a fault names or, if it names none, one that has no parent.
func (w *Writer) brokenKey(ctx context.Context, tx *sqldb.Tx, fault *sqldb.Fault, values []row.Value) (*sqldb.ForeignKey, error) {
	d := w.sink.dialect
	for i := range w.table.ForeignKeys {
		key := &w.table.ForeignKeys[i]
		if key.Name != "" && key.Name == fault.Constraint {
			return key, nil
		}
		if key.Name != "" || w.sink.templated() {
			continue
		}
		tuple := make([]row.Value, len(key.Columns))
		for i, column := range key.Columns {
			tuple[i] = values[column]
		}
		if slices.ContainsFunc(tuple, row.Value.IsMissing) {
			continue
		}
		found := false
		query := fmt.Sprintf("SELECT TRUE FROM %s WHERE (%s) = %s LIMIT 1",
			sqldb.QuoteTable(d, key.Parent), sqldb.QuoteAll(d, key.ParentColumns), sqldb.AppendTuple(nil, d, tuple))
		if err := sqldb.Select(ctx, tx, sqldb.Into(&found), query); err != nil || !found {
			return key, err
		}
	}
	return nil, nil
}

func missingParent(key *sqldb.ForeignKey) string { return "has no parent in " + key.Parent.String() }
