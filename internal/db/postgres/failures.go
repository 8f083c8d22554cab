package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// outages are the classes and codes that never make a letter, even from a trigger.
var outages = []string{
	"08",             // connections
	"25", "2D", "3B", // the transaction's state, such as read-only
	"28",                   // logging in
	"40", "55P03", "55006", // locks
	"53",       // no space, memory or connections left
	"57", "72", // shutdown and timeouts
	"58", "F0", "HV", // the server's files, and other servers
	"XX001", "XX002", // damaged data
	"22", // what RowError leaves of this class, such as a spent sequence
	"54", // and of this one: wraparound
}

// setUpErrors say that a table, a privilege or a setting is missing. A trigger may borrow one to refuse a
// row, and a type such as regclass to refuse a value.
var setUpErrors = []string{"26", "3D", "3F", "42", "55"}

func hasCode(failure *pgconn.PgError, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(failure.Code, prefix) })
}

func (dialect) Unexplained(err error, statement string) *db.RowError {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || failure.SeverityUnlocalized != "ERROR" || hasCode(failure, outages) {
		return nil
	}
	rowErr := &db.RowError{
		Code:     row.BadValue,
		Native:   failure.Code,
		Position: int(failure.Position),
		Text:     failure.Message,
	}
	switch {
	case failure.Routine == "exec_stmt_raise":
		rowErr.Code = row.CheckFailed
	case failure.Code == "42501":
		return nil
	case pointsAtValue(failure, statement):
		return rowErr
	case hasCode(failure, setUpErrors):
		return nil
	}
	rowErr.Unproven = err
	return rowErr
}

// pointsAtValue reports whether a type's input function, such as hstore's, has refused a constant.
func pointsAtValue(failure *pgconn.PgError, statement string) bool {
	if failure.Position <= 0 || failure.Routine == "scanner_yyerror" || strings.HasPrefix(failure.File, "parse_") {
		return false
	}
	before := db.CutChars(statement, int(failure.Position)-1)
	return strings.HasPrefix(statement[len(before):], "'")
}

func (dialect) Conflict(err error) db.Conflict {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case ok && failure.Code == "40P01":
		return db.Deadlock
	case ok && failure.Code == "55P03":
		return db.LockWaitTimeout
	default:
		return db.NoConflict
	}
}

func (dialect) LimitLockWait(ctx context.Context, tx *db.Tx, limit time.Duration) error {
	return tx.Later(ctx, db.Request{SQL: fmt.Sprint("SET LOCAL lock_timeout = ", limit.Milliseconds())})
}

func (dialect) AdvisoryLock(id int64, exclusive bool) string {
	if exclusive {
		return fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", id)
	}
	return fmt.Sprintf("SELECT pg_advisory_xact_lock_shared(%d)", id)
}

func (dialect) Incomparable(error) bool { return false }
