package mysql

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// rowErrors is the list of errors that one row can cause, beyond the rest of SQLSTATE classes 22 and 23.
var rowErrors = map[uint16]row.Code{
	1048: row.NullNotAllowed,
	1062: row.DuplicateKey,
	1118: row.TooLarge,
	1216: row.ForeignKey,
	1217: row.ForeignKey,
	1263: row.NullNotAllowed,
	1264: row.OutOfRange,
	1265: row.BadValue,
	1300: row.BadValue,
	1364: row.NullNotAllowed,
	1366: row.BadValue,
	1369: row.CheckFailed, // a view's CHECK OPTION
	1406: row.TooLong,
	1416: row.BadValue,       // not a geometry
	3673: row.NullNotAllowed, // for a geometry
	1411: row.BadValue,       // a function's argument, such as STR_TO_DATE's
	1451: row.ForeignKey,
	1452: row.ForeignKey,
	1526: row.NoRoute,
	1586: row.DuplicateKey,
	1644: row.CheckFailed, // a trigger's SIGNAL
	1690: row.OutOfRange,
	3819: row.CheckFailed,
	3854: row.BadValue, // text that does not convert to the column's character set
	3988: row.BadValue,
	4025: row.CheckFailed,
}

// systemErrors are in SQLSTATE classes 22 and 23, yet no fault of the row.
var systemErrors = []uint16{
	167,  // MariaDB has run out of auto-increment values
	1052, // an ambiguous column
}

// refusals come from a server that is up, and are not cured by waiting at start.
var refusals = []uint16{
	1044,
	1045,
	1046,
	1049,
	1052,
	1054,
	1059,
	1064,
	1071,
	1074,
	1110,
	1130,
	1136,
	1142,
	1143,
	1146,
	1166,
	1227,
	1251,
	1305,
	1370,
	1524, // what MySQL may say to a user that does not exist
	1698,
	1701,
	3118,
	3152,
	3159,
	3730,
}

var (
	// Patterns are anchored at the end, since the start of a message may quote the row.
	columnPattern = regexp.MustCompile(
		"(?s)(?:column (?:`.*`\\.)?[`']([^`']+)[`'](?: at row \\d+|\\.)?|^(?:Column|Field) '([^']+)' [^']*(?:'t have a " +
			"default value)?)$",
	)
	duplicatePattern  = regexp.MustCompile(`(?s)^Duplicate entry '(.*)' for key '(.+)'$`)
	constraintPattern = regexp.MustCompile("(?i)constraint [`']([^`']+)[`']")
)

func (d *dialect) RowError(err error) *db.RowError {
	var failure *gomysql.MySQLError
	if !errors.As(err, &failure) || slices.Contains(systemErrors, failure.Number) {
		return nil
	}
	code, listed := rowErrors[failure.Number]
	if !listed {
		switch state := string(failure.SQLState[:]); {
		case state == "22003":
			code = row.OutOfRange
		case strings.HasPrefix(state, "22"):
			code = row.BadValue
		case strings.HasPrefix(state, "23"), state == "45000": // a SIGNAL may choose its own number
			code = row.CheckFailed
		default:
			return nil
		}
	}
	rowErr := &db.RowError{Code: code, Native: strconv.Itoa(int(failure.Number)), Text: failure.Message}
	switch {
	case code == row.DuplicateKey:
		if match := duplicatePattern.FindStringSubmatch(failure.Message); match != nil {
			rowErr.Entry = match[1]
			rowErr.Constraint = match[2]
			if table, key, found := strings.Cut(match[2], "."); found && !d.server.Load().mariaDB {
				rowErr.Table = table
				rowErr.Constraint = key
			}
		}
	case code == row.ForeignKey, failure.Number == 3819, failure.Number == 4025:
		if match := constraintPattern.FindStringSubmatch(failure.Message); match != nil {
			rowErr.Constraint = match[1]
		}
	case code != row.CheckFailed:
		if match := columnPattern.FindStringSubmatch(failure.Message); match != nil {
			rowErr.Columns = []string{match[1] + match[2]}
		}
	}
	return rowErr
}

func (*dialect) Refused(err error) bool {
	var failure *gomysql.MySQLError
	if errors.As(err, &failure) {
		return slices.Contains(refusals, failure.Number)
	}
	return errors.Is(err, gomysql.ErrNoTLS) || certs.Refused(err)
}

func (*dialect) IsNoDatabase(err error) bool {
	failure, ok := errors.AsType[*gomysql.MySQLError](err)
	return ok && failure.Number == 1049
}
