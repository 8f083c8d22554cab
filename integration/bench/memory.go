package main

import (
	"context"
	"fmt"
	"time"
)

const (
	manyPartitions = 256
	targetManyMB   = 300
	targetGrowth   = 1.2
)

func (s *stage) measureOnce(ctx context.Context, d *database, w workload, v variant) (measurement, error) {
	w.noBulkLoad = true
	t, err := s.topic(ctx, w)
	if err != nil {
		return measurement{}, err
	}
	result, err := s.runJob(ctx, d, t, v)
	if err == nil {
		fmt.Printf("%s, %d rows in %d partitions, to %d tables, %d bad: peak %.0f MB, %s\n", d, w.rows, w.partitions,
			max(w.tables, 1), t.bad.rows, result.peakMB, result.took.Round(100*time.Millisecond))
	}
	return result, err
}

func measureMemory(ctx context.Context, s *stage) error {
	w := workload{rows: s.rows, partitions: manyPartitions, badEvery: 100}
	result, err := s.measureOnce(ctx, s.databases[0], w, variant{})
	if err == nil {
		fmt.Printf("Under %d MB: %s\n", targetManyMB, verdict(result.peakMB < targetManyMB))
	}
	return err
}

func compareBacklogs(ctx context.Context, s *stage) error {
	return s.compareSizes(ctx, orders(s.rows).withBad(100), orders(10*s.rows).withBad(100), variant{})
}

func compareTables(ctx context.Context, s *stage) error {
	few := orders(s.rows)
	few.tables = s.tables
	many := few
	many.tables *= 10
	return s.compareSizes(ctx, few, many, variant{isKeyed: true})
}

func (s *stage) compareSizes(ctx context.Context, small, large workload, v variant) error {
	for _, d := range s.databases {
		before, err := s.measureOnce(ctx, d, small, v)
		if err != nil {
			return err
		}
		after, err := s.measureOnce(ctx, d, large, v)
		if err != nil {
			return err
		}
		growth := after.peakMB / before.peakMB
		fmt.Printf("Time grows %.1f times, and memory %.2f; at most %.1f: %s\n",
			after.took.Seconds()/before.took.Seconds(), growth, targetGrowth, verdict(growth <= targetGrowth))
	}
	return nil
}
