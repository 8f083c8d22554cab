package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// samples show how fast a job has gone. Members that take one in the same slot of time store only the first.
var samples = db.TableDef{
	Name: row.TableName{Name: "spillway_samples"},
	Columns: []db.Column{
		jobColumn, large("slot"), large("taken_at"), large("consumed"), large("rejected"), large("lag_messages"),
		small("lasting"),
	},
	PrimaryKey: []string{"job", "slot"},
}

// A working job is sampled at each SampleInterval, and an idle one at each IdleSampleInterval. Past SampleLifetime,
// only the lasting samples are kept.
const (
	SampleInterval        = 10 * time.Second
	IdleSampleInterval    = time.Minute
	LastingSampleInterval = 5 * time.Minute
	SampleLifetime        = 2 * time.Hour
	lastingSampleLifetime = 31 * 24 * time.Hour
)

// Sample is a job's ledger and lag at one moment.
type Sample struct {
	At                      time.Time
	Consumed, Rejected, Lag int64
}

// AddSample stores a sample at the database's present time.
func (j Job) AddSample(ctx context.Context, q db.Querier, s Sample, isLasting bool) error {
	into := samples.InsertIfAbsent()
	if isLasting {
		into = samples.Upsert("lasting")
	}
	return insertOne(ctx, q, into, "?, ?, "+q.Dialect().Syntax().NowMillis+", ?, ?, ?, ?",
		j.Name, s.At.Truncate(SampleInterval).UnixMilli(), s.Consumed, s.Rejected, s.Lag, db.Flag(isLasting).Int())
}

// ExpireSamples deletes the samples that are past their lifetimes.
func (j Job) ExpireSamples(ctx context.Context, q db.Querier) error {
	now := time.Now()
	_, err := q.ExecContext(ctx,
		"DELETE FROM "+nameOf(q, samples)+" WHERE job = ? AND slot < ? AND (lasting = 0 OR slot < ?)",
		j.Name, now.Add(-SampleLifetime).UnixMilli(), now.Add(-lastingSampleLifetime).UnixMilli())
	return err
}

// Samples returns those since a time, oldest first. Their times are by the caller's clock.
func (j Job) Samples(ctx context.Context, q db.Querier, since time.Time) ([]Sample, error) {
	var found []Sample
	scan := func(rows *sql.Rows) error {
		var s Sample
		var age int64
		err := rows.Scan(&age, &s.Consumed, &s.Rejected, &s.Lag)
		s.At = time.Now().UTC().Add(-time.Duration(age) * time.Millisecond)
		found = append(found, s)
		return err
	}
	query := "SELECT " + q.Dialect().Syntax().NowMillis + " - taken_at, consumed, rejected, lag_messages FROM " +
		nameOf(q, samples) + " WHERE job = ? AND slot >= ? ORDER BY taken_at"
	if err := db.Select(ctx, q, scan, query, j.Name, since.UnixMilli()); err != nil {
		return nil, fmt.Errorf("read spillway_samples: %w", err)
	}
	return found, nil
}
