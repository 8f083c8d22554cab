package sqlite

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

var errDeferredKey = errors.New("deferred FOREIGN KEY constraint failed")

var rowErrors = map[int]row.Code{
	codes.SQLITE_CONSTRAINT_CHECK:      row.CheckFailed,
	codes.SQLITE_CONSTRAINT_TRIGGER:    row.CheckFailed,
	codes.SQLITE_CONSTRAINT_FOREIGNKEY: row.ForeignKey,
	codes.SQLITE_CONSTRAINT_NOTNULL:    row.NullNotAllowed,
	codes.SQLITE_CONSTRAINT_PRIMARYKEY: row.DuplicateKey,
	codes.SQLITE_CONSTRAINT_UNIQUE:     row.DuplicateKey,
	codes.SQLITE_CONSTRAINT_ROWID:      row.DuplicateKey,
	codes.SQLITE_CONSTRAINT_DATATYPE:   row.BadValue,
	codes.SQLITE_MISMATCH:              row.BadValue,
	codes.SQLITE_TOOBIG:                row.TooLarge,
}

var (
	driverWrapping = regexp.MustCompile(`(?s)^constraint failed: (.*) \(\d+\)$`)
	failedPattern  = regexp.MustCompile(`(?s)^(?:UNIQUE|NOT NULL|CHECK) constraint failed: (.+)$`)
)

func (dialect) RowError(err error) *db.RowError {
	if errors.Is(err, errDeferredKey) {
		return &db.RowError{Code: row.ForeignKey, Native: strconv.Itoa(codes.SQLITE_CONSTRAINT_FOREIGNKEY), Text: err.Error()}
	}
	var failure *sqlite.Error
	if !errors.As(err, &failure) || rowErrors[failure.Code()] == "" {
		return nil
	}
	rowErr := &db.RowError{
		Code:   rowErrors[failure.Code()],
		Native: strconv.Itoa(failure.Code()),
		Text:   driverWrapping.ReplaceAllString(failure.Error(), "$1"),
	}
	match := failedPattern.FindStringSubmatch(rowErr.Text)
	switch {
	case match == nil:
	case rowErr.Code == row.CheckFailed:
		rowErr.Constraint = match[1]
	default:
		for qualified := range strings.SplitSeq(match[1], ", ") {
			if table, column, found := strings.Cut(qualified, "."); found {
				rowErr.Table = table
				rowErr.Columns = append(rowErr.Columns, column)
			}
		}
	}
	return rowErr
}

func (dialect) Refused(err error) bool {
	var failure *sqlite.Error
	if !errors.As(err, &failure) {
		return false
	}
	switch failure.Code() & 0xFF {
	case codes.SQLITE_ERROR, codes.SQLITE_CANTOPEN, codes.SQLITE_NOTADB, codes.SQLITE_READONLY, codes.SQLITE_PERM:
		return true
	}
	return false
}
