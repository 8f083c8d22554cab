package dlq

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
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
	Hint      string `json:"hint"`
}

// group is the letters of one status and cause.
type group struct {
	status                              Status
	cause, exampleID                    string
	count, first, newest, last, longest int64
	example                             storedRejection
}

// groups sums up a selection, of any status if asked. Unless it searches, the counting reads only an index.
func (q *Queue) groups(ctx context.Context, pool *db.Pool, f Filter, anyStatus bool) ([]group, error) {
	d := pool.Dialect()
	where := "job = " + db.Literal(d, q.job.Letters.JobName) + f.within(d)
	if len(f.statuses) == 0 {
		return nil, nil
	} else if !anyStatus {
		where += " AND status IN " + db.List(d, f.statuses)
	}
	var all, covered []group
	err := db.Select(ctx, pool, func(rows *sql.Rows) error {
		var g group
		err := rows.Scan(&g.status, &g.cause, &g.count, &g.first, &g.newest, &g.last, &g.longest, &g.exampleID)
		all = append(all, g)
		return err
	}, `SELECT status, cause, COUNT(*), MIN(first_at), MAX(first_at), MAX(occurred_at), MAX(value_length), MAX(error_id)
		FROM spillway_letters WHERE `+where+" GROUP BY status, cause")
	if err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(all, pageLetters) {
		ids := make([]string, len(chunk))
		examples := map[string]storedRejection{}
		for i, g := range chunk {
			ids[i] = g.exampleID
		}
		letters, err := q.letters.load(ctx, pool, ids)
		if err != nil {
			return nil, err
		}
		for _, l := range letters {
			examples[l.id] = l.storedRejection
		}
		for _, g := range chunk {
			// An example that has just been purged, or has failed in another way, must be replaced.
			g.example = examples[g.exampleID]
			if g.example.cause() != g.cause {
				g.exampleID, g.example, err = q.anotherExample(ctx, pool, g)
				if err != nil {
					return nil, err
				}
			}
			if g.exampleID != "" && f.covers(&g.example) {
				covered = append(covered, g)
			}
		}
	}
	return covered, nil
}

func (q *Queue) anotherExample(ctx context.Context, pool *db.Pool, g group) (id string, f storedRejection, err error) {
	err = db.Select(ctx, pool, db.Into(&id, &f.stage, &f.plugin, &f.table, &f.code, &f.message, &f.fields),
		"SELECT error_id, stage, plugin_name, table_path, code, message, fields FROM spillway_letters WHERE job = ? AND status = ? AND cause = ? LIMIT 1",
		q.job.Letters.JobName, string(g.status), g.cause)
	return id, f, err
}

// Stats groups a selection by status, table and cause.
func (q *Queue) Stats(ctx context.Context, f Filter) (*Stats, error) {
	stats := &Stats{Statuses: map[Status]int64{Pending: 0, Replayed: 0, Ignored: 0, Superseded: 0}, Tables: []TableCount{}, Causes: []Cause{}}
	var groups []group
	err := q.read(ctx, func(pool *db.Pool, _ store.Job) (err error) {
		groups, err = q.groups(ctx, pool, f, true)
		return err
	})
	causes := map[string]group{}
	tables := map[string]int64{}
	for _, g := range groups {
		stats.Statuses[g.status] += g.count
		if !slices.Contains(f.statuses, g.status) {
			continue
		}
		stats.Total += g.count
		tables[g.example.table] += g.count
		if other, found := causes[g.cause]; found {
			g.count = g.count + other.count
			g.first = min(g.first, other.first)
			g.last = max(g.last, other.last)
			g.longest = max(g.longest, other.longest)
		}
		causes[g.cause] = g
	}
	for table, count := range tables {
		stats.Tables = append(stats.Tables, TableCount{Table: table, Count: count})
	}
	for _, g := range causes {
		stats.Causes = append(stats.Causes, Cause{
			ID: g.cause, Stage: g.example.stage.String(), Code: g.example.code, Table: g.example.table, Field: g.example.fields, Count: g.count,
			FirstSeen: time.UnixMilli(g.first).UTC(), LastSeen: time.UnixMilli(g.last).UTC(),
			ExampleID: g.exampleID, Example: g.example.message, Hint: g.example.hint(g.longest) + q.replayCaveat(),
		})
	}
	slices.SortFunc(stats.Tables, func(a, b TableCount) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Table, b.Table)) })
	slices.SortFunc(stats.Causes, func(a, b Cause) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.ID, b.ID)) })
	if len(stats.Causes) > maxCauses {
		stats.MoreCauses = len(stats.Causes) - maxCauses
		stats.Causes = stats.Causes[:maxCauses]
	}
	return stats, err
}

// Selection is how many letters a filter takes now.
type Selection struct {
	Count int64 `json:"count"`
	// AsOf, given back in the filter, keeps out the letters that arrive later.
	AsOf string `json:"as_of"`
}

// Select counts a filter's letters.
func (q *Queue) Select(ctx context.Context, f Filter) (Selection, error) {
	var count, asOf int64
	err := q.read(ctx, func(pool *db.Pool, _ store.Job) error {
		groups, err := q.groups(ctx, pool, f, false)
		for _, g := range groups {
			count = count + g.count
			asOf = max(asOf, g.newest)
		}
		return err
	})
	return Selection{Count: count, AsOf: strconv.FormatInt(asOf, 10)}, err
}

// Bucket counts the letters that were first stored in a stretch of time.
type Bucket struct {
	Start time.Time `json:"start"`
	Count int64     `json:"count"`
}

// Timeline returns a Bucket for every step from since to now, over letters of every status.
func (q *Queue) Timeline(ctx context.Context, since time.Time, step time.Duration) ([]Bucket, error) {
	if step < time.Second || time.Since(since)/step > maxBuckets {
		return nil, usage.Errorf("a timeline has at most %d steps, each of a second or more", maxBuckets)
	}
	width := step.Milliseconds()
	first := since.UnixMilli() / width * width
	buckets := []Bucket{}
	for at := first; at <= time.Now().UnixMilli(); at += width {
		buckets = append(buckets, Bucket{Start: time.UnixMilli(at).UTC()})
	}
	return buckets, q.read(ctx, func(pool *db.Pool, _ store.Job) error {
		return db.Select(ctx, pool, func(rows *sql.Rows) error {
			var at, count int64
			err := rows.Scan(&at, &count)
			if len(buckets) > 0 { // a member's clock may be ahead of ours
				buckets[min(int((at-first)/width), len(buckets)-1)].Count += count
			}
			return err
		}, fmt.Sprintf("SELECT first_at - first_at %% %d, COUNT(*) FROM spillway_letters WHERE job = ? AND first_at >= %d GROUP BY 1", width, first), q.job.Letters.JobName)
	})
}
