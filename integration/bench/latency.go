package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	trickleRows   = 20_000
	trickleGap    = time.Millisecond
	idleWait      = 5 * time.Second
	targetLatency = 50 * time.Millisecond
	targetIdleMB  = 50
)

// measureLatency times rows from being produced to being readable, and first the memory of the idle member.
func measureLatency(ctx context.Context, s *stage) error {
	for _, d := range s.databases {
		name, err := s.createTopic(ctx, orders(0).partitions)
		if err = errors.Join(err, d.renew(ctx, nil)); err != nil {
			return err
		}
		j, err := s.writeJob(d, name, variant{more: "env { job.mode = STREAMING }", source: "start_mode = earliest"})
		if err != nil {
			return err
		}
		p, err := j.start(ctx, nil, "run")
		if err != nil {
			return err
		}
		time.Sleep(idleWait)
		idle := p.memoryMB("VmRSS")
		delays, err := s.trickle(ctx, p, d, name)
		if _, exit := p.stop(syscall.SIGTERM); err != nil || exit != nil {
			return errors.Join(err, exit)
		}
		slices.Sort(delays)
		at := func(percent int) time.Duration { return delays[(len(delays)-1)*percent/100].Round(time.Millisecond) }
		fmt.Printf("%s, %d rows at %d a second: median %s, p99 %s, most %s; p99 under %s: %s\n",
			d, trickleRows, time.Second/trickleGap, at(50), at(99), at(100), targetLatency, verdict(at(99) < targetLatency))
		fmt.Printf("%s, idle: %.0f MB; under %d: %s\n", d, idle, targetIdleMB, verdict(idle < targetIdleMB))
	}
	return nil
}

// trickle returns each row's delay from the time that it was due, so that a late producer hides nothing.
func (s *stage) trickle(ctx context.Context, p *process, d *database, topic string) ([]time.Duration, error) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.broker), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	ctx, cancel := context.WithTimeout(ctx, trickleRows*trickleGap+time.Minute)
	defer cancel()
	var want contents
	for id := range trickleRows {
		want.add(workload{}.order(id).line())
	}
	began := time.Now()
	due := func(id int) time.Time { return began.Add(time.Duration(id) * trickleGap) }
	go func() {
		for id := 0; id < trickleRows && ctx.Err() == nil; id++ {
			time.Sleep(time.Until(due(id)))
			// A lost row times out.
			producer.Produce(ctx, &kgo.Record{Key: []byte(strconv.Itoa(id)), Value: workload{}.order(id).json()}, nil)
		}
	}()
	delays := make([]time.Duration, trickleRows)
	oldest := 0
	err = p.await(ctx, 2*time.Millisecond, func() (bool, error) {
		rows, err := d.QueryContext(ctx, fmt.Sprint("SELECT id FROM orders WHERE id >= ", oldest))
		if err != nil {
			return false, err
		}
		defer rows.Close()
		for id := 0; rows.Next(); {
			if err := rows.Scan(&id); err != nil {
				return false, err
			}
			if delays[id] == 0 {
				delays[id] = time.Since(due(id))
			}
		}
		for oldest < trickleRows && delays[oldest] != 0 {
			oldest++
		}
		return oldest == trickleRows, rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return delays, d.verify(ctx, want)
}
