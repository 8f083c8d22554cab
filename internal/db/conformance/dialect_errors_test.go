package conformance

import (
	"context"
	"errors"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (s *suite) rowErrors() {
	s.exec(s.pool, "CREATE TABLE row_errors (id int NOT NULL PRIMARY KEY, required int NOT NULL, "+
		"positive int CHECK (positive > 0), parent int, FOREIGN KEY (parent) REFERENCES row_errors (id))")
	into := db.Insertion{Table: s.name, Columns: []string{"id", "required", "positive", "parent"}}
	s.exec(s.pool, s.dialect.Insert(into, "(1, 1, 1, NULL)"))
	for bad, want := range map[string]row.Code{
		"(1, 1, 1, 1)":    row.DuplicateKey,
		"(2, NULL, 1, 1)": row.NullNotAllowed,
		"(2, 1, 0, 1)":    row.CheckFailed,
		"(2, 1, 1, 9)":    row.ForeignKey,
	} {
		_, err := s.write(s.dialect.Insert(into, bad))
		if rowErr := s.dialect.RowError(err); rowErr == nil || rowErr.Code != want || rowErr.Native == "" {
			s.Errorf("%s: %v is the row error %+v, want %s", bad, err, rowErr, want)
		}
		if s.dialect.Refused(err) || s.dialect.Conflict(err) != db.NoConflict {
			s.Errorf("%s: %v is taken for a refusal or a conflict", bad, err)
		}
	}
}

// otherErrors checks that neither a missing table nor an outage can ever become a bad row.
func (s *suite) otherErrors() {
	d := s.dialect
	if _, err := d.Describe(s.Context(), s.pool, s.name); !db.IsNoTable(err) {
		s.Errorf("describing a missing table gives %v", err)
	}
	statement := d.Insert(s.usual().Insert(), "(1, 'a', 0)")
	_, noTable := s.write(statement)
	if !d.Refused(noTable) {
		s.Errorf("%v is not a refusal", noTable)
	}
	if d.Refused(context.DeadlineExceeded) {
		s.Error("a timeout is a refusal")
	}
	for _, err := range []error{noTable, context.DeadlineExceeded} {
		if d.RowError(err) != nil || d.Unexplained(err, statement) != nil || d.Incomparable(err) {
			s.Errorf("%v may be blamed on a row", err)
		}
	}
}

// loadDuplicate loads good rows, among which one repeats the key 1.
func (s *suite) loadDuplicate(tx *db.Tx, table *db.Table) error {
	var rows [][]row.Value
	for i := range int64(manyRows) {
		rows = append(rows, usualRow(100+i, "new", 0))
	}
	rows[manyRows/2] = usualRow(1, "again", 0)
	return s.dialect.Load(s.Context(), tx, table, usualColumns, rows)
}

// failedLoad checks that a bulk load is as strict as an INSERT.
func (s *suite) failedLoad() {
	table := s.fill("(1, 'a', 0)")
	err := s.pool.InTx(s.Context(), func(tx *db.Tx) error { return s.loadDuplicate(tx, table) })
	if err == nil {
		s.Error("a load with a duplicate succeeded")
	}
	s.holds("1,a,0")
}

// keptTransaction checks the promise of Settings.KeepTransaction.
func (s *suite) keptTransaction() {
	settings := s.pool.Settings
	settings.KeepTransaction = true
	s.open(settings)
	table := s.fill("(1, 'a', 0)")
	s.must(s.pool.InTx(s.Context(), func(tx *db.Tx) error {
		s.exec(tx, s.dialect.Insert(s.usual().Insert(), "(2, 'before', 0)"))
		err := s.loadDuplicate(tx, table)
		wasUndone := s.dialect.Syntax().FailureUndoesLoad && s.dialect.RowError(err) != nil
		if !wasUndone && !errors.Is(err, db.ErrNoLoad) {
			s.Errorf("the load gave %v", err)
		}
		s.exec(tx, s.dialect.Insert(s.usual().Insert(), "(3, 'after', 0)"))
		return nil
	}))
	s.holds("1,a,0 2,before,0 3,after,0")
}
