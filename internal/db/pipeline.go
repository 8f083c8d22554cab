package db

import (
	"context"
	"database/sql"
	"errors"
	"slices"
)

// A round trip costs more than most of a transaction's statements. So in a pipelined transaction, a statement whose
// answer is not needed at once waits, and goes to the server together with the next one. The order stays the same.

// Request is one statement, and what to do with its answer. Each function may be nil.
type Request struct {
	SQL string
	// ParseOnly is for a dialect that can have a statement parsed and not run.
	ParseOnly bool
	// Row is called for each row of a query. It must be set for a statement that gives rows. A null is nil.
	Row func(values [][]byte) error
	// Done is called at the end, with the number of rows that a write has matched.
	Done func(matched int64) error
	// Explain replaces the statement's error.
	Explain func(error) error
}

// IgnoreRow is the Row of a query that is run only for its effect.
func IgnoreRow([][]byte) error { return nil }

// earlierError is that of a statement which had waited. It says nothing about the one that it went with.
type earlierError struct{ error }

func (e earlierError) Unwrap() error { return e.error }

// IsEarlier reports whether an error is that of a statement which was given to Later.
func IsEarlier(err error) bool { return errors.As(err, new(earlierError)) }

// IsPipelined reports whether Later lets statements wait.
func (tx *Tx) IsPipelined() bool { return tx.isPipelined }

// Later sends statements with the transaction's next one, or at once if it is not pipelined. If one of them fails, so
// does every later call, and the transaction cannot commit.
func (tx *Tx) Later(ctx context.Context, requests ...Request) error {
	if !tx.isPipelined {
		return tx.Send(ctx, requests...)
	}
	if SizeOf(tx.waiting)+SizeOf(requests) > StatementSize(tx.dialect) {
		if err := tx.Send(ctx); err != nil {
			return err
		}
	}
	tx.waiting = append(tx.waiting, requests...)
	return tx.failure
}

// SizeOf is the most bytes that some statements take in one message.
func SizeOf(requests []Request) (size int) {
	// This is room for what a dialect puts between two statements.
	const perRequest = 32
	for i := range requests {
		size += len(requests[i].SQL) + perRequest
	}
	return size
}

// Send runs the statements that wait and then some more, in one round trip if the dialect can. It stops at a failure.
func (tx *Tx) Send(ctx context.Context, requests ...Request) error {
	if len(requests) > 0 && len(tx.waiting) > 0 && SizeOf(tx.waiting)+SizeOf(requests) > tx.dialect.MaxStatement() {
		if err := tx.Send(ctx); err != nil {
			return err
		}
	}
	all := slices.Concat(tx.waiting, requests)
	if tx.failure != nil || len(all) == 0 {
		return tx.failure
	}
	waited := len(tx.waiting)
	tx.waiting = nil
	done, err := tx.dialect.Send(ctx, tx.Conn, all)
	if err != nil && done < len(all) && all[done].Explain != nil {
		err = all[done].Explain(err)
	}
	if err != nil && done < waited {
		tx.failure = earlierError{err}
		return tx.failure
	}
	return err
}

// Send runs statements in a transaction of their own, in one round trip if the dialect can.
func (pool *Pool) Send(ctx context.Context, requests ...Request) error {
	if pool.dialect.LocalSettings() == "" && len(requests) == 1 {
		return pool.OnConn(ctx, func(conn *Tx) error { return conn.Send(ctx, requests...) })
	}
	return pool.InPipelinedTx(ctx, func(tx *Tx) error { return tx.Later(ctx, requests...) })
}

// Confirm sends the statements that wait, if the answer of any is looked at.
func (tx *Tx) Confirm(ctx context.Context) error {
	if slices.ContainsFunc(tx.waiting, func(request Request) bool { return request.Done != nil }) {
		return tx.Send(ctx)
	}
	return tx.failure
}

// Write runs one statement together with those that wait, and returns how many rows it matched.
func (tx *Tx) Write(ctx context.Context, statement string) (matched int64, err error) {
	if len(tx.waiting) == 0 {
		return Update(ctx, tx, statement)
	}
	err = tx.Send(ctx, Request{SQL: statement, Done: func(count int64) error {
		matched = count
		return nil
	}})
	return matched, err
}

// Send implements Dialect, with a round trip for each statement.
func (Standard) Send(ctx context.Context, conn *sql.Conn, requests []Request) (int, error) {
	for i := range requests {
		if err := sendOne(ctx, conn, &requests[i]); err != nil {
			return i, err
		}
	}
	return len(requests), nil
}

// LockRequests implements Dialect.
func (Standard) LockRequests([]*Table) ([]Request, []string) { return nil, nil }

func sendOne(ctx context.Context, conn *sql.Conn, request *Request) error {
	if request.Row != nil {
		rows, err := conn.QueryContext(ctx, request.SQL)
		if err != nil {
			return err
		}
		defer rows.Close()
		if err := VisitRows(rows, request.Row); err != nil {
			return err
		}
		return request.Finish(0)
	}
	result, err := conn.ExecContext(ctx, request.SQL)
	if err != nil || request.Done == nil {
		return err
	}
	matched, err := result.RowsAffected()
	if err != nil {
		return err
	}
	return request.Done(matched)
}

// Finish calls Done, if that is set.
func (request *Request) Finish(matched int64) error {
	if request.Done == nil {
		return nil
	}
	return request.Done(matched)
}

// VisitRows reads the current result of a query.
func VisitRows(rows *sql.Rows, visit func(values [][]byte) error) error {
	for rows.Next() {
		if err := visitRow(rows, visit); err != nil {
			return err
		}
	}
	return rows.Err()
}

func visitRow(rows *sql.Rows, visit func(values [][]byte) error) error {
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values := make([][]byte, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	if err := rows.Scan(targets...); err != nil {
		return err
	}
	return visit(values)
}
