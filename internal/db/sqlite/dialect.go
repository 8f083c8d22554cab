// Package sqlite is the driver for SQLite.
package sqlite

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"modernc.org/sqlite"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Open returns a pool of one connection, as SQLite has one writer. Unless create is set, the file must exist.
func (Driver) Open(settings db.Settings, _ int, create bool) (*db.Pool, error) {
	if settings.InMemory() {
		return openInMemory(settings)
	}
	path, err := filepath.Abs(settings.Name)
	if err == nil && !create {
		_, err = os.Stat(path)
	}
	if err != nil {
		return nil, fmt.Errorf("open the SQLite database: %w", err)
	}
	address := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{"_pragma": {
		fmt.Sprintf("busy_timeout(%d)", db.LockTimeout.Milliseconds()), "foreign_keys(1)",
	}}.Encode()}
	connector, err := sqlite.NewConnector(address.String())
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", settings, err)
	}
	return db.NewPool(settings, connector, newDialect(), 1), nil
}

func openInMemory(settings db.Settings) (*db.Pool, error) {
	connector, err := sqlite.NewConnector("file:/" + rand.Text() + "?vfs=memdb")
	if err != nil {
		return nil, err
	}
	pool := db.NewPool(settings, connector, newDialect(), 1)
	pool.Anchor, err = connector.Connect(context.Background())
	return pool, err
}

type dialect struct {
	db.Standard
	// keysOff is set once the pool's transactions go without foreign keys.
	keysOff *atomic.Bool
}

func newDialect() *dialect {
	d := &dialect{keysOff: &atomic.Bool{}}
	d.Standard = db.Standard{Dialect: d}
	return d
}

var syntax = db.Syntax{
	HasBytes:  "instr(%s, %s) > 0",
	NowMillis: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	NoColumns: " DEFAULT VALUES",
}

func (dialect) Abilities() *db.Abilities { return &abilities }

func (dialect) Syntax() *db.Syntax { return &syntax }

func (dialect) Quote(name string) string { return db.DoubleQuote(name) }

func (dialect) ReadColumn(quoted string, _ *db.Column) string { return quoted }

// begin takes the file's one lock for writing.
const begin = "BEGIN IMMEDIATE"

func (d dialect) Begin(ctx context.Context, conn *db.Tx) error {
	if d.keysOff.Load() {
		if _, err := conn.ExecContext(ctx, "PRAGMA foreign_keys = OFF"); err != nil {
			return err
		}
	}
	_, err := conn.ExecContext(ctx, begin)
	return err
}

func (dialect) LocalSettings() string { return "" }

func (dialect) WithSchemaLock(ctx context.Context, conn *db.Tx, body func() error) error {
	return db.WithLockingTx(ctx, conn, begin, body)
}

func (dialect) MaxStatement() int { return 1_000_000_000 }

func (dialect) Load(context.Context, *db.Tx, *db.Table, []int, [][]row.Value) error {
	return db.ErrNoLoad
}

// Exec also fails for a deferred foreign key, which would otherwise fail the COMMIT and name no row.
func (dialect) Exec(ctx context.Context, tx *db.Tx, statement string) (int64, error) {
	matched, err := db.Update(ctx, tx, statement)
	if err != nil {
		return 0, err
	}
	return matched, tx.Raw(func(conn any) error {
		status, ok := conn.(sqlite.DBStatus)
		if !ok {
			return fmt.Errorf("a %T cannot report deferred constraints", conn)
		}
		unresolved, _, err := status.Status(sqlite.DBStatusDeferredFKs, false)
		if err == nil && unresolved != 0 {
			return errDeferredKey
		}
		return err
	})
}

func (dialect) Try(ctx context.Context, conn *db.Tx, statement string) error {
	return conn.Prepare(ctx, statement)
}

func (dialect) IsNoDatabase(error) bool { return false }

func (dialect) AppendLiteral(dst []byte, v row.Value) []byte {
	switch v.Kind() {
	case row.Absent, row.Null:
		return append(dst, "NULL"...)
	case row.Bool, row.Int, row.Decimal:
		return v.AppendText(dst)
	case row.Float:
		return strconv.AppendFloat(dst, v.Float(), 'e', -1, 64)
	case row.Bytes:
		return appendBlob(dst, v.Text())
	case row.String, row.Array, row.Object:
		if strings.IndexByte(v.Text(), 0) >= 0 { // a NUL would end the statement
			return append(appendBlob(append(dst, "CAST("...), v.Text()), " AS TEXT)"...)
		}
		return append(append(append(dst, '\''), strings.ReplaceAll(v.Text(), "'", "''")...), '\'')
	default:
		return append(db.AppendTime(append(dst, '\''), v), '\'')
	}
}

func appendBlob(dst []byte, content string) []byte {
	return append(hex.AppendEncode(append(dst, "x'"...), []byte(content)), '\'')
}
