package store

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
)

// MayUseSchema reports whether the pool's user could keep the bookkeeping in a schema of this name, which need not
// exist yet. It changes nothing. The pool's own database must exist.
func MayUseSchema(ctx context.Context, pool *db.Pool, name string) (bool, error) {
	settings, err := pool.Settings.WithOwnSchema(name)
	if err != nil {
		return false, nil // the job file would refuse this name
	}
	// A login that fails is an error, and must not pass for a missing privilege below.
	if _, err := pool.ExecContext(ctx, "SELECT 1"); err != nil {
		return false, err
	}
	trial, err := db.Open(settings, 1, false)
	if err != nil {
		return false, err
	}
	defer trial.Close()
	err = checkUse(ctx, trial)
	if retry.IsPermanent(trial.Final(err)) {
		return false, nil
	}
	return err == nil, err
}

func checkUse(ctx context.Context, pool *db.Pool) error {
	if err := refuseShadow(ctx, pool); err != nil {
		return err
	}
	found, err := Format(ctx, pool)
	if err != nil {
		return err
	}
	if found == Version {
		return CheckPrivileges(ctx, pool)
	}
	return CheckOwnSchema(ctx, pool)
}

// CheckOwnSchema fails unless the user may make the bookkeeping's own schema, if that is missing, and tables in it.
func CheckOwnSchema(ctx context.Context, pool *db.Pool) error {
	schema := pool.Dialect().OwnSchema()
	grant, err := pool.Dialect().MissingGrant(ctx, pool, schema)
	if err != nil || grant == "" {
		return err
	}
	return retry.Permanent(fmt.Errorf("this user may not keep the spillway_* tables in the schema %s; have an "+
		"administrator run `%s`, or apply `spillway ddl` and grant SELECT, INSERT, UPDATE and DELETE on its tables",
		schema, grant))
}

// refuseShadow fails if the sink's new tables would be made in the bookkeeping's own schema. That happens on
// PostgreSQL when the schema has the user's name.
func refuseShadow(ctx context.Context, pool *db.Pool) error {
	schema := pool.Dialect().OwnSchema()
	takes, err := pool.Dialect().TakesNewTables(ctx, pool, schema)
	if err != nil || !takes {
		return err
	}
	return retry.Permanent(fmt.Errorf("the schema %s comes first in this user's search_path, so the sink's new tables "+
		"would go there too; choose another env.bookkeeping.schema, or add currentSchema=public to the URL", schema))
}

// createOwnSchema looks first, since even IF NOT EXISTS needs the privilege to create. It comes before the schema lock,
// which on Galera is a table in that schema.
func createOwnSchema(ctx context.Context, pool *db.Pool) error {
	schema := pool.Dialect().OwnSchema()
	if schema == "" {
		return nil
	}
	if err := CheckOwnSchema(ctx, pool); err != nil {
		return err
	}
	isThere := func() (bool, error) {
		return db.Exists(ctx, pool, "information_schema.schemata", "schema_name = ?", schema)
	}
	if exists, err := isThere(); exists || err != nil {
		return err
	}
	_, failure := pool.ExecContext(ctx, pool.Dialect().CreateSchema(schema))
	if failure == nil {
		return nil
	}
	// Of two members that create it at once, one may fail.
	if exists, err := isThere(); exists || err != nil {
		return err
	}
	return fmt.Errorf("create the schema %s (`spillway ddl` prints it for an administrator): %w", schema, failure)
}
