package inspect

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// sampledTables returns what makes the missing tables that only the topics tell of. What cannot be reached makes a
// note and no error, since whoever prints the script may have no way to the servers.
func (ddl *DDL) sampledTables(ctx context.Context, j *config.Job, rows *sqlsink.Sink) []string {
	outlines := rows.Outlines()
	isFromRows := func(o sqlsink.Outline) bool { return o.FromRows }
	if !slices.ContainsFunc(j.Sinks, isOpenEnded) && !slices.ContainsFunc(outlines, isFromRows) {
		return nil
	}
	pool, err := Connect(ctx, j.Database)
	if err != nil {
		ddl.note("the database could not be asked which tables it has, so none is left out for being there: " + err.Error())
	}
	if pool != nil {
		defer pool.Close()
	}
	plan, err := PlanTables(ctx, j, pool)
	if err != nil {
		ddl.note("tables that are made from messages are left out, as the topics could not all be sampled: " + err.Error())
	}
	for _, table := range plan.Tables {
		switch {
		case table.Problem != "":
			ddl.note("left out: " + table.Problem)
		case table.Untyped != nil:
			ddl.note(table.UntypedNote())
		case !table.Exists && table.Definition == nil:
			ddl.note("left out: table " + table.Table.String() + ", for which no row was sampled")
		}
	}
	for _, unrouted := range plan.Unrouted {
		ddl.note("left out: the table for " + unrouted.Source + ", because " + unrouted.Problem)
	}
	if plan.IsOpenEnded && plan.Silent != nil {
		ddl.note("left out: the tables for " + Several(plan.Silent) + ", of which the sample has no row")
	}
	// The script has the tables that the job file describes already.
	plan.Tables = slices.DeleteFunc(plan.Tables, func(table *PlannedTable) bool {
		return slices.ContainsFunc(outlines,
			func(o sqlsink.Outline) bool { return o.Table == table.Table && o.Definition != nil })
	})
	statements, err := plan.Statements(ctx, j.Database, pool)
	if err != nil {
		ddl.note("tables that are made from messages are left out: " + err.Error())
	}
	return statements
}

func (ddl *DDL) note(text string) { ddl.Notes = append(ddl.Notes, Printable(text)) }

// Statements returns what makes the plan's missing tables, and their schemas. The pool may be nil.
func (p *Plan) Statements(ctx context.Context, database db.Settings, pool *db.Pool) (statements []string, err error) {
	idle, err := db.Open(database, 1, true)
	if err != nil {
		return nil, err
	}
	defer idle.Close()
	hasSchema := map[string]bool{"": true}
	for _, table := range p.Tables {
		if !table.IsMade() {
			continue
		}
		schema := table.Table.Schema
		if !hasSchema[schema] && pool != nil {
			hasSchema[schema], err = schemaExists(ctx, pool, schema)
			if err != nil {
				return nil, err
			}
		}
		if !hasSchema[schema] {
			statements = append(statements, idle.Dialect().CreateSchema(schema))
			hasSchema[schema] = true
		}
		statements = append(statements, idle.Dialect().CreateTable(*table.Definition)...)
	}
	return statements, nil
}
