// Command bench measures Spillway beside a bulk load of the same rows and beside its peers. `make bench` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

type options struct {
	rows, rounds  int
	keys, tables  int
	servers       []*server
	only          *regexp.Regexp
	binary, chart string
	soak          time.Duration
}

var suites = map[string]func(context.Context, *stage) error{
	"speed": compareSpeeds, "latency": measureLatency, "memory": measureMemory, "members": compareMembers,
	"backlog": compareBacklogs, "tables": compareTables, "jobs": measureJobs,
	"queue": measureQueue, "soak": soak, "verify": measureVerify,
}

func main() {
	o := options{servers: []*server{onMySQL, onPostgres}, only: regexp.MustCompile("")}
	chosen := flag.String("suite", "speed,latency,memory,members",
		"those, backlog for ten times -rows, tables for ten times -tables, queue for -rows dead letters, "+
			"jobs for -rows over fifty jobs, verify for -keys, or soak")
	flag.DurationVar(&o.soak, "soak", 30*time.Minute, "how long the soak lasts; at least a minute")
	flag.IntVar(&o.rows, "rows", 1_000_000, "orders in each topic")
	flag.IntVar(&o.tables, "tables", 200, "how many tables one contender spreads its rows over")
	flag.IntVar(&o.keys, "keys", 10_000_000, "distinct keys that the verify suite loads and verifies")
	flag.IntVar(&o.rounds, "rounds", 3, "turns that each contender takes")
	flag.StringVar(&o.binary, "binary", "bin/spillway", "the program to measure")
	flag.StringVar(&o.chart, "chart", "bin/speed.svg", "where to draw speed against the share of bad rows")
	flag.Func("only", "a regular expression for the contenders to run", func(pattern string) (err error) {
		o.only, err = regexp.Compile(pattern)
		return err
	})
	flag.Func("db", "mysql or postgres, in place of both", func(name string) error {
		o.servers = slices.DeleteFunc(o.servers, func(s *server) bool { return !strings.EqualFold(s.service, name) })
		if len(o.servers) == 0 {
			return fmt.Errorf("there is no server %q", name)
		}
		return nil
	})
	flag.Parse()
	o.soak = max(o.soak, time.Minute)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := bench(ctx, o, strings.Split(*chosen, ","))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench(ctx context.Context, o options, names []string) error {
	if i := slices.IndexFunc(names, func(name string) bool { return suites[name] == nil }); i >= 0 {
		return fmt.Errorf("there is no suite %q", names[i])
	}
	s, err := newStage(ctx, o)
	if err != nil {
		return err
	}
	defer s.close()
	for _, name := range names {
		if err := suites[name](ctx, s); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Println()
	}
	return nil
}

func newTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0) }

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
