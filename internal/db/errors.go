package db

import (
	"context"
	"time"
)

// Errors is the part of a Dialect that deals with errors that are not on the list of row errors.
type Errors interface {
	// Unexplained returns a RowError for a server's error that is neither a row error nor a known outage, or else
	// nil. Unless the server points at a value in the statement, it is Unproven.
	Unexplained(err error, statement string) *RowError
	// Incomparable reports whether a query failed because it compares a column with a text that the column's
	// character set lacks, where that is not a row error.
	Incomparable(err error) bool
	// Conflict says whether an error comes from another transaction's locks.
	Conflict(err error) Conflict
	// LimitLockWait sets how long the rest of a transaction waits for a lock. It does nothing on a server
	// that finds a deadlock at once.
	LimitLockWait(ctx context.Context, tx *Tx, limit time.Duration) error
	// AdvisoryLock returns a statement that holds a number until the transaction ends, or "" if there is none.
	AdvisoryLock(id int64, exclusive bool) string
}

// Conflict is a way in which a transaction loses to another.
type Conflict uint8

// The conflicts.
const (
	NoConflict Conflict = iota
	Deadlock
	LockWaitTimeout
)
