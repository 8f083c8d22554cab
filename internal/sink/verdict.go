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
	return &row.Rejection{
		Code: code, Fields: names, Message: fmt.Sprintf("this %s %s (key %s)", strings.Join(names, ", "), predicate, key.Name),
		Detail: "got " + strings.Join(shown, ", "),
	}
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

// blameRow returns an error if a duplicate key is not the row's fault: good rows would all fail so.
func (w *Writer) blameRow(ctx context.Context, tx *sqldb.Tx, fault *sqldb.Fault, values []row.Value) error {
	if fault.Code != row.DuplicateKey || w.table.Name.Name == "" || w.table.View {
		return nil
	}
	inTrigger := fmt.Errorf("a trigger met a duplicate key in another table (error %s, key %s)", fault.Native, fault.Constraint)
	if w.isOtherTable(fault.Table) {
		return inTrigger
	}
	key := w.uniqueKey(fault)
	if key == nil {
		return nil
	}
	for _, position := range key.Columns {
		if column := &w.table.Columns[position]; column.Identity && !w.supplies(values, column) {
			return fmt.Errorf("column %s has run out of auto-increment values (error %s); widen it", column.Name, fault.Native)
		}
	}
	// A server that names no table may mean a key of the same name in a table that a trigger writes.
	if fault.Table == "" && w.table.Triggers == sqldb.HasTriggers && len(key.Columns) == 1 && w.table.Columns[key.Columns[0]].Class == sqldb.Integer {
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
func (w *Writer) serverRejection(fault *sqldb.Fault, values []row.Value) *row.Rejection {
	rejection := &row.Rejection{Code: fault.Code, Fields: fault.Columns, NativeCode: fault.Native, Detail: fault.Text}
	predicate := faultWords[fault.Code]
	foreign := slices.IndexFunc(w.table.ForeignKeys, func(key sqldb.ForeignKey) bool { return key.Name == fault.Constraint })
	var key *sqldb.Key
	switch fault.Code {
	case row.DuplicateKey:
		key, predicate = w.uniqueKey(fault), "is already in "+w.sink.Target()
	case row.ForeignKey:
		if foreign >= 0 {
			key, predicate = &w.table.ForeignKeys[foreign].Key, missingParent(&w.table.ForeignKeys[foreign])
		}
	default:
	}
	switch {
	case key != nil && !w.sink.templated():
		rejection = w.keyRejection(fault.Code, key, values, predicate)
		rejection.NativeCode = fault.Native
		return rejection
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
	return rejection
}

func missingParent(key *sqldb.ForeignKey) string { return "has no parent in " + key.Parent.String() }
