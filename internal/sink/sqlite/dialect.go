// Package sqlite is the dialect of SQLite.
package sqlite

import (
	"context"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"modernc.org/sqlite"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// Open returns a pool of one connection, as SQLite has one writer. Unless create is set, the file must exist.
func Open(settings job.Database, create bool) (*sqldb.DB, error) {
	path, err := filepath.Abs(settings.Name)
	if err == nil && !create {
		_, err = os.Stat(path)
	}
	if err != nil {
		return nil, fmt.Errorf("open the SQLite database: %w", err)
	}
	address := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{"_pragma": {
		fmt.Sprintf("busy_timeout(%d)", sqldb.LockTimeout.Milliseconds()), "foreign_keys(1)",
	}}.Encode()}
	connector, err := sqlite.NewConnector(address.String())
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", settings, err)
	}
	return sqldb.NewDB(settings, connector, dialect{}, 1), nil
}

type dialect struct{}

var syntax = sqldb.Syntax{
	Begin:     "BEGIN IMMEDIATE",
	NowMillis: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	NoColumns: " DEFAULT VALUES",
}

func (dialect) Syntax() *sqldb.Syntax { return &syntax }

func (dialect) Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (dialect) MaxStatement() int { return 1_000_000_000 }

func (dialect) Load(context.Context, *sqldb.Tx, *sqldb.Table, []int, [][]row.Value) error {
	return sqldb.ErrNoLoad
}

// Exec also fails for a deferred foreign key, which would otherwise fail the COMMIT and name no row.
func (dialect) Exec(ctx context.Context, tx *sqldb.Tx, statement string) error {
	if _, err := tx.ExecContext(ctx, statement); err != nil {
		return err
	}
	return tx.Raw(func(conn any) error {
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

func (d dialect) OnConflict(key, overwrite []string) string {
	if len(overwrite) == 0 {
		return " ON CONFLICT DO NOTHING"
	}
	assignments := make([]string, len(overwrite))
	for i, name := range overwrite {
		assignments[i] = d.Quote(name) + " = excluded." + d.Quote(name)
	}
	return " ON CONFLICT (" + sqldb.QuoteAll(d, key) + ") DO UPDATE SET " + strings.Join(assignments, ", ")
}

func (d dialect) CreateTable(def sqldb.TableDef) []string {
	statements := []string{def.CreateStatement(d, def.Clauses(d, spellType))}
	for _, index := range def.Indexes {
		statements = append(statements, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (%s)",
			d.Quote(def.Name.Name+"_"+index.Suffix), d.Quote(def.Name.Name), sqldb.QuoteAll(d, index.Columns)))
	}
	return statements
}

func spellType(column sqldb.ColumnDef) string {
	switch column.Type {
	case sqldb.Int32, sqldb.Int64:
		return "INTEGER"
	case sqldb.Blob:
		return "BLOB"
	case sqldb.Timestamp, sqldb.DateTimeMillis:
		return "TIMESTAMP"
	default:
		return "TEXT"
	}
}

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
		return append(sqldb.AppendTime(append(dst, '\''), v), '\'')
	}
}

func appendBlob(dst []byte, content string) []byte {
	return append(hex.AppendEncode(append(dst, "x'"...), []byte(content)), '\'')
}
