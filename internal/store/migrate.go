package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
)

// migrations has, under each format, the steps that make it of the one before.
var migrations = map[int]func() []step{2: format2}

// stopWait is how long older members get to finish their batches. The migration then fences out any that is left.
const stopWait = 30 * time.Second

// stopSteps keep older members from starting, and halt those that run, of every job in the database.
func stopSteps() []step {
	reason := fmt.Sprintf(
		"a newer Spillway is changing the spillway_* tables to format %d; run this job with that version", Version)
	return []step{
		{statements: func(d db.Dialect) []string { return []string{recordVersion(d, Version)} }},
		execute(
			"UPDATE spillway_jobs SET halts = halts + 1, halt_reason = '" + reason + "' " +
				"WHERE job IN (SELECT job FROM spillway_members)",
		),
	}
}

// changeSteps make our format of an older one. Each format is recorded when it is reached, so that an
// interrupted migration does not repeat the steps of an earlier format on later tables.
func changeSteps(from int) []step {
	var steps []step
	for version := from + 1; version <= Version; version++ {
		steps = append(steps, migrations[version]()...)
		steps = append(steps, step{statements: func(d db.Dialect) []string {
			forgetOlder := fmt.Sprintf("DELETE FROM %s WHERE version < %d", nameIn(d, format), version)
			return []string{recordVersion(d, version), forgetOlder}
		}})
	}
	return steps
}

// MigrationStatements returns what is left to do to give the bookkeeping tables our format. That is nothing
// if they have it, or if there are none.
func MigrationStatements(ctx context.Context, q db.Querier) ([]string, error) {
	from, err := Format(ctx, q)
	if err != nil || from == 0 || from == Version {
		return nil, err
	}
	var statements []string
	for _, s := range slices.Concat(stopSteps(), changeSteps(from)) {
		remaining, err := s.remaining(ctx, q)
		if err != nil {
			return nil, err
		}
		statements = append(statements, remaining...)
	}
	return statements, nil
}

// Migrate brings older bookkeeping tables to our format, and first stops the older members that use them.
func Migrate(ctx context.Context, pool *db.Pool, log *slog.Logger) error {
	from, err := Format(ctx, pool)
	if err != nil || from == 0 || from == Version {
		return err
	}
	if err := CheckMigration(ctx, pool); err != nil {
		return err
	}
	running, err := RunningJobs(ctx, pool)
	if err != nil {
		return err
	}
	if len(running) > 0 {
		log.Warn("stopping the older members that use the spillway_* tables; run each of these jobs with this version",
			"jobs", strings.Join(running, ", "))
	}
	if err := runSteps(ctx, pool, func(int) []step { return stopSteps() }); err != nil {
		return err
	}
	if err := awaitOlderMembers(ctx, pool); err != nil {
		return err
	}
	if err := runSteps(ctx, pool, changeSteps); err != nil {
		return err
	}
	log.Info("the spillway_* tables are migrated", "from_format", from, "to_format", Version)
	return nil
}

// migrateIfUnused is for commands other than run, which must not stop a job.
func migrateIfUnused(ctx context.Context, pool *db.Pool, from int) error {
	running, err := RunningJobs(ctx, pool)
	if err != nil {
		return err
	}
	if len(running) > 0 {
		return retry.Permanent(
			fmt.Errorf("the spillway_* tables have format %d, and an older Spillway is running %s on them; "+
				"use that version for this command, or upgrade the jobs first with "+
				"`spillway run`", from, strings.Join(running, ", ")),
		)
	}
	return Migrate(ctx, pool, slog.Default())
}

// CheckMigration fails unless the user may change the bookkeeping tables. It comes before anything that
// would stop an older member, so that an upgrade which cannot finish leaves the jobs running.
func CheckMigration(ctx context.Context, pool *db.Pool) error {
	if !pool.Abilities().Privileges {
		return nil // it has no privileges
	}
	table := placed(pool.Dialect(), format)
	for _, trial := range []string{pool.Dialect().CreateTable(table)[0], "DELETE FROM " + nameOf(pool, format)} {
		if err := pool.Try(ctx, trial); err != nil {
			return migrationError(err)
		}
	}
	// A server checks the right to alter only when it runs the statement. The column has no default to drop.
	if _, err := pool.ExecContext(ctx, pool.Dialect().DropDefault(table.Name, "version")); err != nil {
		return migrationError(err)
	}
	return nil
}

// runSteps reads the format again under the lock, as another process may have been first.
func runSteps(ctx context.Context, pool *db.Pool, stepsFrom func(format int) []step) error {
	return pool.WithSchemaLock(ctx, func(conn *db.Tx) error {
		from, err := Format(ctx, conn)
		if err != nil || from == Version {
			return err
		}
		if from == 0 {
			return errors.New("spillway_format has gone during the migration")
		}
		for _, s := range stepsFrom(from) {
			statements, err := s.remaining(ctx, conn)
			if err != nil {
				return err
			}
			for _, statement := range statements {
				if _, err := conn.ExecContext(ctx, statement); err != nil {
					return migrationError(err)
				}
			}
		}
		return nil
	})
}

func migrationError(cause error) error {
	return fmt.Errorf(
		"change the spillway_* tables to format %d (`spillway ddl` prints the statements for an administrator): %w", Version,
		cause)
}

func awaitOlderMembers(ctx context.Context, pool *db.Pool) error {
	return retry.Poll(ctx, offsets.Heartbeat/4, stopWait, func() (bool, error) {
		found, err := Format(ctx, pool)
		if err != nil || found == Version {
			return true, err
		}
		running, err := RunningJobs(ctx, pool)
		return err != nil || len(running) == 0, err
	})
}

// RunningJobs returns the names of the database's jobs that have a live member. It reads every format.
func RunningJobs(ctx context.Context, q db.Querier) ([]string, error) {
	now := q.Dialect().Syntax().NowMillis
	return db.Texts(ctx, q,
		"SELECT DISTINCT job FROM "+nameOf(q, members)+" WHERE seen_at > "+now+" - ? ORDER BY job",
		offsets.MemberLifetime.Milliseconds())
}
