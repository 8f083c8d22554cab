package db

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
)

// Standard renders statements as PostgreSQL and SQLite read them. A dialect embeds it, and overrides the methods for
// which its database has another spelling.
type Standard struct {
	// Dialect is the one that embeds this. It quotes the names and spells the values and types.
	Dialect Dialect
	// Schema is the OwnSchema of the pool's settings.
	Schema string
}

// Select implements Statements.
func (Standard) Select(query Query) string {
	statement := "SELECT " + query.Columns +
		clause(" FROM ", query.From) +
		clause(" WHERE ", query.Where) +
		clause(" GROUP BY ", query.GroupBy) +
		clause(" ORDER BY ", query.OrderBy)
	if query.With.Name != "" {
		statement = "WITH " + query.With.Name + " AS (" + query.With.Rows + ") " + statement
	}
	if query.Limit > 0 {
		statement += " LIMIT " + strconv.Itoa(query.Limit)
	}
	return statement + [...]string{ForShare: " FOR SHARE", ForUpdate: " FOR UPDATE"}[query.Lock]
}

func clause(keyword, body string) string {
	if body == "" {
		return ""
	}
	return keyword + body
}

// Exists implements Statements.
func (s Standard) Exists(from, condition string) string {
	return s.Dialect.Select(Query{Columns: "TRUE", From: from, Where: condition, Limit: 1})
}

// Insert implements Statements.
func (s Standard) Insert(into Insertion, rows string) string {
	d := s.Dialect
	return "INSERT INTO " + QuoteTable(d, into.Table) + " (" + QuoteAll(d, into.Columns) + ") VALUES " + rows +
		s.onConflict(into)
}

// InsertFrom implements Statements.
func (s Standard) InsertFrom(table row.TableName, columns []string, source Query) string {
	d := s.Dialect
	return "INSERT INTO " + QuoteTable(d, table) + " (" + QuoteAll(d, columns) + ")" + d.Syntax().KeepIdentity + " " +
		d.Select(source)
}

// Update implements Statements.
func (s Standard) Update(table row.TableName, assignments, condition string) string {
	return "UPDATE " + QuoteTable(s.Dialect, table) + " SET " + assignments + " WHERE " + condition
}

// Delete implements Statements.
func (s Standard) Delete(table row.TableName, condition string) string {
	return "DELETE FROM " + QuoteTable(s.Dialect, table) + " WHERE " + condition
}

func (s Standard) onConflict(into Insertion) string {
	if len(into.Key) == 0 {
		return ""
	}
	d := s.Dialect
	var assignments []string
	for _, name := range into.Overwrite {
		assignments = append(assignments, d.Quote(name)+" = excluded."+d.Quote(name))
	}
	for _, name := range into.Increment {
		assignments = append(assignments, d.Quote(name)+" = "+d.Quote(into.Table.Name)+"."+d.Quote(name)+" + 1")
	}
	for _, name := range into.Add {
		sum := fmt.Sprintf("%s = %s.%[1]s + excluded.%[1]s", d.Quote(name), d.Quote(into.Table.Name))
		assignments = append(assignments, sum)
	}
	if len(assignments) == 0 {
		return " ON CONFLICT DO NOTHING"
	}
	return " ON CONFLICT (" + QuoteAll(d, into.Key) + ") DO UPDATE SET " + strings.Join(assignments, ", ")
}

// AppendInsert implements Statements.
func (s Standard) AppendInsert(dst []byte, table *Table, columns []int, rows [][]row.Value) []byte {
	d := s.Dialect
	dst = append(dst, "INSERT INTO "+QuoteTable(d, table.Name)...)
	if len(columns) == 0 {
		return append(dst, d.Syntax().NoColumns...)
	}
	dst = append(dst, " ("+QuoteAll(d, table.Names(columns))+")"+d.Syntax().KeepIdentity+" "...)
	if arrays := d.Syntax().Arrays; arrays != nil && len(rows) >= MinArray {
		if spelled, ok := arrays.AppendRows(dst, table, columns, rows); ok {
			return spelled
		}
	}
	dst = append(dst, "VALUES "...)
	for _, values := range rows {
		dst = append(dst, '(')
		for _, column := range columns {
			if v := values[column]; v.Kind() == row.Absent {
				dst = append(dst, table.Columns[column].DefaultSQL...)
			} else {
				dst = d.AppendLiteral(dst, v)
			}
			dst = append(dst, ',')
		}
		dst = append(dst[:len(dst)-1], ')', ',')
	}
	return dst[:len(dst)-1]
}

// AppendUpsert implements Statements.
func (s Standard) AppendUpsert(dst []byte, table *Table, columns []int, rows [][]row.Value, how Upsert) []byte {
	d := s.Dialect
	dst = d.AppendInsert(dst, table, columns, rows)
	key := table.Names(how.Key)
	if len(how.Set) == 0 {
		// The key is named so that a duplicate in another unique key is still an error.
		return append(dst, " ON CONFLICT ("+QuoteAll(d, key)+") DO NOTHING"...)
	}
	dst = append(dst, s.onConflict(Insertion{Key: key, Overwrite: table.Names(how.Set)})...)
	if slices.Contains(how.Set, how.Version) {
		version := d.Quote(table.Columns[how.Version].Name)
		dst = fmt.Appendf(dst, " WHERE (%s.%s > excluded.%[2]s) IS NOT TRUE", d.Quote(table.Name.Name), version)
	}
	return dst
}

