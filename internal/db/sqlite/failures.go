package sqlite

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// setUpError matches the errors about missing objects, which share their code with those of functions.
var setUpError = regexp.MustCompile(
	`no such (table|column|function|collation|module)|has no column named|foreign key mismatch`,
)

func (dialect) Unexplained(err error, _ string) *db.RowError {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok || setUpError.MatchString(failure.Error()) {
		return nil
	}
	if failure.Code() != codes.SQLITE_ERROR && failure.Code()&0xFF != codes.SQLITE_CONSTRAINT {
		return nil
	}
	return &db.RowError{Code: row.BadValue, Native: strconv.Itoa(failure.Code()), Text: failure.Error(), Unproven: err}
}

// Conflict finds none, as a transaction has the whole file from its start.
func (dialect) Conflict(error) db.Conflict { return db.NoConflict }

func (dialect) LimitLockWait(context.Context, *db.Tx, time.Duration) error { return nil }

func (dialect) AdvisoryLock(int64, bool) string { return "" }

func (dialect) Incomparable(error) bool { return false }
