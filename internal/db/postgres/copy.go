package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Load uses COPY: binary, unless a value has no binary form that is certain to mean the same as its text.
func (d dialect) Load(ctx context.Context, tx *db.Tx, table *db.Table, columns []int, rows [][]row.Value) error {
	if table.NoLoad || !db.Loadable(table, columns, rows) {
		return db.ErrNoLoad
	}
	statement := "COPY " + db.QuoteTable(d, table.Name) + " (" + db.QuoteAll(d, table.Names(columns)) + ") FROM STDIN"
	reader := db.NewRowReader(nil, rows,
		func(dst []byte, values []row.Value) []byte { return appendLine(dst, columns, values) })
	if fitsBinary(table, columns, rows) {
		statement += " (FORMAT binary)"
		// The end of the data stands for the trailer.
		reader = db.NewRowReader([]byte(binaryHeader), rows, func(dst []byte, values []row.Value) []byte {
			return appendTuple(dst, table, columns, values)
		})
	}
	statement = "SAVEPOINT spillway_load; " + statement
	if !table.MayDrop {
		statement += "; RELEASE spillway_load"
	}
	if err := tx.Send(ctx); err != nil {
		return err
	}
	err := withPgConn(tx.Conn, func(conn *pgconn.PgConn) error {
		done, err := conn.CopyFrom(ctx, reader, statement)
		if err == nil && table.MayDrop && done.RowsAffected() < int64(len(rows)) {
			return db.ErrRowsDropped
		}
		return err
	})
	if err == nil && table.MayDrop {
		_, err = tx.ExecContext(ctx, "RELEASE spillway_load")
	}
	if err != nil {
		if _, undo := tx.ExecContext(ctx, "ROLLBACK TO spillway_load; RELEASE spillway_load"); undo != nil {
			return fmt.Errorf("%w, after: %s", undo, err.Error()) // the first error must not pass for a row's
		}
	}
	return err
}

var copyEscapes = [256]byte{0: '0', '\t': 't', '\n': 'n', '\r': 'r', '\\': '\\'}

func appendLine(dst []byte, columns []int, values []row.Value) []byte {
	for _, position := range columns {
		switch v := values[position]; v.Kind() {
		case row.Absent, row.Null:
			dst = append(dst, `\N`...)
		case row.String, row.Array, row.Object:
			dst = db.AppendEscaped(dst, v.Text(), &copyEscapes)
		case row.Bytes:
			dst = db.AppendPlain(append(dst, '\\'), v)
		default:
			dst = db.AppendPlain(dst, v)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}
