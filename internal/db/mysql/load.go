package mysql

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Load uses LOAD DATA LOCAL, which turns errors into warnings whatever the sql_mode. So it succeeds
// only if every row went in and there was no warning at all.
func (d *dialect) Load(ctx context.Context, tx *db.Tx, table *db.Table, columns []int, rows [][]row.Value) error {
	unknownType := slices.ContainsFunc(columns,
		func(position int) bool { return table.Columns[position].Class == db.Other })
	isAllowed := !d.noLocalInfile && d.server.Load().localInfile
	if !isAllowed || table.Triggers == db.HasTriggers || unknownType || !db.Loadable(table, columns, rows) {
		return db.ErrNoLoad
	}
	// A server names the reader that it wants, so no server may be able to guess another's.
	reader := rand.Text()
	gomysql.RegisterReaderHandler(reader, func() io.Reader { return newLineReader(columns, rows) })
	defer gomysql.DeregisterReaderHandler(reader)

	loaded, err := db.Update(ctx, tx, d.loadStatement(reader, table, columns))
	if err != nil {
		return err
	}
	var warnings int
	if err := db.Select(ctx, tx, db.Into(&warnings), "SHOW COUNT(*) WARNINGS"); err != nil {
		return err
	}
	if warnings > 0 || loaded != int64(len(rows)) {
		return fmt.Errorf("loaded %d of %d rows with %d warnings", loaded, len(rows), warnings)
	}
	return nil
}

func (d *dialect) loadStatement(reader string, table *db.Table, columns []int) string {
	targets := make([]string, len(columns))
	var assignments []string
	for i, position := range columns {
		name := d.Quote(table.Columns[position].Name)
		variable := "@v" + strconv.Itoa(i)
		switch column := &table.Columns[position]; {
		case d.isShiftedColumn(column):
			targets[i] = variable
			assignments = append(assignments, name+" = "+variable+" + "+sessionOffset)
		case column.Class == db.Binary:
			targets[i] = variable
			assignments = append(assignments, name+" = UNHEX("+variable+")")
		case column.Class == db.Bits:
			targets[i] = variable
			assignments = append(assignments, name+" = CAST("+variable+" AS UNSIGNED)")
		default:
			targets[i] = name
		}
	}
	statement := "LOAD DATA LOCAL INFILE 'Reader::" + reader + "' INTO TABLE " + db.QuoteTable(d, table.Name) +
		" CHARACTER SET utf8mb4 (" + strings.Join(targets, ", ") + ")"
	if len(assignments) > 0 {
		statement += " SET " + strings.Join(assignments, ", ")
	}
	return statement
}

func newLineReader(columns []int, rows [][]row.Value) io.Reader {
	return db.NewRowReader(nil, rows,
		func(dst []byte, values []row.Value) []byte { return appendLine(dst, columns, values) })
}

func appendLine(dst []byte, columns []int, values []row.Value) []byte {
	for _, position := range columns {
		switch v := values[position]; v.Kind() {
		case row.Absent, row.Null:
			dst = append(dst, `\N`...)
		case row.String:
			dst = db.AppendEscaped(dst, v.Text(), &loadEscapes)
		case row.Bytes:
			dst = hex.AppendEncode(dst, []byte(v.Text()))
		case row.Date, row.Time, row.Timestamp, row.Instant:
			dst = db.AppendTime(dst, v)
		default:
			dst = v.AppendText(dst)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}
