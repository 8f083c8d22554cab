// Command bench measures Spillway against one bulk load of the same rows. `make bench` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"text/tabwriter"
	"time"
)

// The targets, as ratios within one run.
const (
	targetShare      = 0.4
	targetPeakMB     = 200
	targetGrowth     = 1.2
	targetAlertCost  = 0.03
	targetChainShare = 0.7
)

type measurement struct {
	took, cpu time.Duration
	peakMB    float64
}

type contender struct {
	name    string
	run     func(context.Context) (measurement, error)
	results []measurement
}

func main() {
	rows := flag.Int("rows", 1_000_000, "orders in each topic")
	rounds := flag.Int("rounds", 3, "turns that each contender takes")
	suite := flag.String("suite", "speed", "speed; backlog, for peak memory at -rows and at ten times as many; or queue, for as many dead letters")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := bench(ctx, *rows, *rounds, *suite)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench(ctx context.Context, rows, rounds int, suite string) error {
	s, err := newStage(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	switch suite {
	case "speed":
		return compareSpeeds(ctx, s, rows, rounds)
	case "backlog":
		return compareBacklogs(ctx, s, rows)
	case "queue":
		return measureQueue(ctx, s, rows, rounds)
	default:
		return fmt.Errorf("there is no suite %q", suite)
	}
}

func compareSpeeds(ctx context.Context, s *stage, rows, rounds int) error {
	clean, dirty := workload{rows: rows}, workload{rows: rows, badEvery: 100}
	if err := s.prepare(ctx, clean, dirty); err != nil {
		return err
	}
	contenders := []*contender{
		{name: "One LOAD DATA of a ready file", run: func(ctx context.Context) (measurement, error) { return s.loadFile(ctx, clean) }},
		{name: "Spillway, clean", run: func(ctx context.Context) (measurement, error) { return s.runJob(ctx, clean, "") }},
		{name: "Spillway, 1% bad", run: func(ctx context.Context) (measurement, error) { return s.runJob(ctx, dirty, "") }},
		{name: "Spillway, 1% bad, windows and alerts", run: func(ctx context.Context) (measurement, error) {
			return s.runJob(ctx, dirty, windowsAndAlerts)
		}},
		{name: "Spillway, clean, Extract, Sql and Lookup", run: func(ctx context.Context) (measurement, error) {
			return s.runJob(ctx, clean, chain, fillProducts()...)
		}},
	}
	for round := range rounds {
		for turn := range contenders {
			c := contenders[(turn+round)%len(contenders)]
			result, err := c.run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			fmt.Fprintf(os.Stderr, "round %d: %s: %s\n", round+1, c.name, result.took.Round(time.Millisecond))
			c.results = append(c.results, result)
		}
	}

	fmt.Printf("%d JSON orders in %d partitions to %s; medians of %d rounds, each verified\n\n", rows, partitions, s.version, rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tROWS/S\tSLOWEST\tFASTEST\tOF THE LOAD\tCPU S\tPEAK MB\t")
	speed := func(m measurement) float64 { return float64(rows) / m.took.Seconds() }
	_, limit, _ := spread(contenders[0].results, speed)
	for i, c := range contenders {
		slowest, median, fastest := spread(c.results, speed)
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.0f\t%.2f\t", c.name, median, slowest, fastest, median/limit)
		if i == 0 {
			fmt.Fprintln(table, "-\t-\t")
			continue
		}
		_, cpu, _ := spread(c.results, func(m measurement) float64 { return m.cpu.Seconds() })
		_, _, peak := spread(c.results, func(m measurement) float64 { return m.peakMB })
		fmt.Fprintf(table, "%.1f\t%.0f\t%s\n", cpu, peak, verdict(median/limit >= targetShare && peak < targetPeakMB))
	}
	fmt.Fprintf(table, "\nTarget: at least %.1f of the load, under %d MB.\n", targetShare, targetPeakMB)
	_, plain, _ := spread(contenders[2].results, speed)
	_, judged, _ := spread(contenders[3].results, speed)
	fmt.Fprintf(table, "Windows and alerts cost %.1f%% of the speed; the aim is under %.0f%%: %s\n", 100*(1-judged/plain), 100*targetAlertCost,
		verdict(1-judged/plain < targetAlertCost))
	_, bare, _ := spread(contenders[1].results, speed)
	_, chained, _ := spread(contenders[4].results, speed)
	fmt.Fprintf(table, "The chain keeps %.2f of the speed; the target is %.1f: %s\n", chained/bare, targetChainShare, verdict(chained/bare >= targetChainShare))
	return table.Flush()
}

func compareBacklogs(ctx context.Context, s *stage, rows int) error {
	var peaks []float64
	for _, w := range []workload{{rows: rows, badEvery: 100}, {rows: 10 * rows, badEvery: 100}} {
		if err := s.prepare(ctx, w); err != nil {
			return err
		}
		result, err := s.runJob(ctx, w, "")
		if err != nil {
			return err
		}
		fmt.Printf("%d rows of backlog, 1%% bad: peak %.0f MB, %s\n", w.rows, result.peakMB, result.took.Round(time.Second))
		peaks = append(peaks, result.peakMB)
	}
	growth := peaks[1] / peaks[0]
	fmt.Printf("Ratio %.2f; target at most %.1f: %s\n", growth, targetGrowth, verdict(growth <= targetGrowth))
	return nil
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func spread(results []measurement, figure func(measurement) float64) (least, median, most float64) {
	figures := make([]float64, len(results))
	for i, result := range results {
		figures[i] = figure(result)
	}
	slices.Sort(figures)
	return figures[0], figures[len(figures)/2], figures[len(figures)-1]
}
