package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// LockTables takes one round trip for the locks and one for each table's definition. The information schema
// could say it all in one, but takes several times as long over it.
func (d *dialect) LockTables(ctx context.Context, tx *db.Tx, tables []*db.Table) ([]string, error) {
	triggers, err := d.countTriggers(ctx, tx, tables, true)
	if hasNumber(err, errTableDenied, errColumnDenied) {
		err = d.lockByInserting(ctx, tx, tables)
		if err == nil {
			triggers, err = d.countTriggers(ctx, tx, tables, false)
		}
	}
	if hasNumber(err, errNoTable, errNoDatabase, errNoColumn) {
		return nil, fmt.Errorf("%w: %w", db.ErrTableGone, err)
	}
	if err != nil {
		return nil, err
	}
	fingerprints := make([]string, len(tables))
	for i, table := range tables {
		definition, err := d.definition(ctx, tx, table)
		if err != nil {
			return nil, err
		}
		if definition != "" {
			fingerprints[i] = fmt.Sprint(definition, triggers[i])
		}
	}
	return fingerprints, nil
}

// countTriggers can also take the metadata lock of a write, which a statement does before it reads anything.
func (d *dialect) countTriggers(ctx context.Context, tx *db.Tx, tables []*db.Table, lock bool) ([]int, error) {
	queries := make([]string, len(tables))
	for i, table := range tables {
		locker := "NULL"
		if lock {
			locker = "(SELECT 1 FROM " + db.QuoteTable(d, table.Name) + " WHERE FALSE FOR UPDATE)"
		}
		queries[i] = fmt.Sprintf("SELECT %d, %s, (SELECT COUNT(*) FROM information_schema.triggers WHERE %s)",
			i, locker, d.isTable("event_object_schema", "event_object_table", table.Name))
	}
	counts := make([]int, len(tables))
	err := db.Select(ctx, tx, func(rows *sql.Rows) error {
		var place, count int
		err := rows.Scan(&place, new(sql.RawBytes), &count)
		counts[place] = count
		return err
	}, strings.Join(queries, " UNION ALL "))
	return counts, err
}

// lockByInserting is for a user who may do nothing but insert. It inserts no row, and holds the lock even
// if the server then complains of the columns that it left out.
func (d *dialect) lockByInserting(ctx context.Context, tx *db.Tx, tables []*db.Table) error {
	for _, table := range tables {
		column := max(0, slices.IndexFunc(table.Columns, func(c db.Column) bool { return !c.Generated }))
		_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT NULL FROM DUAL WHERE FALSE",
			db.QuoteTable(d, table.Name), d.Quote(table.Columns[column].Name)))
		if err != nil && !hasNumber(err, errNoDefault, errViewNoDefault, errColumnDenied) {
			return err
		}
	}
	return nil
}

// nextIdentity is the one part of a definition that rows change.
var nextIdentity = regexp.MustCompile(`(?m)^(\) .*?) AUTO_INCREMENT=\d+`)

// definition is empty for a view, whose text does not show its types, and for a user who may not see it.
func (d *dialect) definition(ctx context.Context, q db.Querier, table *db.Table) (string, error) {
	if table.View {
		return "", nil
	}
	var definition string
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		columns, err := rows.Columns()
		if err != nil || len(columns) != 2 { // a view has taken the table's place
			return err
		}
		return rows.Scan(new(sql.RawBytes), &definition)
	}, "SHOW CREATE TABLE "+db.QuoteTable(d, table.Name))
	if hasNumber(err, errTableDenied) {
		return "", nil
	}
	return nextIdentity.ReplaceAllString(definition, "$1"), err
}
