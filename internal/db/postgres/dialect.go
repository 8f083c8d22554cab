package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

type dialect struct {
	db.Standard
	// settings are the statements with which every transaction begins.
	settings string
}

var syntax = db.Syntax{
	UseUTC:            "SET LOCAL TimeZone = 'UTC'",
	UseZone:           useZone,
	Returning:         returning,
	HasBytes:          "position(CAST(%[2]s AS bytea) IN %[1]s) > 0",
	NowMillis:         "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint",
	CurrentSchema:     "current_schema()",
	AnyDatabase:       "postgres",
	NoColumns:         " DEFAULT VALUES",
	KeepIdentity:      " OVERRIDING SYSTEM VALUE",
	DollarQuotes:      true,
	FoldsToLower:      true,
	NumberedParams:    true,
	UntypedLiterals:   true,
	FailureUndoesLoad: true,
	Arrays:            arrays{},
}

// useZone gives an offset as an interval. As a zone's name, its sign would mean the opposite.
func useZone(zone string) string {
	literal := db.Literal(dialect{}, zone)
	if strings.HasPrefix(zone, "+") || strings.HasPrefix(zone, "-") {
		return "SET LOCAL TIME ZONE INTERVAL " + literal + " HOUR TO MINUTE"
	}
	return "SET LOCAL TIME ZONE " + literal
}

func (dialect) Abilities() *db.Abilities { return &abilities }

func (dialect) Syntax() *db.Syntax { return &syntax }

func (dialect) Quote(name string) string { return db.DoubleQuote(name) }

func (dialect) ReadColumn(quoted string, _ *db.Column) string { return quoted }

// Begin checks constraints at once, as a deferred one would fail the COMMIT and name no row.
func (d dialect) Begin(ctx context.Context, conn *db.Tx) error {
	const immediate = "SET CONSTRAINTS ALL IMMEDIATE"
	if !conn.IsPipelined() {
		_, err := conn.ExecContext(ctx, "BEGIN; "+d.settings+immediate)
		return err
	}
	isolation, others, _ := strings.Cut(d.settings, "; ")
	return conn.Later(ctx, db.Request{SQL: "BEGIN"}, db.Request{SQL: isolation},
		db.Request{SQL: others, Row: db.IgnoreRow}, db.Request{SQL: immediate})
}

func (d dialect) LocalSettings() string { return d.settings }

func (d dialect) WithSchemaLock(ctx context.Context, conn *db.Tx, body func() error) error {
	return db.WithLockingTx(ctx, conn, "BEGIN; "+d.settings+"SELECT pg_advisory_xact_lock(hashtext('spillway'))", body)
}

// MaxStatement stays well below the protocol's gigabyte.
func (dialect) MaxStatement() int { return 512 << 20 }

func (dialect) Exec(ctx context.Context, tx *db.Tx, statement string) (int64, error) {
	return tx.Write(ctx, statement)
}

// Try uses a transaction that it rolls back.
func (d dialect) Try(ctx context.Context, conn *db.Tx, statement string) error {
	if err := d.Begin(ctx, conn); err != nil {
		return err
	}
	verdict := d.try(ctx, conn, statement)
	_, err := conn.ExecContext(ctx, "ROLLBACK")
	return cmp.Or(verdict, err)
}

// try explains a statement, as preparing it checks no privilege. What cannot be explained is run.
func (d dialect) try(ctx context.Context, conn *db.Tx, statement string) error {
	statement = strings.ReplaceAll(statement, db.Param, " NULL ")
	switch verb, _, _ := strings.Cut(strings.ToUpper(statement), " "); verb {
	case "CALL":
		return conn.Prepare(ctx, statement)
	case "CREATE":
	default:
		statement = "EXPLAIN " + statement
	}
	if _, err := conn.ExecContext(ctx, statement); d.RowError(err) == nil {
		return err
	}
	return nil // only the nulls were refused
}

// AppendLiteral quotes numbers too. The server then reads each value as the type that its place asks
// for, so a misfit is an error about the row and never one about the statement.
func (dialect) AppendLiteral(dst []byte, v row.Value) []byte {
	switch kind := v.Kind(); {
	case v.IsMissing():
		return append(dst, "NULL"...)
	case kind != row.String && kind != row.Array && kind != row.Object:
		return append(db.AppendPlain(append(dst, '\''), v), '\'')
	case strings.IndexByte(v.Text(), 0) >= 0: // as it is, a NUL would end the statement
		return append(append(append(dst, "E'"...), escapes.Replace(v.Text())...), '\'')
	default:
		return append(append(append(dst, '\''), strings.ReplaceAll(v.Text(), "'", "''")...), '\'')
	}
}

var escapes = strings.NewReplacer("'", "''", `\`, `\\`, "\x00", `\000`)

func (d dialect) ListKeys(table *db.Table, columns []int, keys [][]byte) string {
	var model strings.Builder
	for _, name := range table.Names(columns) {
		fmt.Fprintf(&model, ", (SELECT %s FROM %s LIMIT 0)", d.Quote(name), db.QuoteTable(d, table.Name))
	}
	return db.ValuesList(model.String(), keys)
}
