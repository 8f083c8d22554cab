package store

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
)

// Version is the format of the bookkeeping tables that this program reads and writes.
const Version = 2

// Format returns the format of the bookkeeping tables, or 0 if there are none. One newer than ours is an error.
//
// A migration adds its row to spillway_format first, and deletes the older row last. So older programs
// refuse the tables from its start, and the lowest row is the format that the tables are sure to have.
func Format(ctx context.Context, q db.Querier) (int, error) {
	_, err := q.Dialect().Describe(ctx, q, place(q.Dialect(), format.Name))
	if db.IsNoTable(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var lowest, highest int
	err = db.Select(ctx, q, db.Into(&lowest, &highest),
		"SELECT COALESCE(MIN(version), 0), COALESCE(MAX(version), 0) FROM "+nameOf(q, format))
	if err != nil {
		return 0, err
	}
	if highest > Version {
		return 0, retry.Permanent(fmt.Errorf(
			"the spillway_* tables have format %d, and this version of Spillway knows only up to %d; upgrade it", highest,
			Version))
	}
	return lowest, nil
}

// Exist reports whether the bookkeeping tables are there. It migrates older ones, unless members still use them.
func Exist(ctx context.Context, pool *db.Pool) (bool, error) {
	found, err := Format(ctx, pool)
	if found == 0 || err != nil {
		return false, err
	}
	if found < Version {
		if err := migrateIfUnused(ctx, pool, found); err != nil {
			return false, err
		}
	}
	return true, nil
}

// Create makes the bookkeeping tables unless they exist, in which case it needs no privilege to.
func Create(ctx context.Context, pool *db.Pool) error {
	exist, err := Exist(ctx, pool)
	if exist || err != nil {
		return err
	}
	if err := createOwnSchema(ctx, pool); err != nil {
		return err
	}
	return pool.WithSchemaLock(ctx, func(conn *db.Tx) error {
		if err := db.CreateMissing(ctx, conn, tablesIn(pool.Dialect())...); err != nil {
			return err
		}
		_, err := conn.ExecContext(ctx, recordVersion(pool.Dialect(), Version))
		return err
	})
}

// Statements returns what makes the bookkeeping tables. Running them again does no harm.
func Statements(d db.Dialect) []string {
	var statements []string
	if schema := d.OwnSchema(); schema != "" {
		statements = append(statements, d.CreateSchema(schema))
	}
	for _, table := range tablesIn(d) {
		statements = append(statements, d.CreateTable(table)...)
	}
	// The version comes last, so that its presence vouches for the rest.
	return append(statements, recordVersion(d, Version))
}

func recordVersion(d db.Dialect, version int) string {
	return insertSQL(d, format.InsertIfAbsent(), fmt.Sprintf("(%d)", version))
}
