package postgres

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// rowErrors is the list of errors that one row can cause, beyond the rest of classes 22 and 23.
var rowErrors = map[string]row.Code{
	"22001": row.TooLong,
	"22003": row.OutOfRange,
	"22004": row.NullNotAllowed,
	"22008": row.OutOfRange,
	"22015": row.OutOfRange,
	"23001": row.ForeignKey,
	"23502": row.NullNotAllowed,
	"23503": row.ForeignKey,
	"23505": row.DuplicateKey,
	"44000": row.CheckFailed, // a view's CHECK OPTION
	"54001": row.TooLarge,    // a value nested too deeply
	"P0001": row.CheckFailed, // a trigger's RAISE
	"P0002": row.CheckFailed, // a trigger's SELECT INTO STRICT
	"P0003": row.CheckFailed,
	"P0004": row.CheckFailed, // a trigger's ASSERT
}

// systemErrors are in class 22, yet no fault of the row.
var systemErrors = []string{
	"2200H", // a sequence has run out
	"22P04", // a malformed COPY
}

// systemClasses mean an outage even from a trigger, which may raise again what it has caught.
var systemClasses = []string{"08", "25", "28", "40", "42", "53", "55", "57", "58", "XX"}

var (
	keyDetail = regexp.MustCompile(`^[^(]*\((.+?)\)=\(`)
	// copyLine matches "COPY orders, line 7" in any language.
	copyLine = regexp.MustCompile(`(?m)^COPY [^,]*, \D*(\d{1,9})`)
)

func (dialect) RowError(err error) *db.RowError {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || slices.Contains(systemErrors, failure.Code) {
		return nil
	}
	rowErr := &db.RowError{
		Code:       codeOf(failure),
		Native:     failure.Code,
		Constraint: failure.ConstraintName,
		Position:   int(failure.Position),
		Text:       failure.Message,
	}
	if rowErr.Code == "" {
		return nil
	}
	// Outside a trigger the table is ours, whichever of its partitions the server names.
	rowErr.Direct = failure.Where == ""
	if !rowErr.Direct {
		rowErr.Table = failure.TableName
	}
	if match := copyLine.FindStringSubmatch(failure.Where); match != nil {
		rowErr.Row, _ = strconv.Atoi(match[1])
	}
	isAboutKey := rowErr.Code == row.DuplicateKey || rowErr.Code == row.ForeignKey
	if failure.ColumnName != "" {
		rowErr.Columns = []string{failure.ColumnName}
	} else if match := keyDetail.FindStringSubmatch(failure.Detail); match != nil && isAboutKey {
		for name := range strings.SplitSeq(match[1], ", ") {
			rowErr.Columns = append(rowErr.Columns, strings.Trim(name, `"`))
		}
	}
	return rowErr
}

// codeOf goes by the server's routine where a code is shared, since messages depend on its language.
func codeOf(failure *pgconn.PgError) row.Code {
	code := failure.Code
	routine := failure.Routine
	switch {
	case code == "23514" && (routine == "ExecFindPartition" || routine == "ExecPartitionCheckEmitError"):
		return row.NoRoute
	case code == "42501" && routine == "ExecWithCheckOptions": // row security
		return row.CheckFailed
	case code == "21000" && routine == "ExecOnConflictUpdate": // a key twice in one upsert, which splitting cures
		return row.DuplicateKey
	case code == "54000" && routine != "GetNewTransactionId" && routine != "GetNewMultiXactId": // but not wraparound
		return row.TooLarge
	case code == "42601" && failure.Position > 0 && routine != "scanner_yyerror" &&
		!strings.HasPrefix(routine, "transform"):
		return row.BadValue // how tsvector, ltree and the like refuse a value
	case rowErrors[code] != "":
		return rowErrors[code]
	case code == "22023" && (routine == "set_config_option" || routine == "call_string_check_hook"): // a bad setting
		return ""
	case strings.HasPrefix(code, "22"):
		return row.BadValue
	case strings.HasPrefix(code, "23"):
		return row.CheckFailed
	case routine == "exec_stmt_raise" && !slices.Contains(systemClasses, code[:2]): // a trigger may choose its own code
		return row.CheckFailed
	default:
		return ""
	}
}

// Refused covers authorization (28), a missing database or schema (3D, 3F), syntax and access (42), an
// unsupported feature (0A), dependent objects (2B) and a missing savepoint (3B).
func (dialect) Refused(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Two members that create the same object at once are not refused.
		return slices.Contains([]string{"28", "3D", "3F", "42", "0A", "2B", "3B"}, failure.Code[:2]) &&
			failure.Code != "42P04" &&
			failure.Code != "42P07"
	}
	return certs.Refused(err) ||
		err != nil && strings.Contains(err.Error(), "server refused TLS connection") && !strings.Contains(err.Error(), "\n")
}

func (dialect) IsNoDatabase(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == "3D000"
}
