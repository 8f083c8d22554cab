package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spillway/spillway/internal/retry"
)

const (
	manyJobs = 50
	// Idle jobs are measured for jobsSpan, once they have had jobsSettle to settle. The span has each job's work of a minute.
	jobsSettle, jobsSpan = 30 * time.Second, time.Minute

	targetJobsMB, targetJobsConnections, targetJobsQueries = 200, 10, 20
	// defaultLimitMB is that of a process with several jobs.
	defaultLimitMB = 512 << 20 / 1e6
)

func measureJobs(ctx context.Context, s *stage) error {
	for _, d := range s.databases {
		if err := errors.Join(s.measureIdleJobs(ctx, d), s.measureBusyJobs(ctx, d)); err != nil {
			return err
		}
	}
	return nil
}

// writeJobs returns a folder of jobs that each copy a topic to a table of their own.
func (s *stage) writeJobs(ctx context.Context, d *database, t *topic, v variant) (job, error) {
	folder, err := os.MkdirTemp(s.folder, "jobs")
	if err != nil {
		return job{}, err
	}
	var tables []string
	for i := range manyJobs {
		v.table = fmt.Sprint("orders_", i)
		tables = append(tables, "CREATE TABLE "+v.table+" "+d.likeOrders)
		j, err := s.writeJob(d, t.name, v)
		if err := cmp.Or(err, os.Rename(j.path, filepath.Join(folder, v.table+".conf"))); err != nil {
			return job{}, err
		}
	}
	return job{path: folder, binary: s.binary}, d.renew(ctx, nil, tables...)
}

func (s *stage) measureIdleJobs(ctx context.Context, d *database) error {
	t, err := s.topic(ctx, orders(100))
	if err != nil {
		return err
	}
	wire, err := newRelay(d.address.Host, 0)
	if err != nil {
		return err
	}
	defer wire.Close()
	jobs, err := s.writeJobs(ctx, d, t, variant{databaseHost: wire.Addr().String(), more: "env { job.mode = STREAMING }"})
	if err != nil {
		return err
	}
	p, err := jobs.start(ctx, nil, "run")
	if err != nil {
		return err
	}
	err = p.await(ctx, time.Second, func() (bool, error) { return verifyJobs(ctx, d, t) == nil, nil })
	err = cmp.Or(err, retry.Sleep(ctx, jobsSettle))
	trips := wire.trips.Load()
	cpu := p.cpuSoFar()
	var megabytes float64
	var connections int64
	for began := time.Now(); time.Since(began) < jobsSpan && err == nil; err = retry.Sleep(ctx, time.Second) {
		megabytes = max(megabytes, p.memoryMB("VmRSS"))
		connections = max(connections, wire.connections.Load())
	}
	queries := float64(wire.trips.Load()-trips) / jobsSpan.Seconds()
	share := float64(p.cpuSoFar()-cpu) / float64(jobsSpan)
	_, stopErr := p.stop(syscall.SIGTERM)
	fmt.Printf("%s, %d idle jobs: at most %.0f MB and %d connections, %.1f queries a second, %.0f%% of a core: %s\n",
		d, manyJobs, megabytes, connections, queries, 100*share,
		verdict(megabytes < targetJobsMB && connections < targetJobsConnections && queries < targetJobsQueries))
	return errors.Join(err, stopErr)
}

func (s *stage) measureBusyJobs(ctx context.Context, d *database) error {
	t, err := s.topic(ctx, orders(s.rows/manyJobs))
	if err != nil {
		return err
	}
	jobs, err := s.writeJobs(ctx, d, t, variant{})
	if err != nil {
		return err
	}
	result, err := jobs.measure(ctx, nil, "run")
	if err != nil {
		return err
	}
	fmt.Printf("%s, %d jobs with %d rows each: %s, peak %.0f MB; under the default limit: %s\n",
		d, manyJobs, t.rows, result.took.Round(time.Second), result.peakMB, verdict(result.peakMB < defaultLimitMB))
	return verifyJobs(ctx, d, t)
}

func verifyJobs(ctx context.Context, d *database, t *topic) error {
	for i := range manyJobs {
		if err := d.verifyTable(ctx, fmt.Sprint("orders_", i), d.line, t.want); err != nil {
			return err
		}
	}
	return nil
}
