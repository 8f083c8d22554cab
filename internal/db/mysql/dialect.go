package mysql

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

type dialect struct {
	db.Standard
	noLocalInfile   bool
	multiStatements bool
	// mendsSessions is set once a transaction has begun at another isolation level.
	mendsSessions atomic.Bool
	// followsWriter is set for a URL with several hosts.
	followsWriter bool
	connector     driver.Connector
	server        atomic.Pointer[server]
	// zone is the one that the server gives its clients, or empty for UTC.
	zone atomic.Pointer[string]
}

var syntax = db.Syntax{
	UseUTC:                 "SET time_zone = '+00:00'",
	HasBytes:               "INSTR(%s, %s) > 0",
	NowMillis:              "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
	CurrentSchema:          "DATABASE()",
	UpsertsInOrder:         true,
	NoColumns:              " () VALUES ()",
	BackslashEscapes:       true,
	HashComments:           true,
	FailureUndoesStatement: true,
}

// failUnless returns an expression that overflows, which is how a statement can raise an error.
func failUnless(condition string) string { return "~0 + (NOT (" + condition + "))" }

func (*dialect) Abilities() *db.Abilities { return &abilities }

func (*dialect) Syntax() *db.Syntax { return &syntax }

func (*dialect) Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// MaxStatement leaves room for the packet's own header.
func (d *dialect) MaxStatement() int { return d.server.Load().maxPacket - 64 }

func (*dialect) Exec(ctx context.Context, tx *db.Tx, statement string) (int64, error) {
	return tx.Write(ctx, statement)
}

func (*dialect) Try(ctx context.Context, conn *db.Tx, statement string) error {
	return conn.Prepare(ctx, statement)
}

func (d *dialect) AppendLiteral(dst []byte, v row.Value) []byte {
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
		return append(db.AppendEscaped(append(dst, '\''), v.Text(), &literalEscapes), '\'')
	default:
	}
	if v.Kind() == row.Instant && d.isShifted() {
		dst = db.AppendTime(append(dst, "('"...), v)
		return append(dst, "'+"+sessionOffset+")"...)
	}
	return append(db.AppendTime(append(dst, '\''), v), '\'')
}

// The letter that follows a backslash for each byte that needs one.
var (
	literalEscapes = [256]byte{0: '0', '\'': '\'', '\\': '\\'}
	loadEscapes    = [256]byte{0: '0', '\t': 't', '\n': 'n', '\r': 'r', '\\': '\\'}
)
