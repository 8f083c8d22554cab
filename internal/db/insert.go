package db

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/row"
)

// goodStatementSize is where a longer statement stops being faster.
const goodStatementSize = 1 << 20

// StatementSize returns the size at which a multi-row statement should end.
func StatementSize(d Dialect) int { return min(goodStatementSize, d.MaxStatement()/2) }

// Inserter writes rows of Spillway's own, in as few statements as fit the server's packets.
type Inserter struct {
	q    Querier
	into Insertion
	// overhead is the length of the statement without its rows.
	overhead int
	rows     []byte
	mayWait  bool
	// explain, if set, words the error of a statement that has waited.
	explain func(error) error
}

// NewInserter returns an Inserter that has no rows yet.
func NewInserter(q Querier, into Insertion) *Inserter { return &Inserter{q: q, into: into} }

// Later lets the statements wait for the next of their transaction, and returns the Inserter. See Tx.Later.
func (in *Inserter) Later() *Inserter {
	in.mayWait = true
	return in
}

// Add adds one row, which must be smaller than StatementSize. It may send the rows so far.
func (in *Inserter) Add(ctx context.Context, values ...row.Value) error {
	d := in.q.Dialect()
	if in.overhead == 0 {
		in.overhead = len(d.Insert(in.into, ""))
	}
	if len(in.rows) > 0 {
		in.rows = append(in.rows, ',')
	}
	in.rows = AppendTuple(in.rows, d, values)
	if in.overhead+len(in.rows) >= StatementSize(d) {
		return in.Flush(ctx)
	}
	return nil
}

// Flush sends the rows that are left.
func (in *Inserter) Flush(ctx context.Context) error {
	if len(in.rows) == 0 {
		return nil
	}
	statement := in.q.Dialect().Insert(in.into, string(in.rows))
	in.rows = in.rows[:0]
	if tx, isTx := in.q.(*Tx); isTx && in.mayWait && tx.IsPipelined() {
		explain := func(err error) error { return fmt.Errorf("write %s: %w", in.into.Table.Name, err) }
		if in.explain != nil {
			explain = in.explain
		}
		return tx.Later(ctx, Request{SQL: statement, Explain: explain})
	}
	_, err := in.q.ExecContext(ctx, statement)
	return err
}

// LoadOrInsert writes rows of Spillway's own that are all at hand, in bulk where a failure of that does no harm.
// Unless key is nil, a row is left out if one with the same values in those columns is stored.
// A few rows may wait for the transaction's next statement; their error is then worded by explain, unless that is nil.
func LoadOrInsert(
	ctx context.Context, tx *Tx, table *Table, rows [][]row.Value, key []string, explain func(error) error,
) error {
	// A load has round trips of its own, which cost more than so many rows in an INSERT.
	const few = 100
	d := tx.Dialect()
	columns := make([]int, len(table.Columns))
	for i := range columns {
		columns[i] = i
	}
	isWorthALoad := len(rows) > few || len(rows) >= MinArray && !tx.IsPipelined()
	if isWorthALoad && d.Syntax().FailureUndoesLoad {
		err := d.Load(ctx, tx, table, columns, rows)
		// A load cannot leave out duplicates, and may need other privileges, so an INSERT may work where it failed.
		insertMayWork := err != nil && (errors.Is(err, ErrNoLoad) || d.RowError(err) != nil || d.Refused(err))
		if !insertMayWork {
			return err
		}
	}
	in := NewInserter(tx, Insertion{Table: table.Name, Columns: table.Names(columns), Key: key}).Later()
	in.explain = explain
	for _, values := range rows {
		if err := in.Add(ctx, values...); err != nil {
			return err
		}
	}
	return in.Flush(ctx)
}

// Untyped returns a table with no more than the names of some columns, so that only the server reads their values.
func Untyped(name row.TableName, columns []string) *Table {
	table := &Table{Name: name, Columns: make([]Column, len(columns))}
	for i, column := range columns {
		table.Columns[i].Name = column
	}
	return table
}

// AppendTuple appends values as a parenthesised list of literals.
func AppendTuple(dst []byte, d Dialect, values []row.Value) []byte {
	dst = append(dst, '(')
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = d.AppendLiteral(dst, value)
	}
	return append(dst, ')')
}

// Literal returns text as a constant.
func Literal(d Dialect, text string) string {
	return string(d.AppendLiteral(nil, row.StringValue(text)))
}

// List returns texts as a parenthesised list of constants.
func List[T ~string](d Dialect, texts []T) string {
	return string(AppendTuple(nil, d, textValues(texts)))
}

func textValues[T ~string](texts []T) []row.Value {
	values := make([]row.Value, len(texts))
	for i, text := range texts {
		values[i] = row.StringValue(string(text))
	}
	return values
}

// In returns the condition that a column has one of some texts.
func In(d Dialect, column string, texts []string) string {
	if arrays := d.Syntax().Arrays; arrays != nil && len(texts) >= MinArray {
		if condition, ok := arrays.AppendAny([]byte(column), nil, 0, slices.Collect(slices.Chunk(textValues(texts), 1))); ok {
			return string(condition)
		}
	}
	return column + " IN " + List(d, texts)
}

// Flag returns a boolean as the bookkeeping tables hold it.
func Flag(set bool) row.Value {
	if set {
		return row.IntValue(1)
	}
	return row.IntValue(0)
}
