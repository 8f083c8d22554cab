package mysql

import (
	"errors"
	"slices"

	gomysql "github.com/go-sql-driver/mysql"
)

// The errors that Spillway's own statements expect.
const (
	errNoDatabase    = 1049
	errNoColumn      = 1054
	errDuplicate     = 1062
	errTableDenied   = 1142
	errColumnDenied  = 1143
	errNoTable       = 1146
	errDeadlock      = 1213
	errNotSupported  = 1235
	errNoDefault     = 1364
	errViewNoDefault = 1423
	errOverflow      = 1690
)

func hasNumber(err error, numbers ...uint16) bool {
	failure, ok := errors.AsType[*gomysql.MySQLError](err)
	return ok && slices.Contains(numbers, failure.Number)
}
