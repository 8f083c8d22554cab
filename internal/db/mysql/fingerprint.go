package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

func (d *dialect) LockTables(ctx context.Context, tx *db.Tx, tables []*db.Table) ([]string, error) {
	requests, fingerprints := d.LockRequests(tables)
	err := tx.Send(ctx, requests...)
	if hasNumber(err, errTableDenied, errColumnDenied) && !db.IsEarlier(err) {
		fingerprints, err = d.lockWithFewPrivileges(ctx, tx, tables)
	}
	if hasNumber(err, errNoTable, errNoDatabase, errNoColumn) && !db.IsEarlier(err) {
		return nil, fmt.Errorf("%w: %w", db.ErrTableGone, err)
	}
	return fingerprints, err
}

func (d *dialect) LockRequests(tables []*db.Table) ([]db.Request, []string) {
	requests, fingerprints := d.fingerprintRequests(tables)
	return append([]db.Request{d.lockRequest(tables)}, requests...), fingerprints
}

// lockRequest takes the metadata lock of a write, which a statement does before it reads anything.
func (d *dialect) lockRequest(tables []*db.Table) db.Request {
	queries := make([]string, len(tables))
	for i, table := range tables {
		queries[i] = "SELECT (SELECT 1 FROM " + db.QuoteTable(d, table.Name) + " WHERE FALSE FOR UPDATE)"
	}
	return db.Request{SQL: strings.Join(queries, " UNION ALL "), Row: db.IgnoreRow}
}

// fingerprintRequests asks for each table's definition. The information schema could say it all in one query, but takes
// several times as long over it.
func (d *dialect) fingerprintRequests(tables []*db.Table) ([]db.Request, []string) {
	triggers := make([]string, len(tables))
	fingerprints := make([]string, len(tables))
	requests := d.countTriggers(tables, triggers)
	for i, table := range tables {
		if table.View { // whose text does not show its types
			continue
		}
		requests = append(requests, d.showDefinition(table, func(definition string) {
			fingerprints[i] = definition + triggers[i]
		}))
	}
	return requests, fingerprints
}

// lockWithFewPrivileges sends the requests one by one. A table that the user may not see gets no fingerprint.
func (d *dialect) lockWithFewPrivileges(ctx context.Context, tx *db.Tx, tables []*db.Table) ([]string, error) {
	err := tx.Send(ctx, d.lockRequest(tables))
	if hasNumber(err, errTableDenied, errColumnDenied) {
		err = d.lockByInserting(ctx, tx, tables)
	}
	if err != nil {
		return nil, err
	}
	requests, fingerprints := d.fingerprintRequests(tables)
	for _, request := range requests {
		if err := tx.Send(ctx, request); err != nil && !hasNumber(err, errTableDenied) {
			return nil, err
		}
	}
	return fingerprints, nil
}

// countTriggers asks for many tables of a schema at once, as MySQL is slow to plan each such query. MariaDB would then
// open all the schema's tables.
func (d *dialect) countTriggers(tables []*db.Table, counts []string) (requests []db.Request) {
	most := 500
	if d.server.Load().mariaDB {
		most = 1
	}
	for start, end := 0, 0; start < len(tables); start = end {
		schema := tables[start].Name.Schema
		var names, columns []string
		for ; end < min(len(tables), start+most) && tables[end].Name.Schema == schema; end++ {
			name := db.Literal(d, tables[end].Name.Name)
			names = append(names, name)
			columns = append(columns, "COUNT(IF(event_object_table = "+name+", 1, NULL))")
		}
		condition := d.isTable("event_object_schema", "event_object_table", tables[start].Name)
		if len(names) > 1 {
			condition = "event_object_schema = " + d.schemaOf(tables[start].Name) +
				" AND event_object_table IN (" + strings.Join(names, ", ") + ")"
		}
		query := db.Query{Columns: strings.Join(columns, ", "), From: "information_schema.triggers", Where: condition}
		own := counts[start:end]
		requests = append(requests, db.Request{SQL: d.Select(query), Row: func(values [][]byte) error {
			for i, count := range values {
				own[i] = string(count)
			}
			return nil
		}})
	}
	return requests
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

func (d *dialect) showDefinition(table *db.Table, found func(definition string)) db.Request {
	return db.Request{SQL: "SHOW CREATE TABLE " + db.QuoteTable(d, table.Name), Row: func(values [][]byte) error {
		if len(values) != 2 { // a view has taken the table's place
			return nil
		}
		definition := string(values[1])
		if strings.Contains(definition, " AUTO_INCREMENT=") {
			definition = nextIdentity.ReplaceAllString(definition, "$1")
		}
		found(definition)
		return nil
	}}
}

// definition is empty for a view, and for a user who may not see it.
func (d *dialect) definition(ctx context.Context, q db.Querier, table *db.Table) (definition string, err error) {
	if table.View {
		return "", nil
	}
	err = q.Send(ctx, d.showDefinition(table, func(found string) { definition = found }))
	if hasNumber(err, errTableDenied) {
		return "", nil
	}
	return definition, err
}
