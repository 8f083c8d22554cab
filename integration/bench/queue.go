package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	targetPage       = 200 * time.Millisecond
	targetStats      = 2 * time.Second
	targetSearch     = time.Second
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
		return bytes.Replace(o.json(), fmt.Append(nil, `"quantity":`, o.quantity), []byte(`"quantity":null`), 1)
	}
}

func (s *stage) fillQueue(ctx context.Context, d *database) (job, error) {
	topic, err := s.createTopic(ctx, orders(0).partitions)
	if err != nil {
		return job{}, err
	}
	produced := kgo.AbortingFirstErrPromise(s.kafka)
	for id := range s.rows {
		s.kafka.Produce(ctx, &kgo.Record{Topic: topic, Key: fmt.Append(nil, id), Value: badOrder(id)}, produced.Promise())
	}
	j, err := s.writeJob(d, topic, variant{})
	if err = errors.Join(err, produced.Err(), d.renew(ctx, nil)); err != nil {
		return j, err
	}
	result, err := j.measure(ctx, nil, "run")
	fmt.Fprintf(os.Stderr, "made %d letters in %s\n", s.rows, result.took.Round(time.Second))
	return j, err
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

// dlq measures a command that must print so many lines.
func (j job) dlq(ctx context.Context, lines int, command string) (measurement, error) {
	var printed lineCounter
	result, err := j.measure(ctx, &printed, append([]string{"dlq"}, strings.Fields(command+" --json")...)...)
	if err == nil && int(printed) != lines {
		err = fmt.Errorf("dlq %s printed %d lines, want %d", command, printed, lines)
	}
	return result, err
}

func measureQueue(ctx context.Context, s *stage) error {
	d := s.databases[0]
	letters := s.rows
	rounds := s.rounds
	j, err := s.fillQueue(ctx, d)
	if err != nil {
		return err
	}
	table := newTable()
	fmt.Fprintf(table, "%d letters in %s; times are medians of %d rounds\n\n", letters, d, rounds)
	page := fmt.Sprint("list --limit ", pageLetters)
	for _, query := range []struct {
		command string
		lines   int
		target  time.Duration
	}{
		{page + " --code TOO_LONG --since 1d", pageLetters, targetPage},
		{page + " --stage SOURCE", min(pageLetters, letters/rareEvery), targetPage},
		{page + " --code NULL_NOT_ALLOWED --search osaka", pageLetters, targetPage},
		{page + " --search nowhere", 0, targetSearch},
		{"stats", 1, targetStats},
	} {
		results := make([]measurement, rounds)
		for i := range results {
			results[i], err = j.dlq(ctx, query.lines, query.command)
			if err != nil {
				return err
			}
		}
		_, median, _ := spread(results, func(m measurement) float64 { return m.took.Seconds() })
		fmt.Fprintf(table, "%s\t%.0f ms\tunder %s\t%s\n", query.command, 1000*median, query.target,
			verdict(median < query.target.Seconds()))
	}

	export, err := j.dlq(ctx, letters, "export")
	if err != nil {
		return err
	}
	fmt.Fprintf(table, "export\t%.0f MB, %s\tunder %d MB\t%s\n", export.peakMB, export.took.Round(time.Second),
		targetExportMB, verdict(export.peakMB < targetExportMB))

	rate, err := j.replayRate(ctx, d, letters/10)
	fmt.Fprintf(table, "replay of %d\t%.0f a second\tat least %d\t%s\n", letters/10, rate, targetReplayRate,
		verdict(rate >= targetReplayRate))
	if err != nil {
		return err
	}
	return table.Flush()
}

func (j job) replayRate(ctx context.Context, d *database, fixed int) (float64, error) {
	if err := d.exec(ctx, d.widenNote); err != nil {
		return 0, err
	}
	result, err := j.dlq(ctx, 1, "replay --code TOO_LONG --yes")
	if err != nil {
		return 0, err
	}
	rows, err := d.count(ctx, "orders")
	if err == nil && rows != int64(fixed) {
		err = fmt.Errorf("the replay wrote %d rows, want %d", rows, fixed)
	}
	return float64(fixed) / result.took.Seconds(), err
}
