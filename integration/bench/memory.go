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

func (s *stage) peakOf(ctx context.Context, w workload) (float64, error) {
	t, err := s.topic(ctx, w)
	if err != nil {
		return 0, err
	}
	result, err := s.runJob(ctx, s.databases[0], t, variant{})
	if err == nil {
		fmt.Printf("%s, %d rows in %d partitions, 1%% bad: peak %.0f MB, %s\n", s.databases[0], w.rows, w.partitions,
			result.peakMB, result.took.Round(time.Second))
	}
	return result.peakMB, err
}

func measureMemory(ctx context.Context, s *stage) error {
	peak, err := s.peakOf(ctx, workload{rows: s.rows, partitions: manyPartitions, badEvery: 100})
	if err == nil {
		fmt.Printf("Under %d MB: %s\n", targetManyMB, verdict(peak < targetManyMB))
	}
	return err
}

func compareBacklogs(ctx context.Context, s *stage) error {
	short, err := s.peakOf(ctx, orders(s.rows).withBad(100))
	if err != nil {
		return err
	}
	long, err := s.peakOf(ctx, orders(10*s.rows).withBad(100))
	if err == nil {
		fmt.Printf("Ratio %.2f; at most %.1f: %s\n", long/short, targetGrowth, verdict(long/short <= targetGrowth))
	}
	return err
}
