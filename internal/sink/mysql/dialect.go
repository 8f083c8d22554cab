package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

type dialect struct {
	noLocalInfile bool
	server        atomic.Pointer[server]
}

var syntax = sqldb.Syntax{
	Begin:                  "BEGIN",
	ForUpdate:              " FOR UPDATE",
	NowMillis:              "CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)",
	LockSchema:             "DO GET_LOCK(CONCAT('spillway.', LEFT(DATABASE(), 50)), 30)",
	UnlockSchema:           "DO RELEASE_LOCK(CONCAT('spillway.', LEFT(DATABASE(), 50)))",
	NoColumns:              " () VALUES ()",
	BackslashEscapes:       true,
	HashComments:           true,
	FailureUndoesStatement: true,
}

func (*dialect) Syntax() *sqldb.Syntax { return &syntax }

func (*dialect) Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// MaxStatement leaves room for the packet's own header.
func (d *dialect) MaxStatement() int { return d.server.Load().maxPacket - 64 }

func (*dialect) Exec(ctx context.Context, tx *sqldb.Tx, statement string) error {
	_, err := tx.ExecContext(ctx, statement)
	return err
}

func (d *dialect) OnConflict(key, overwrite []string) string {
	if len(overwrite) == 0 {
		return " ON DUPLICATE KEY UPDATE " + d.Quote(key[0]) + " = " + d.Quote(key[0])
	}
	assignments := make([]string, len(overwrite))
	for i, name := range overwrite {
		assignments[i] = d.Quote(name) + " = VALUES(" + d.Quote(name) + ")"
	}
	return " ON DUPLICATE KEY UPDATE " + strings.Join(assignments, ", ")
}

func (d *dialect) CreateTable(def sqldb.TableDef) []string {
	clauses := def.Clauses(d, spellType)
	for _, index := range def.Indexes {
		clauses = append(clauses, "KEY "+d.Quote(index.Suffix)+" ("+sqldb.QuoteAll(d, index.Columns)+")")
	}
	return []string{def.CreateStatement(d, clauses) + " ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4"}
}

func spellType(column sqldb.ColumnDef) string {
	switch column.Type {
	case sqldb.Name:
		return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_bin", column.Size)
	case sqldb.Varchar:
		return fmt.Sprintf("VARCHAR(%d)", column.Size)
	default:
		return [...]string{
			sqldb.Int32: "INT", sqldb.Int64: "BIGINT", sqldb.LongText: "TEXT", sqldb.Blob: "MEDIUMBLOB",
			sqldb.Timestamp: "TIMESTAMP", sqldb.DateTimeMillis: "DATETIME(3)",
		}[column.Type]
	}
}

func (*dialect) AppendLiteral(dst []byte, v row.Value) []byte {
	switch v.Kind() {
	case row.Absent, row.Null:
		return append(dst, "NULL"...)
	case row.Bool, row.Int, row.Decimal:
		return v.AppendText(dst)
	case row.Float:
		return strconv.AppendFloat(dst, v.Float(), 'e', -1, 64)
	case row.Bytes:
		return append(hex.AppendEncode(append(dst, "x'"...), []byte(v.Text())), '\'')
	case row.String, row.Array, row.Object:
		return append(appendEscaped(append(dst, '\''), v.Text(), &literalEscapes), '\'')
	default:
		return append(sqldb.AppendTime(append(dst, '\''), v), '\'')
	}
}

// The letter that follows a backslash for each byte that needs one.
var (
	literalEscapes = [256]byte{0: '0', '\'': '\'', '\\': '\\'}
	loadEscapes    = [256]byte{0: '0', '\t': 't', '\n': 'n', '\r': 'r', '\\': '\\'}
)

func appendEscaped(dst []byte, text string, escapes *[256]byte) []byte {
	start := 0
	for i := range len(text) {
		if letter := escapes[text[i]]; letter != 0 {
			dst = append(append(dst, text[start:i]...), '\\', letter)
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}
