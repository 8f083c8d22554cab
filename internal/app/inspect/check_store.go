package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
)

func (c *checker) checkStore(ctx context.Context, pool *db.Pool) (string, error) {
	if err := store.CheckPlace(ctx, pool, c.job.Name); err != nil {
		return "", err
	}
	format, err := store.Format(ctx, pool)
	if pool.Settings.OwnSchema != "" && pool.Dialect().Refused(err) {
		return "", cmp.Or(store.CheckOwnSchema(ctx, pool), err) // which says what to grant
	}
	if err != nil {
		return "", err
	}
	if format == 0 {
		detail := "the spillway_* tables will be created in " + pool.Settings.OwnPlace()
		if pool.Settings.OwnSchema != "" {
			return detail, store.CheckOwnSchema(ctx, pool)
		}
		return detail, mayCreate(ctx, pool, store.PositionsTable)
	}
	if format < store.Version {
		return c.checkMigration(ctx, pool, format)
	}
	if err := store.CheckPrivileges(ctx, pool); err != nil {
		return "", err
	}
	state, err := store.Read(ctx, pool, c.job.Name)
	if err == nil {
		c.owner = state.Job
	} else if !errors.Is(err, store.ErrNoJob) {
		return "", err
	}
	return fmt.Sprintf("format %d in %s", format, pool.Settings.OwnPlace()), nil
}

func (c *checker) checkMigration(ctx context.Context, pool *db.Pool, format int) (string, error) {
	c.migrates = true
	running, err := store.RunningJobs(ctx, pool)
	if err != nil {
		return "", err
	}
	if len(running) > 0 {
		c.Warnings = append(
			c.Warnings,
			"`run` will stop the older members of these jobs, which must then run with this version: "+
				strings.Join(running, ", "),
		)
	}
	detail := fmt.Sprintf("format %d in %s; `run` will migrate it to format %d, and check the positions then", format,
		pool.Settings.OwnPlace(), store.Version)
	return detail, store.CheckMigration(ctx, pool)
}
