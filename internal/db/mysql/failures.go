package mysql

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// outageStates are the SQLSTATE classes that never make a letter, even from a trigger: connections, read-only
// transactions, logging in, missing databases and tables, deadlocks, interruptions, memory and XA.
var outageStates = []string{"08", "25", "28", "3D", "40", "42S", "70", "HY001", "XA"}

// outages are the errors that never make a letter, and whose SQLSTATE does not say so.
var outages = slices.Concat(refusals, systemErrors, []uint16{
	3, 5, 1021, 1041, 1114, 1135, 1197, 1206, 1226, 1467, 1637, 3675, // no space, memory or numbers left
	1036, 1290, 1836, 1874, // read-only
	1015, 1099, 1100, 1205, 1223, 1412, 1615, 1689, 3058, 3572, // locks, and tables that are being changed
	1356, 1449, 1820, 1862, // privileges and definers
	1969, 3024, 4031, // timeouts
	126, 144, 145, 1016, 1017, 1024, 1026, 1030, 1034, 1194, 1195, 1712, 1812, 1814, 1877, 1932, // the server's files
	1180, 1181, 1598, 1665, 1666, 1785, 3098, 3100, 3101, // the binary log and replication
	1158, 1159, 1160, 1161, 1429, 1430, // other servers
})

// ownStates are those that the server itself gives to the other errors. Any else comes from a SIGNAL.
var ownStates = []string{"HY000", "01000", "21000", "42000"}

func (*dialect) Unexplained(err error, _ string) *db.RowError {
	failure, ok := errors.AsType[*gomysql.MySQLError](err)
	if !ok || slices.Contains(outages, failure.Number) {
		return nil
	}
	state := string(failure.SQLState[:])
	if slices.ContainsFunc(outageStates, func(prefix string) bool { return strings.HasPrefix(state, prefix) }) {
		return nil
	}
	rowErr := &db.RowError{
		Code:     row.BadValue,
		Native:   strconv.Itoa(int(failure.Number)),
		Text:     failure.Message,
		Unproven: err,
	}
	if !slices.Contains(ownStates, state) {
		rowErr.Code = row.CheckFailed
	}
	return rowErr
}

func (*dialect) Conflict(err error) db.Conflict {
	failure, ok := errors.AsType[*gomysql.MySQLError](err)
	switch {
	case ok && failure.Number == 1213:
		return db.Deadlock
	case ok && failure.Number == 1205:
		return db.LockWaitTimeout
	default:
		return db.NoConflict
	}
}

func (*dialect) LimitLockWait(context.Context, *db.Tx, time.Duration) error { return nil }

// AdvisoryLock has none to give: GET_LOCK outlives the transaction, and cannot be shared.
func (*dialect) AdvisoryLock(int64, bool) string { return "" }

// mixedCollations are the errors "Illegal mix of collations", for two, three and more operands.
var mixedCollations = []uint16{1267, 1270, 1271}

func (*dialect) Incomparable(err error) bool {
	failure, ok := errors.AsType[*gomysql.MySQLError](err)
	return ok && slices.Contains(mixedCollations, failure.Number)
}
