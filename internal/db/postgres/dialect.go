package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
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
	WritesInWith:      true,
	ForUpdate:         " FOR UPDATE",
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

func (dialect) Syntax() *db.Syntax { return &syntax }

func (dialect) Quote(name string) string { return db.DoubleQuote(name) }

func (dialect) ReadColumn(quoted string, _ *db.Column) string { return quoted }

// Begin checks constraints at once, as a deferred one would fail the COMMIT and name no row.
func (d dialect) Begin(ctx context.Context, conn *db.Tx) error {
	_, err := conn.ExecContext(ctx, "BEGIN; "+d.settings+"SET CONSTRAINTS ALL IMMEDIATE")
	return err
}

func (d dialect) LocalSettings() string { return d.settings }

func (d dialect) WithSchemaLock(ctx context.Context, conn *db.Tx, body func() error) error {
	return db.WithLockingTx(ctx, conn, "BEGIN; "+d.settings+"SELECT pg_advisory_xact_lock(hashtext('spillway'))", body)
}

// MaxStatement stays well below the protocol's gigabyte.
func (dialect) MaxStatement() int { return 512 << 20 }

func (dialect) Exec(ctx context.Context, tx *db.Tx, statement string) (int64, error) {
	return db.Update(ctx, tx, statement)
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

func (d dialect) OnConflict(key, overwrite []string) string {
	return db.OnConflict(d, key, overwrite)
}

func (d dialect) CreateTable(def db.TableDef) []string {
	statements := d.Standard.CreateTable(def)
	for _, column := range def.Columns {
		if column.Comment != "" {
			statements = append(statements, fmt.Sprintf("COMMENT ON COLUMN %s.%s IS %s",
				db.QuoteTable(d, def.Name), d.Quote(column.Name), d.AppendLiteral(nil, row.StringValue(column.Comment))))
		}
	}
	return statements
}

func (dialect) SpellType(column db.ColumnDef) string {
	switch column.Type {
	case db.Declared:
		return spellDeclared(column.Declared, column)
	case db.Name:
		return fmt.Sprintf(`varchar(%d) COLLATE "C"`, column.Size)
	case db.Varchar:
		return fmt.Sprintf("varchar(%d)", column.Size)
	default:
		return [...]string{
			db.Int32: "integer", db.Int64: "bigint", db.LongText: "text", db.Blob: "bytea",
			db.Timestamp: "timestamp", db.DateTimeMillis: "timestamp(3)",
		}[column.Type]
	}
}

func spellDeclared(declared row.Type, column db.ColumnDef) string {
	const longestVarchar = 10485760
	switch declared.Kind {
	case row.Bool:
		return "boolean"
	case row.Int:
		return map[int]string{0: "bigint", 8: "smallint", 16: "smallint", 32: "integer", 64: "bigint"}[declared.Bits]
	case row.Float:
		return map[int]string{0: "double precision", 32: "real", 64: "double precision"}[declared.Bits]
	case row.Decimal:
		if declared.Precision == 0 {
			return "numeric"
		}
		return fmt.Sprintf("numeric(%d,%d)", declared.Precision, declared.Scale)
	case row.Bytes:
		return "bytea"
	case row.Date:
		return "date"
	case row.Time:
		return fmt.Sprintf("time(%d)", column.Fraction())
	case row.Timestamp:
		return fmt.Sprintf("timestamp(%d)", column.Fraction())
	case row.Instant:
		return fmt.Sprintf("timestamptz(%d)", column.Fraction())
	case row.Array:
		if declared.Element == nil || declared.Element.Kind >= row.Array {
			return "jsonb"
		}
		return spellDeclared(*declared.Element, db.ColumnDef{}) + "[]"
	case row.Object:
		return "jsonb"
	}
	if column.Size > 0 && column.Size <= longestVarchar {
		return "varchar(" + strconv.Itoa(column.Size) + ")"
	}
	return "text"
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
