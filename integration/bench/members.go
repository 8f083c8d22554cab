package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"
)

const (
	oneWay = 5 * time.Millisecond
	// Small batches on one connection make a member wait for the wire, and not for a core.
	smallBatch = 500
)

// compareMembers measures groups of members that are far from their database.
func compareMembers(ctx context.Context, s *stage) error {
	t, err := s.topic(ctx, orders(s.rows/10).withBad(100))
	if err != nil {
		return err
	}
	table := newTable()
	fmt.Fprintf(table, "%d rows, 1%% bad, in batches of %d on one connection, %s each way to the database. Counts are for each batch\n\n", t.rows, smallBatch, oneWay)
	fmt.Fprintln(table, "\tMEMBERS\tROWS/S\tROUND TRIPS\tCOMMITS\tREDIS CALLS\tOFFSETS COMMITTED")
	for _, d := range s.databases {
		for _, members := range []int{1, 2, 4} {
			if err := s.runGroup(ctx, table, d, t, members); err != nil {
				return err
			}
		}
	}
	return table.Flush()
}

func (s *stage) runGroup(ctx context.Context, table io.Writer, d *database, t *topic, members int) error {
	const offsetsTopic = "__consumer_offsets"
	redisURL, err := url.Parse(s.redis)
	if err != nil {
		return err
	}
	far, err := newRelay(d.address.Host, oneWay)
	if err != nil {
		return err
	}
	defer far.Close()
	redis, err := newRelay(redisURL.Host, 0)
	if err != nil {
		return err
	}
	defer redis.Close()
	redisURL.Host = redis.Addr().String()
	j, err := s.prepareJob(ctx, d, t, variant{
		databaseHost: far.Addr().String(), redisURL: redisURL.String(), sink: fmt.Sprint("batch_size = ", smallBatch), more: "env { parallelism = 1 }",
	})
	offsetsBefore, countErr := s.countRecords(ctx, offsetsTopic)
	if err = errors.Join(err, countErr); err != nil {
		return err
	}
	began := time.Now()
	exits := make(chan error)
	for range members {
		go func() {
			_, err := j.measure(ctx, nil, "run")
			exits <- err
		}()
	}
	for range members {
		err = errors.Join(err, <-exits)
	}
	took := time.Since(began)
	offsets, countErr := s.countRecords(ctx, offsetsTopic)
	each := func(count int64) float64 { return float64(count) / float64(far.batches.Load()) }
	fmt.Fprintf(table, "%s\t%d\t%.0f\t%.1f\t%.2f\t%.1f\t%.1f\n", d, members, float64(t.rows)/took.Seconds(),
		each(far.trips.Load()), each(far.commits.Load()), each(redis.trips.Load()), each(offsets-offsetsBefore))
	return errors.Join(err, countErr, s.verifyJob(ctx, d, t, j))
}
