package inspect

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/sqldb"
)

func (c *checker) checkStore(ctx context.Context, pool *sqldb.Pool) (string, error) {
	format, err := books.Format(ctx, pool)
	if err != nil {
		return "", err
	}
	if format == 0 {
		return "the spillway_* tables will be created in " + pool.Settings.String(), mayCreate(ctx, pool, books.Positions)
	}
	if format < books.Version {
		return c.checkMigration(ctx, pool, format)
	}
	if err := books.CheckPrivileges(ctx, pool); err != nil {
		return "", err
	}
	state, err := books.Read(ctx, pool, c.job.Name)
	if err == nil {
		c.owner = state.Job
	} else if !errors.Is(err, books.ErrNoJob) {
		return "", err
	}
	return fmt.Sprintf("format %d in %s", format, pool.Settings), nil
}

func (c *checker) checkMigration(ctx context.Context, pool *sqldb.Pool, format int) (string, error) {
	c.migrates = true
	running, err := books.RunningJobs(ctx, pool)
	if err != nil {
		return "", err
	}
	if len(running) > 0 {
		c.Warnings = append(c.Warnings, "`run` will stop the older members of these jobs, which must then run with this version: "+
			strings.Join(running, ", "))
	}
	detail := fmt.Sprintf("format %d in %s; `run` will migrate it to format %d, and check the positions then", format, pool.Settings, books.Version)
	return detail, books.CheckMigration(ctx, pool)
}
