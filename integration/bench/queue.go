package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	targetPage       = 200 * time.Millisecond
	targetStats      = 2 * time.Second
	targetExportMB   = 100
	targetReplayRate = 5000
	pageLetters      = 50
	// rareEvery is how seldom a message is malformed.
	rareEvery = 10_000
)

// badOrder is too long one time in ten, malformed seldom, and otherwise lacks its quantity.
func badOrder(id int) []byte {
	o := workload{}.order(id)
	switch {
	case id%10 == 0:
		o.note = strings.Repeat("call first ", 8)
		return o.json()
	case id%rareEvery == 1:
		return o.json()[1:]
	default:
		return bytes.Replace(o.json(), []byte(`"quantity":`), []byte(`"quantity":null,"was":`), 1)
	}
}

func (s *stage) fillQueue(ctx context.Context, letters int) error {
	topic := s.name + "_bad"
	s.topics = append(s.topics, topic)
	if _, err := kadm.NewClient(s.kafka).CreateTopic(ctx, partitions, -1, nil, topic); err != nil {
		return err
	}
	produced := kgo.AbortingFirstErrPromise(s.kafka)
	for id := range letters {
		s.kafka.Produce(ctx, &kgo.Record{Topic: topic, Key: fmt.Append(nil, id), Value: badOrder(id)}, produced.Promise())
	}
	if err := produced.Err(); err != nil {
		return err
	}
	if err := s.emptyDatabase(ctx); err != nil {
		return err
	}
	if _, err := s.writeJob(topic, ""); err != nil {
		return err
	}
	result, err := s.spillway(ctx, io.Discard, "run")
	fmt.Fprintf(os.Stderr, "made %d letters in %s\n", letters, result.took.Round(time.Second))
	return err
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

// dlq measures a command that must print so many lines.
func (s *stage) dlq(ctx context.Context, lines int, command string) (measurement, error) {
	var printed lineCounter
	result, err := s.spillway(ctx, &printed, append([]string{"dlq"}, strings.Fields(command+" --json")...)...)
	if err == nil && int(printed) != lines {
		err = fmt.Errorf("dlq %s printed %d lines, want %d", command, printed, lines)
	}
	return result, err
}

func measureQueue(ctx context.Context, s *stage, letters, rounds int) error {
	if err := s.fillQueue(ctx, letters); err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d letters in %s; times are medians of %d rounds\n\n", letters, s.version, rounds)
	page := fmt.Sprint("list --limit ", pageLetters)
	for _, query := range []struct {
		command string
		lines   int
		target  time.Duration
	}{
		{page + " --code TOO_LONG --since 1d", pageLetters, targetPage},
		{page + " --stage SOURCE", min(pageLetters, letters/rareEvery), targetPage},
		{page + " --code NULL_NOT_ALLOWED --search osaka", pageLetters, targetPage},
		{page + " --search nowhere", 0, targetPage},
		{"stats", 1, targetStats},
	} {
		results := make([]measurement, rounds)
		for i := range results {
			var err error
			if results[i], err = s.dlq(ctx, query.lines, query.command); err != nil {
				return err
			}
		}
		_, median, _ := spread(results, func(m measurement) float64 { return m.took.Seconds() })
		fmt.Fprintf(table, "%s\t%.0f ms\tunder %s\t%s\n", query.command, 1000*median, query.target, verdict(median < query.target.Seconds()))
	}

	export, err := s.dlq(ctx, letters, "export")
	if err != nil {
		return err
	}
	fmt.Fprintf(table, "export\t%.0f MB, %s\tunder %d MB\t%s\n", export.peakMB, export.took.Round(time.Second), targetExportMB, verdict(export.peakMB < targetExportMB))

	rate, err := s.replayRate(ctx, letters/10)
	fmt.Fprintf(table, "replay of %d\t%.0f a second\tat least %d\t%s\n", letters/10, rate, targetReplayRate, verdict(rate >= targetReplayRate))
	if err != nil {
		return err
	}
	return table.Flush()
}

func (s *stage) replayRate(ctx context.Context, fixed int) (float64, error) {
	if err := s.exec(ctx, "ALTER TABLE orders MODIFY note VARCHAR(100)"); err != nil {
		return 0, err
	}
	result, err := s.dlq(ctx, 1, "replay --code TOO_LONG --yes")
	if err != nil {
		return 0, err
	}
	var rows int
	if err = s.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM orders").Scan(&rows); err == nil && rows != fixed {
		err = fmt.Errorf("the replay wrote %d rows, want %d", rows, fixed)
	}
	return float64(fixed) / result.took.Seconds(), err
}
