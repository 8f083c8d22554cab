package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// checkTables has a finding for each table that is missing, and none if all are there.
func (c *checker) checkTables(ctx context.Context) {
	pool, err := Connect(ctx, c.job.Database)
	if err != nil {
		c.fail("table", err.Error())
		return
	}
	if pool != nil {
		defer pool.Close()
	}
	plan, err := PlanTables(ctx, c.job, pool)
	for _, table := range plan.Tables {
		if !table.Exists {
			c.try(ctx, "table", func(ctx context.Context) (string, error) { return c.checkMissingTable(ctx, pool, table) })
		}
	}
	for _, unrouted := range plan.Unrouted {
		c.fail("table", "the rows of "+unrouted.Source+" would become letters: "+unrouted.Problem)
	}
	if len(plan.IdleMasks) > 0 {
		c.Warnings = append(c.Warnings, Printable("mask_fields lists "+Several(plan.IdleMasks)+
			", which masks nothing in the sample; look at its spelling, and at its block's match"))
	}
	if err != nil {
		c.fail("table", "the tables that the messages need are not all known: "+err.Error())
	}
	if plan.IsOpenEnded && c.OK && c.job.Creates() {
		c.noteLaterTables(ctx, pool, plan)
	}
}

func (c *checker) checkMissingTable(ctx context.Context, pool *db.Pool, table *PlannedTable) (string, error) {
	switch {
	case table.Problem != "":
		return "", errors.New(table.Problem)
	case table.Obstacle != nil:
		return "", table.Obstacle
	case table.Definition == nil:
		return table.Table.String() + " will be made from its first row, and the sample has none",
			mayCreateIn(ctx, pool, anyTable(table.Table))
	case table.lost > 0 && table.lost == table.sampled:
		return "", errors.New(table.UntypedNote())
	case table.lost > 0:
		c.Warnings = append(c.Warnings, Printable(table.UntypedNote()))
	}
	return table.Table.String() + " will be made, with " + table.Shape(), mayCreateIn(ctx, pool, *table.Definition)
}

// noteLaterTables only warns, since an administrator may be making each table by hand.
func (c *checker) noteLaterTables(ctx context.Context, pool *db.Pool, plan *Plan) {
	if len(plan.Silent) > 0 {
		c.Warnings = append(c.Warnings, "the sample has no row to tell the tables of "+Several(plan.Silent))
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	isRefused := func(schema string) bool {
		return mayCreateIn(ctx, pool, anyTable(row.TableName{Schema: schema, Name: "any_new_table"})) != nil
	}
	for _, s := range c.job.Sinks {
		if !isOpenEnded(s) || !s.Jdbc.Creates(&c.job.Source) {
			continue
		}
		if slices.ContainsFunc(s.Jdbc.OpenSchemas(), isRefused) {
			c.Warnings = append(c.Warnings,
				"the user may not create tables, so the rows of a new source table become letters until its table is made")
			return
		}
	}
}

func anyTable(name row.TableName) db.TableDef {
	column := db.SignedInteger(64)
	column.Name = "id"
	return db.TableDef{Name: name, Columns: []db.Column{column}, PrimaryKey: []string{column.Name}}
}

// mayCreateIn is mayCreate for a table whose database or schema may have to be made first.
func mayCreateIn(ctx context.Context, pool *db.Pool, table db.TableDef) error {
	if pool == nil {
		return nil
	}
	hasSchema, err := schemaExists(ctx, pool, table.Name.Schema)
	if err != nil {
		return err
	}
	if hasSchema {
		return mayCreate(ctx, pool, table)
	}
	grant, err := pool.Dialect().MissingGrant(ctx, pool, table.Name.Schema)
	if err != nil || grant == "" {
		return err
	}
	return fmt.Errorf("cannot create the schema of %s; have an administrator run `%s`", table.Name, grant)
}

func schemaExists(ctx context.Context, pool *db.Pool, name string) (bool, error) {
	if name == "" {
		return true, nil
	}
	return db.Exists(ctx, pool, "information_schema.schemata", "schema_name = ?", name)
}

// Several lists the first few of some names.
func Several(names []string) string {
	const shown = 10
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
