package inspect

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
)

// shownChanges is how many of the job's latest changes of tables are read.
const shownChanges = 2000

// Target is all that is known of one table that a job writes.
type Target struct {
	store.TableCount
	PendingLetters int64 `json:"pending_letters"`
	// Changes are the job's own CREATE and ALTER statements, newest first.
	Changes []dlq.Action `json:"schema_changes"`
	// Verification is null for a table that was never verified.
	Verification *store.Verification `json:"verification"`
	// LacksRejectedRows is set if it has pending letters, or rejections that may only have been logged.
	LacksRejectedRows bool `json:"-"`
}

// IsTable is false for a name such as (no table).
func (t Target) IsTable() bool { return !strings.HasPrefix(t.Table, "(") }

// Differences are the rows that verify has found wrong.
func (t Target) Differences() int64 {
	if t.Verification == nil {
		return 0
	}
	return t.Verification.Differences
}

// ReadTargets returns the job's tables, with those first that differ from their topics, and then those with letters.
func ReadTargets(ctx context.Context, j *config.Job) ([]Target, error) {
	byName := map[string]*Target{}
	target := func(name string) *Target {
		if byName[name] == nil {
			byName[name] = &Target{TableCount: store.TableCount{Table: name}, Changes: []dlq.Action{}}
		}
		return byName[name]
	}
	err := readBookkeeping(ctx, j, func(pool *db.Pool, owner store.Job) error {
		counts, countsErr := owner.TableCounts(ctx, pool)
		for _, count := range counts {
			target(count.Table).TableCount = count
		}
		pending, pendingErr := owner.Letters().PendingByTarget(ctx, pool)
		for name, letters := range pending {
			target(name).PendingLetters = letters
		}
		changes, changesErr := owner.SchemaChanges(ctx, pool, shownChanges)
		for _, change := range changes {
			t := target(change.Selection)
			t.Changes = append(t.Changes, change)
		}
		verifications, _, err := owner.Verifications(ctx, pool)
		for _, v := range verifications {
			target(v.Table).Verification = &v
		}
		return cmp.Or(countsErr, pendingErr, changesErr, err)
	})
	targets := []Target{}
	logs := slices.ContainsFunc(j.Handlers[:], func(h dlq.Handler) bool { return h.Mode == dlq.Log })
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		t := byName[name]
		t.LacksRejectedRows = t.PendingLetters > 0 || logs && t.Rejections > 0
		targets = append(targets, *t)
	}
	slices.SortStableFunc(targets, func(a, b Target) int {
		return cmp.Or(cmp.Compare(b.Differences(), a.Differences()),
			cmp.Compare(min(b.PendingLetters, 1), min(a.PendingLetters, 1)))
	})
	return targets, err
}

// ReadSamples returns the job's samples since a time.
func ReadSamples(ctx context.Context, j *config.Job, since time.Time) (samples []store.Sample, err error) {
	err = readBookkeeping(ctx, j, func(pool *db.Pool, owner store.Job) (err error) {
		samples, err = owner.Samples(ctx, pool, since)
		return err
	})
	return samples, err
}

// readBookkeeping reads nothing for a job that has none yet.
func readBookkeeping(ctx context.Context, j *config.Job, read func(*db.Pool, store.Job) error) error {
	if j.Bookkeeping.InMemory() {
		return nil
	}
	pool, err := db.Open(j.Bookkeeping, 1, false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer pool.Close()
	state, err := store.Find(ctx, pool, j.Name)
	if errors.Is(err, store.ErrNoJob) {
		return nil
	} else if err != nil {
		return err
	}
	return read(pool, state.Job)
}
