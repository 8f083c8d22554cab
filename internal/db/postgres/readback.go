package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (dialect) ReadText(quoted string, column *db.Column) string {
	switch column.Class {
	case db.Binary, db.Integer, db.Decimal:
		return quoted
	case db.Instant:
		return "CAST(" + quoted + " AT TIME ZONE 'UTC' AS text)"
	default:
		return "CAST(" + quoted + " AS text)"
	}
}

func (d dialect) StoredText(v row.Value, column *db.Column) string {
	isKnown := true
	switch column.Class {
	case db.Other, db.Array, db.BitString:
		isKnown = false
	case db.Date, db.Time, db.DateTime, db.Instant:
		// The server rounds to microseconds first, and rounds halves away from the year 2000.
		roundsPlainly := v.Time().Year() >= 2000 && v.Time().Nanosecond()%1000 == 0
		isKnown = v.Kind() != row.String && (roundsPlainly || !db.HasMoreDigits(v, column))
	default:
	}
	if isKnown {
		return ""
	}
	return d.ReadText(fmt.Sprintf("CAST(%s AS %s)", d.AppendLiteral(nil, v), column.Type), column)
}

// ReadRows goes around database/sql, which would copy each value twice.
func (dialect) ReadRows(
	ctx context.Context,
	tx *db.Tx,
	query string,
	columns []*db.Column,
	visit func([][]byte) error,
) error {
	formats := make([]int16, len(columns))
	for i, column := range columns {
		if column.Class == db.Binary {
			formats[i] = pgtype.BinaryFormatCode
		}
	}
	if err := tx.Send(ctx); err != nil {
		return err
	}
	return withPgConn(tx.Conn, func(conn *pgconn.PgConn) (err error) {
		result := conn.ExecParams(ctx, query, nil, nil, nil, formats)
		for err == nil && result.NextRow() {
			err = visit(result.Values())
		}
		_, failure := result.Close()
		return cmp.Or(err, failure)
	})
}

// TriggerTexts has each trigger's definition too, since a function in C gets its columns as arguments.
func (d dialect) TriggerTexts(ctx context.Context, q db.Querier, table row.TableName) ([]string, error) {
	return db.Texts(ctx, q, `SELECT pg_catalog.pg_get_triggerdef(t.oid) || '; ' || p.prosrc
		FROM pg_catalog.pg_trigger t JOIN pg_catalog.pg_proc p ON p.oid = t.tgfoid
		WHERE NOT t.tgisinternal AND t.tgrelid = pg_catalog.to_regclass(?)`, db.QuoteTable(d, table))
}
