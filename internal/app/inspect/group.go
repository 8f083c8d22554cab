package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

const (
	// rebalancePatience is how long check waits for a group to say whose it is.
	rebalancePatience = 3 * time.Second
	// status shows at most shownTruncations, each for truncationsShownFor. The activity log keeps them all.
	shownTruncations    = 10
	truncationsShownFor = 30 * 24 * time.Hour
)

// setupOf returns what a member would store if it started with this file.
func setupOf(ctx context.Context, j *config.Job, bookkeeping *db.Pool) (offsets.Setup, error) {
	sinks, err := offlineSink(j)
	if err != nil {
		return offsets.Setup{}, err
	}
	rows := bookkeeping
	if j.SeparateStore && j.HasSQL() {
		rows, err = db.Open(j.Database, 1, false)
		if err != nil {
			return offsets.Setup{}, err
		}
		defer rows.Close()
	}
	destinations, err := sinks.Destinations(ctx, rows)
	return j.Setup().WithDestinations(destinations), err
}

// checkGroup fails if the job would share its messages with anything but its own members.
func (c *checker) checkGroup(ctx context.Context) (string, error) {
	switch {
	case c.job.Bookkeeping.InMemory():
		setup, err := setupOf(ctx, c.job, nil)
		if err != nil {
			return "", err
		}
		return c.checkOccupants(ctx, store.Job{Name: c.job.Name, UID: offsets.NoUID}, nil, setup)
	case c.migrates:
		return onDatabase(c.job.Bookkeeping, false, c.checkGroupBeforeMigration)(ctx)
	case c.owner.Generation == 0:
		return c.checkOccupants(ctx, c.owner, nil, offsets.Setup{})
	default:
		return onDatabase(c.job.Bookkeeping, false, c.checkMembers)(ctx)
	}
}

func (c *checker) checkGroupBeforeMigration(ctx context.Context, pool *db.Pool) (string, error) {
	owner, err := store.ReadID(ctx, pool, c.job.Name)
	if err != nil {
		return "", err
	}
	return c.checkOccupants(ctx, owner, nil, offsets.Setup{})
}

func (c *checker) checkMembers(ctx context.Context, pool *db.Pool) (string, error) {
	setup, err := setupOf(ctx, c.job, pool)
	if err != nil {
		// The sink's own check says what is wrong with a database of its own, or that it will be created.
		c.Warnings = append(c.Warnings, "the sink's tables cannot be compared with those of the job's members: "+err.Error())
		return c.checkOccupants(ctx, c.owner, pool, c.job.Setup())
	}
	detail, err := c.checkOccupants(ctx, c.owner, pool, setup)
	if err != nil {
		return "", err
	}
	if err := offsets.RefuseRunningRival(ctx, pool, c.owner, setup); err != nil {
		return "", err
	}
	omissions, err := offsets.Omissions(ctx, pool, c.owner, setup.Destinations)
	if omissions != "" {
		c.Warnings = append(c.Warnings, omissions)
	}
	return detail, err
}

func (c *checker) checkOccupants(
	ctx context.Context, owner store.Job, pool *db.Pool, setup offsets.Setup,
) (string, error) {
	group := offsets.NewGroup(c.client, c.job.Source.Config, owner)
	var found offsets.Occupancy
	err := retry.Poll(ctx, offsets.Heartbeat/4, rebalancePatience, func() (done bool, err error) {
		found, err = group.Occupancy(ctx, pool, setup)
		return err != nil || found.Occupants != offsets.Unsettled, err
	})
	switch {
	case err != nil:
		return "", err
	case found.Occupants == offsets.Strangers, found.Occupants == offsets.Elsewhere:
		return "", found.Refusal()
	case found.Occupants == offsets.Unsettled:
		c.Warnings = append(c.Warnings, found.String()+", so only `run` can tell whether they are this job's")
	}
	return found.String(), nil
}

const recoveryShownFor = 7 * 24 * time.Hour

// readChanges warns of what has changed under the job: Kafka's logs, its members' files and its tables.
func (s *Status) readChanges(ctx context.Context, pool *db.Pool, j *config.Job, members []offsets.Member) error {
	truncations, err := s.owner.Truncations(ctx, pool)
	if err != nil {
		return err
	}
	for _, t := range truncations[:min(len(truncations), shownTruncations)] {
		if time.Since(t.Found) < truncationsShownFor {
			s.Warnings = append(s.Warnings, fmt.Sprintf("since %s, %s", t.Found.Format(time.RFC3339), t))
		}
	}
	if recovery := time.UnixMilli(s.owner.Recovery).UTC(); time.Since(recovery) < recoveryShownFor {
		s.Warnings = append(s.Warnings, fmt.Sprintf("at %s the job found that its database had lost commits, and went on "+
			"from the database's positions; the activity log has the offsets", recovery.Format(time.RFC3339)))
	}
	if versions := describeVersions(members, j.FileVersion); versions != "" {
		s.Warnings = append(s.Warnings, versions)
	}
	if slices.ContainsFunc(members, offsets.Member.Alive) {
		return nil
	}
	setup, err := setupOf(ctx, j, pool)
	if err != nil {
		s.Warnings = append(s.Warnings, "the sink's tables cannot be compared with those of the last run: "+err.Error())
		return nil //nolint:nilerr // the rest of the status is still worth having
	}
	omissions, err := offsets.Omissions(ctx, pool, s.owner, setup.Destinations)
	if omissions != "" {
		s.Warnings = append(s.Warnings, omissions)
	}
	return err
}

// describeVersions is empty unless the running members differ.
func describeVersions(members []offsets.Member, ours string) string {
	byVersion := map[string][]string{}
	for _, member := range members {
		if member.Alive() && member.Setup.IsKnown() {
			byVersion[member.Setup.FileVersion] = append(byVersion[member.Setup.FileVersion], member.ID)
		}
	}
	if len(byVersion) < 2 {
		return ""
	}
	var parts []string
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		parts = append(parts, version+" on "+strings.Join(byVersion[version], ", "))
	}
	return fmt.Sprintf(
		"members run different versions of the job file, so a row's outcome depends on its partition: %s; this file is %s",
		strings.Join(parts, "; "), ours)
}
