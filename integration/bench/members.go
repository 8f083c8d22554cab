package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	oneWay = 5 * time.Millisecond
	// Small batches on one connection make a member wait for the wire, and not for a core.
	smallBatch = 500
)

const offsetsTopic = "__consumer_offsets"

// group is streaming members that are far from their database.
type group struct {
	*stage
	job             job
	database, cache *relay
	members         []*process
}

// traffic is what a group has sent so far.
type traffic struct{ batches, trips, commits, redisCalls, offsets float64 }

// compareMembers measures groups that have settled, from the first row produced to the last offset committed.
func compareMembers(ctx context.Context, s *stage) error {
	w := orders(s.rows / 10).withBad(100)
	table := newTable()
	fmt.Fprintf(table,
		"%d rows, 1%% bad, in batches of %d on one connection, %s each way to the database. Counts are for each batch\n\n",
		w.rows, smallBatch, oneWay)
	fmt.Fprintln(table, "\tMEMBERS\tROWS/S\tROUND TRIPS\tCOMMITS\tREDIS CALLS\tOFFSETS COMMITTED")
	for _, d := range s.databases {
		for _, members := range []int{1, 2, 4} {
			t, err := s.emptyTopic(ctx, w)
			if err != nil {
				return err
			}
			g := &group{stage: s}
			if err = g.start(ctx, d, t, members); err == nil {
				err = g.measure(ctx, table, d, t)
			}
			if err = errors.Join(err, g.stop()); err != nil {
				return err
			}
		}
	}
	return table.Flush()
}

func (g *group) start(ctx context.Context, d *database, t *topic, members int) error {
	redisURL, err := url.Parse(g.redis)
	if err != nil {
		return err
	}
	g.database, err = newRelay(d.address.Host, oneWay)
	if err != nil {
		return err
	}
	g.cache, err = newRelay(redisURL.Host, 0)
	if err != nil {
		return err
	}
	redisURL.Host = g.cache.Addr().String()
	g.job, err = g.prepareJob(ctx, d, t, variant{
		databaseHost: g.database.Addr().String(), redisURL: redisURL.String(),
		sink: fmt.Sprint("batch_size = ", smallBatch), more: "env { parallelism = 1, job.mode = STREAMING }",
	})
	for err == nil && len(g.members) < members {
		var p *process
		p, err = g.job.start(ctx, nil, "run")
		if err == nil {
			g.members = append(g.members, p)
		}
	}
	if err != nil {
		return err
	}
	return g.members[0].await(ctx, 100*time.Millisecond, func() (bool, error) {
		described, err := kadm.NewClient(g.kafka).DescribeGroups(ctx, g.id())
		assigned := 0
		for _, member := range described[g.id()].Members {
			if own, ok := member.Assigned.AsConsumer(); ok && len(own.Topics) > 0 &&
				len(own.Topics[0].Partitions) == int(t.partitions)/members {
				assigned++
			}
		}
		return assigned == members, err
	})
}

func (g *group) id() string { return "spillway-" + g.job.name }

func (g *group) traffic(ctx context.Context) (traffic, error) {
	offsets, err := g.countRecords(ctx, offsetsTopic)
	return traffic{
		batches:    float64(g.database.batches.Load()),
		trips:      float64(g.database.trips.Load()),
		commits:    float64(g.database.commits.Load()),
		redisCalls: float64(g.cache.trips.Load()),
		offsets:    float64(offsets),
	}, err
}

func (g *group) measure(ctx context.Context, table io.Writer, d *database, t *topic) error {
	before, err := g.traffic(ctx)
	began := time.Now()
	if err = errors.Join(err, g.produce(ctx, t)); err != nil {
		return err
	}
	err = g.members[0].await(ctx, 50*time.Millisecond, func() (bool, error) {
		committed, err := kadm.NewClient(g.kafka).FetchOffsets(ctx, g.id())
		done := 0
		committed.Each(func(offset kadm.OffsetResponse) { done += int(offset.At) })
		return done == t.rows, err
	})
	took := time.Since(began)
	after, countErr := g.traffic(ctx)
	batches := after.batches - before.batches
	fmt.Fprintf(table, "%s\t%d\t%.0f\t%.1f\t%.2f\t%.1f\t%.1f\n", d, len(g.members), float64(t.rows)/took.Seconds(),
		(after.trips-before.trips)/batches, (after.commits-before.commits)/batches,
		(after.redisCalls-before.redisCalls)/batches, (after.offsets-before.offsets)/batches)
	return errors.Join(err, countErr, g.verifyJob(ctx, d, t, g.job))
}

func (g *group) stop() (err error) {
	for _, p := range g.members {
		_, exit := p.stop(syscall.SIGTERM)
		err = errors.Join(err, exit)
	}
	for _, r := range []*relay{g.database, g.cache} {
		if r != nil {
			err = errors.Join(err, r.Close())
		}
	}
	return err
}