// TrialInsert implements Statements.
func (s Standard) TrialInsert(table row.TableName, columns []string) string {
	d := s.Dialect
	insert := "INSERT INTO " + QuoteTable(d, table)
	if len(columns) == 0 {
		return insert + d.Syntax().NoColumns
	}
	params := Param + strings.Repeat(", "+Param, len(columns)-1)
	return insert + " (" + QuoteAll(d, columns) + ")" + d.Syntax().KeepIdentity + " VALUES (" + params + ")"
}

// ValuesList renders ListKeys as VALUES. The model is the first row, in the form of a key.
func ValuesList(model string, keys [][]byte) string {
	list := []byte("VALUES (-1" + model + ")")
	for i, key := range keys {
		list = strconv.AppendInt(append(list, ", ("...), int64(i), 10)
		list = append(append(list, key...), ')')
	}
	return string(list)
}

// AsColumn implements Statements. A union takes the type and collation of its first part.
func (s Standard) AsColumn(table row.TableName, column *Column, values []row.Value) string {
	d := s.Dialect
	dst := fmt.Appendf(nil, "(SELECT %s AS k, 0 AS n FROM %s WHERE 1 = 0", d.Quote(column.Name), QuoteTable(d, table))
	for i, v := range values {
		dst = d.AppendLiteral(append(dst, " UNION ALL SELECT "...), v)
		dst = fmt.Append(dst, ", ", i)
	}
	return string(dst) + ") u"
}

// ProcedureText implements Readback.
func (s Standard) ProcedureText(ctx context.Context, q Querier, name row.TableName) (text string, err error) {
	err = Select(ctx, q, Into(&text), `SELECT COALESCE(routine_definition, '') FROM information_schema.routines
		WHERE routine_name = ? AND routine_schema IN (?, `+s.Dialect.Syntax().CurrentSchema+`)`, name.Name, name.Schema)
	return text, err
}

// Savepoint implements Statements.
func (Standard) Savepoint(name string) string { return "SAVEPOINT " + name }

// RollbackTo implements Statements.
func (Standard) RollbackTo(name string) string { return "ROLLBACK TO SAVEPOINT " + name }

// Release implements Statements.
func (Standard) Release(name string) string { return "RELEASE SAVEPOINT " + name }

// CreateDatabase implements Statements.
func (s Standard) CreateDatabase(name string) string {
	return "CREATE DATABASE " + s.Dialect.Quote(name)
}

// CreateSchema implements Statements.
func (s Standard) CreateSchema(name string) string {
	return "CREATE SCHEMA IF NOT EXISTS " + s.Dialect.Quote(name)
}

// CreateTable implements Statements.
func (s Standard) CreateTable(def TableDef) []string {
	d := s.Dialect
	return append([]string{def.CreateStatement(d, def.Clauses(d, nil))}, def.IndexStatements(d)...)
}

// AddColumn implements Statements.
func (s Standard) AddColumn(table row.TableName, column Column, fill string) string {
	d := s.Dialect
	statement := s.alter(table) + "ADD COLUMN " + d.Quote(column.Name) + " " + cmp.Or(column.Type, d.SpellType(column))
	if fill == "" {
		return statement + d.DefaultClause(column)
	}
	// MySQL takes a default for long text only in parentheses.
	return statement + " NOT NULL DEFAULT (" + fill + ")"
}

// RebuildIndex implements Statements.
func (s Standard) RebuildIndex(table row.TableName, index IndexDef) []string {
	name := QuoteTable(s.Dialect, row.TableName{Schema: table.Schema, Name: index.nameOn(table)})
	return []string{"DROP INDEX IF EXISTS " + name, index.createStatement(s.Dialect, table)}
}

// DefaultClause implements Statements.
func (s Standard) DefaultClause(column Column) string {
	if column.Hints.Default.IsMissing() {
		return ""
	}
	return string(s.Dialect.AppendLiteral([]byte(" DEFAULT "), column.Hints.Default))
}

// RenameColumn implements Statements.
func (s Standard) RenameColumn(table row.TableName, from, to string) string {
	return s.alter(table) + "RENAME COLUMN " + s.Dialect.Quote(from) + " TO " + s.Dialect.Quote(to)
}

// DropDefault implements Statements.
func (s Standard) DropDefault(table row.TableName, column string) string {
	return s.alter(table) + "ALTER COLUMN " + s.Dialect.Quote(column) + " DROP DEFAULT"
}

func (s Standard) alter(table row.TableName) string {
	return "ALTER TABLE " + QuoteTable(s.Dialect, table) + " "
}

// DropTable implements Statements.
func (s Standard) DropTable(table row.TableName) string {
	return "DROP TABLE " + QuoteTable(s.Dialect, table)
}

// EmptyTable implements Statements.
func (s Standard) EmptyTable(table row.TableName) string {
	return "TRUNCATE TABLE " + QuoteTable(s.Dialect, table)
}

// DoubleQuote makes a name an identifier.
func DoubleQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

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
