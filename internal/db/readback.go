package db

import (
	"context"
	"database/sql"
	"math"

	"github.com/spillway/spillway/row"
)

// Readback is the part of a Dialect that shows what a table holds, so that it can be compared with what it was given.
type Readback interface {
	// ReadText returns what selects a column, whose name is already quoted, with nothing lost: bytes as they are,
	// a moment as its clock in UTC, and anything else as text.
	ReadText(quoted string, column *Column) string
	// StoredText returns an expression for what ReadText would give once a converted value is stored. It is empty if
	// the column's class and limits tell that, as they do for most values.
	StoredText(v row.Value, column *Column) string
	// ReadRows runs a query for the ReadText of some columns. A null is nil. The texts are good until visit returns.
	ReadRows(ctx context.Context, tx *Tx, query string, columns []*Column, visit func(texts [][]byte) error) error
	// TriggerTexts returns the source of a table's triggers, as far as the user may see it.
	TriggerTexts(ctx context.Context, q Querier, table row.TableName) ([]string, error)
	// ProcedureText does the same for a procedure.
	ProcedureText(ctx context.Context, q Querier, name row.TableName) (string, error)
}

// HasMoreDigits reports whether a date or time has more digits of a second than its column keeps.
func HasMoreDigits(v row.Value, column *Column) bool {
	return v.Time().Nanosecond()%int(math.Pow10(9-min(column.Scale, 9))) != 0
}

// ReadRows implements Readback.
func (Standard) ReadRows(
	ctx context.Context,
	tx *Tx,
	query string,
	columns []*Column,
	visit func(texts [][]byte) error,
) error {
	texts := make([][]byte, len(columns))
	targets := make([]any, len(columns))
	for i := range texts {
		targets[i] = (*sql.RawBytes)(&texts[i])
	}
	return Select(ctx, tx, func(rows *sql.Rows) error {
		for i := range texts {
			// The result tells a null from an empty text only if it has somewhere to put that.
			texts[i] = []byte{}
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		return visit(texts)
	}, query)
}
