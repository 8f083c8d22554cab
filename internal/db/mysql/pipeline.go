package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// Send joins the statements, if the pool's connections allow that. The client library passes over an answer with no
// rows, so each write is followed by a query for its count.
func (d *dialect) Send(ctx context.Context, conn *sql.Conn, requests []db.Request) (int, error) {
	if !d.multiStatements || len(requests) == 1 {
		return d.Standard.Send(ctx, conn, requests)
	}
	var message strings.Builder
	message.Grow(db.SizeOf(requests))
	for i := range requests {
		if i > 0 {
			message.WriteByte(';')
		}
		message.WriteString(requests[i].SQL)
		if requests[i].Row == nil {
			message.WriteString(";SELECT ROW_COUNT()")
		}
	}
	rows, err := conn.QueryContext(ctx, message.String())
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for i := range requests {
		if i > 0 && !rows.NextResultSet() {
			return i, cmp.Or(rows.Err(), errTooFewAnswers)
		}
		if err := readAnswer(rows, &requests[i]); err != nil {
			return i, err
		}
	}
	return len(requests), rows.Close()
}

var errTooFewAnswers = errors.New("the server answered only some of the statements in a message; " +
	"if a proxy is in the way, add allowMultiQueries=false to the URL")

func readAnswer(rows *sql.Rows, request *db.Request) error {
	var matched int64
	visit := request.Row
	if visit == nil {
		visit = func(values [][]byte) (err error) {
			matched, err = strconv.ParseInt(string(values[0]), 10, 64)
			return err
		}
	}
	if err := db.VisitRows(rows, visit); err != nil {
		return err
	}
	return request.Finish(matched)
}
