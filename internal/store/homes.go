package store

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/row"
)

// A job's home is the schema, or on MySQL the database, that its connection leads to. Within one home a name means one
// job, wherever its bookkeeping is. So a job file that points at the wrong place can be told from a new job.

// homes exists only in a schema of the bookkeeping's own, and says whose its jobs are.
var homes = db.TableDef{
	Name:       row.TableName{Name: "spillway_homes"},
	Columns:    []db.Column{jobColumn, name("home", 128)},
	PrimaryKey: []string{"job"},
}

// CheckPlace fails if the job's positions are somewhere else than where the pool keeps the bookkeeping, or if those
// that are there belong to another job of the same name. It changes nothing.
func CheckPlace(ctx context.Context, pool *db.Pool, job string) error {
	if pool.Abilities().IsFile {
		return nil
	}
	own := pool.Dialect().OwnSchema()
	if own != "" {
		if err := refuseShadow(ctx, pool); err != nil {
			return err
		}
		if err := refuseNamesake(ctx, pool, job); err != nil {
			return err
		}
	}
	if started, err := hasPositions(ctx, pool, own, job); started || err != nil {
		return err
	}
	others, err := otherPlaces(ctx, pool, job)
	if err != nil {
		return err
	}
	for _, other := range others {
		started, err := hasPositions(ctx, pool, other, job)
		if err != nil {
			return err
		}
		if started {
			return misplaced(job, other, own)
		}
	}
	return nil
}

func misplaced(job, found, wanted string) error {
	where := func(schema string) string {
		if schema == "" {
			return "beside the sink's tables"
		}
		return "in the schema " + schema
	}
	cure := "remove env.bookkeeping.schema"
	if found != "" {
		cure = fmt.Sprintf("set env.bookkeeping.schema = %q", found)
	}
	return retry.Permanent(fmt.Errorf("job %s has its positions %s, and this file looks for them %s, so it would "+
		"start afresh and write rows twice; %s, or stop the job and move all the spillway_* tables "+
		"(docs/deploy.md says how), or give a new job its own job.name", job, where(found), where(wanted), cure))
}

// otherPlaces returns the schemas besides ours in which the job may have been. An empty one is its home.
func otherPlaces(ctx context.Context, pool *db.Pool, job string) ([]string, error) {
	home, err := currentHome(ctx, pool)
	if err != nil {
		return nil, err
	}
	schemas, err := db.Texts(ctx, pool,
		"SELECT table_schema FROM information_schema.tables WHERE table_name = ? ORDER BY 1", homes.Name.Name)
	if err != nil {
		return nil, fmt.Errorf("look for the spillway_* tables of other schemas: %w", err)
	}
	var places []string
	own := pool.Dialect().OwnSchema()
	if own != "" {
		places = append(places, "")
	}
	for _, schema := range schemas {
		if schema == own {
			continue
		}
		stored, err := peek(ctx, pool, schema, homes, "home", job)
		if err != nil {
			return nil, err
		}
		if len(stored) > 0 && stored[0] == home {
			places = append(places, schema)
		}
	}
	return places, nil
}

// refuseNamesake fails if our schema has the job under another home.
func refuseNamesake(ctx context.Context, pool *db.Pool, job string) error {
	own := pool.Dialect().OwnSchema()
	stored, err := peek(ctx, pool, own, homes, "home", job)
	if err != nil || len(stored) == 0 {
		return err
	}
	home, err := currentHome(ctx, pool)
	if err != nil || stored[0] == home {
		return err
	}
	return retry.Permanent(fmt.Errorf("the schema %s already has a job %s, whose connection leads to %s, while this "+
		"file's leads to %s; give this job its own job.name or env.bookkeeping.schema, or if it is the same job and its "+
		"tables have moved, delete its row from %[1]s.spillway_homes", own, job, stored[0], home))
}

// recordHome makes the table if it is missing, as it is when the others have been moved here.
func recordHome(ctx context.Context, pool *db.Pool, job string) error {
	table := placed(pool.Dialect(), homes)
	at, err := pool.Dialect().Locate(ctx, pool, table.Name)
	if err == nil && !at.Exists {
		err = pool.WithSchemaLock(ctx, func(conn *db.Tx) error { return db.CreateMissing(ctx, conn, table) })
	}
	if err != nil {
		return err
	}
	home, err := currentHome(ctx, pool)
	if err != nil {
		return err
	}
	if err := insertOne(ctx, pool, homes.InsertIfAbsent(), "?, ?", job, home); err != nil {
		return fmt.Errorf("write spillway_homes: %w", err)
	}
	return refuseNamesake(ctx, pool, job) // one may have been first
}

func currentHome(ctx context.Context, q db.Querier) (home string, err error) {
	err = db.Select(ctx, q, db.Into(&home), "SELECT COALESCE("+q.Dialect().Syntax().CurrentSchema+", '')")
	return home, err
}

func hasPositions(ctx context.Context, pool *db.Pool, schema, job string) (bool, error) {
	topics, err := peek(ctx, pool, schema, PositionsTable, "topic", job)
	return len(topics) > 0, err
}

// peek reads a column of at most one of a job's rows, in any schema and format. A table that is missing, or closed to
// the user, has none.
func peek(ctx context.Context, pool *db.Pool, schema string, table db.TableDef, column, job string) ([]string, error) {
	d := pool.Dialect()
	table.Name.Schema = schema
	var found []string
	at, err := d.Locate(ctx, pool, table.Name)
	if err == nil && at.Exists {
		query := db.Query{Columns: column, From: db.QuoteTable(d, table.Name), Where: "job = ?", Limit: 1}
		found, err = selectTexts(ctx, pool, query, job)
	}
	if err != nil && !d.Refused(err) {
		return nil, fmt.Errorf("read %s: %w", table.Name, err)
	}
	return found, nil
}
