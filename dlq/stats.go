package dlq

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

const (
	maxCauses  = 100
	maxBuckets = 10_000
)

// Stats sums up a selection.
type Stats struct {
	Total int64 `json:"total"`
	// Statuses counts the selection as if it took every status.
	Statuses map[Status]int64 `json:"statuses"`
	// Tables and Causes have the largest first.
	Tables []TableCount `json:"tables"`
	Causes []Cause      `json:"causes"`
	// MoreCauses is how many small ones are left out.
	MoreCauses int `json:"more_causes"`
	// AsOf is that of the Selection of the letters in Total.
	AsOf string `json:"-"`
}

// TableCount is one table's share of a selection.
type TableCount struct {
	Table string `json:"table"`
	Count int64  `json:"count"`
}

// Cause is the letters with one stage, code, table and field.
type Cause struct {
	ID        string    `json:"id"`
	Stage     string    `json:"stage"`
	Code      row.Code  `json:"code"`
	Table     string    `json:"table"`
	Field     string    `json:"field"`
	Count     int64     `json:"count"`
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
	// Example is the error message of the letter ExampleID.
	ExampleID string `json:"example_id"`
	Example   string `json:"example"`
	Hint      Hint   `json:"hint"`
}

// Group is the letters of one status and cause.
type Group struct {
	Status Status
	Cause  string
	Count  int64
	// FirstStored and LastStored are when the oldest and the newest were first stored, in milliseconds.
	FirstStored, LastStored int64
	// LastFailed is the time of the latest failure.
	LastFailed int64
	// Longest is the length of the longest value that was too long.
	Longest int64
	// Example is the rejection of the letter ExampleID.
	Example   Rejection
	ExampleID string
}

// Stats groups a selection by status, table and cause.
func (q *Queue) Stats(ctx context.Context, f Filter) (*Stats, error) {
	stats := &Stats{
		Statuses: map[Status]int64{Pending: 0, Replayed: 0, Ignored: 0, Superseded: 0},
		Tables:   []TableCount{},
		Causes:   []Cause{},
	}
	var groups []Group
	err := q.read(ctx, func(pool *db.Pool, store Store) (err error) {
		groups, err = store.Groups(ctx, pool, f, true)
		return err
	})
	causes := map[string]Group{}
	tables := map[string]int64{}
	var lastStored int64
	for _, g := range groups {
		stats.Statuses[g.Status] += g.Count
		if !slices.Contains(f.Statuses, g.Status) {
			continue
		}
		stats.Total += g.Count
		lastStored = max(lastStored, g.LastStored)
		tables[g.Example.TablePath] += g.Count
		if other, found := causes[g.Cause]; found {
			g.Count += other.Count
			g.FirstStored = min(g.FirstStored, other.FirstStored)
			g.LastFailed = max(g.LastFailed, other.LastFailed)
			g.Longest = max(g.Longest, other.Longest)
		}
		causes[g.Cause] = g
	}
	stats.AsOf = f.asOf(lastStored)
	for table, count := range tables {
		stats.Tables = append(stats.Tables, TableCount{Table: table, Count: count})
	}
	for _, g := range causes {
		stats.Causes = append(stats.Causes, Cause{
			ID:        g.Cause,
			Stage:     g.Example.Stage.String(),
			Code:      g.Example.Code,
			Table:     g.Example.TablePath,
			Field:     g.Example.Fields,
			Count:     g.Count,
			FirstSeen: time.UnixMilli(g.FirstStored).UTC(),
			LastSeen:  time.UnixMilli(g.LastFailed).UTC(),
			ExampleID: g.ExampleID,
			Example:   g.Example.Message,
			Hint:      q.hint(&g.Example, g.Longest),
		})
	}
	slices.SortFunc(stats.Tables,
		func(a, b TableCount) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Table, b.Table)) })
	slices.SortFunc(stats.Causes,
		func(a, b Cause) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.ID, b.ID)) })
	if len(stats.Causes) > maxCauses {
		stats.MoreCauses = len(stats.Causes) - maxCauses
		stats.Causes = stats.Causes[:maxCauses]
	}
	return stats, err
}

// Selection is how many letters a filter takes now.
type Selection struct {
	Count int64 `json:"count"`
	// AsOf, given back in the filter, keeps out the letters that arrive later, and keeps ages from moving on.
	// A replay also leaves alone the letters that are ignored later.
	AsOf string `json:"as_of"`
}

// Select counts a filter's letters.
func (q *Queue) Select(ctx context.Context, f Filter) (Selection, error) {
	var count, asOf int64
	err := q.read(ctx, func(pool *db.Pool, store Store) error {
		groups, err := store.Groups(ctx, pool, f, false)
		for _, g := range groups {
			count += g.Count
			asOf = max(asOf, g.LastStored)
		}
		return err
	})
	return Selection{Count: count, AsOf: f.asOf(asOf)}, err
}

// Bucket counts the letters that were first stored in a stretch of time.
type Bucket struct {
	Start time.Time `json:"start"`
	Count int64     `json:"count"`
}

// Failure says by which of its failures a letter is counted. A Filter's times bound the last.
type Failure int

// A letter that was never tried again has only one.
const (
	FirstFailure Failure = iota
	LastFailure
)

// Timeline returns a Bucket for every step from since to now, over letters of every status.
func (q *Queue) Timeline(ctx context.Context, by Failure, since time.Time, step time.Duration) ([]Bucket, error) {
	if step < time.Second || time.Since(since)/step > maxBuckets {
		return nil, usage.Errorf("a timeline has at most %d steps, each of a second or more", maxBuckets)
	}
	width := step.Milliseconds()
	first := since.UnixMilli() / width * width
	buckets := []Bucket{}
	for at := first; at <= time.Now().UnixMilli(); at += width {
		buckets = append(buckets, Bucket{Start: time.UnixMilli(at).UTC()})
	}
	return buckets, q.read(ctx, func(pool *db.Pool, store Store) error {
		counts, err := store.CountByTime(ctx, pool, by, first, width)
		if len(buckets) == 0 {
			return err
		}
		for at, count := range counts {
			// A member's clock may be ahead of ours, and what it has stored then counts in the last bucket.
			buckets[min(int((at-first)/width), len(buckets)-1)].Count += count
		}
		return err
	})
}

// Totals counts a job's letters.
type Totals struct {
	Pending int64 `json:"pending_letters"`
	// Unpublished are waiting for a destination, and Dropped were given up under queue_overflow_policy = DROP.
	Unpublished int64 `json:"unpublished_letters"`
	Dropped     int64 `json:"dropped_letters"`
}
