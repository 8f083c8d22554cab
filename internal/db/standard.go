package db

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
)

// These are the spellings that PostgreSQL and SQLite share.

// DoubleQuote makes a name an identifier.
func DoubleQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// OnConflict is Dialect.OnConflict.
func OnConflict(d Dialect, key, overwrite []string) string {
	target := " ON CONFLICT (" + QuoteAll(d, key) + ")"
	if len(overwrite) == 0 {
		return " ON CONFLICT DO NOTHING"
	}
	assignments := make([]string, len(overwrite))
	for i, name := range overwrite {
		assignments[i] = d.Quote(name) + " = excluded." + d.Quote(name)
	}
	return target + " DO UPDATE SET " + strings.Join(assignments, ", ")
}

// OnUpsert is Dialect.OnUpsert.
func OnUpsert(d Dialect, table *Table, key, set []int, version int) string {
	if len(set) == 0 {
		return " ON CONFLICT (" + QuoteAll(d, table.Names(key)) + ") DO NOTHING"
	}
	clause := OnConflict(d, table.Names(key), table.Names(set))
	if slices.Contains(set, version) {
		name := d.Quote(table.Columns[version].Name)
		clause += " WHERE (" + d.Quote(table.Name.Name) + "." + name + " > excluded." + name + ") IS NOT TRUE"
	}
	return clause
}

// WithLockingTx is Dialect.WithSchemaLock where DDL can be rolled back. Begin opens a transaction that holds the lock.
func WithLockingTx(ctx context.Context, conn *Tx, begin string, body func() error) error {
	if _, err := conn.ExecContext(ctx, begin); err != nil {
		return SchemaLockError(err)
	}
	if err := body(); err != nil {
		return err // the connection ends, and the lock with it
	}
	_, err := conn.ExecContext(ctx, "COMMIT")
	return err
}

// Param stands for a value in a statement that is given to Try. No name and no query can hold it.
const Param = "\x00"

// TrialInsert returns an INSERT for Try.
func TrialInsert(d Dialect, table row.TableName, columns []string) string {
	insert := "INSERT INTO " + QuoteTable(d, table)
	if len(columns) == 0 {
		return insert + d.Syntax().NoColumns
	}
	return insert + " (" + QuoteAll(d, columns) + ")" + d.Syntax().KeepIdentity + " VALUES (" + Param + strings.Repeat(", "+Param, len(columns)-1) + ")"
}

// numberParams turns the question marks of one of our own statements into $1, $2 and so on, where they must be.
func numberParams(d Dialect, query string, args []any) string {
	if len(args) == 0 || !d.Syntax().NumberedParams {
		return query
	}
	var numbered strings.Builder
	var quote rune
	count := 0
	for _, r := range query {
		switch {
		case r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		case quote == 0 && r == '?':
			count++
			numbered.WriteString("$" + strconv.Itoa(count))
			continue
		}
		numbered.WriteRune(r)
	}
	return numbered.String()
}
