package main

import (
	"fmt"
	"slices"
	"strings"
)

const targetPeakMB = 200

// target is the least that a contender's speed may be, as a multiple of the best of some others.
type target struct {
	name  string
	least float64
	of    []string
}

var targets = []target{
	{clean, 0.8, []string{limit}},
	{noInfile, 0.6, []string{limit}},
	{clean, 3, []string{connect, seaTunnel, bento}},
	{onePercent, 0.4, []string{limit}},
	{onePercent, 0.85, []string{clean}},
	{onePercent, 20, []string{connectBad, seaTunnelBad, baselineOne}},
	{judged, 0.97, []string{onePercent}},
	{tenPercent, 0.4, []string{clean}},
	{refused, 0.5, []string{triggered}},
	{upserts, 0.75, []string{clean}},
	{streamed, 1, []string{clean}},
	{alternating, 0.6, []string{clean}},
	{hot, 0.6, []string{clean}},
	{manyTables, 0.5, []string{oneTable}},
	{far, 0.7, []string{near}},
	{events, 5, []string{connectEvents}},
	{avro, 0.5, []string{clean}},
	{chained, 0.7, []string{clean}},
}

// mostTrips are the targets for the round trips of a batch.
var mostTrips = map[string]float64{near: 3, nearBad: 5}

func (r race) report(rounds int) error {
	table := newTable()
	fmt.Fprintf(table, "%s: medians of %d rounds, each verified\n\n\tROWS\tROWS/S\tSLOWEST\tFASTEST\tCPU S\tPEAK MB\n",
		r.on, rounds)
	var ourPeak float64
	for _, c := range r.contenders {
		fmt.Fprintf(table, "%s\t%d\t", c.name, c.reads.rows)
		if c.stopped != nil {
			fmt.Fprintf(table, "-\t-\t-\t-\t%s\n", c.stopped)
			continue
		}
		slowest, median, fastest := c.speeds()
		_, cpu, _ := spread(c.results, func(m measurement) float64 { return m.cpu.Seconds() })
		_, _, peak := spread(c.results, func(m measurement) float64 { return m.peakMB })
		fmt.Fprintf(table, "%.0f\t%.0f\t%.0f\t", median, slowest, fastest)
		if peak == 0 {
			fmt.Fprintln(table, "-\t-")
			continue
		}
		fmt.Fprintf(table, "%.1f\t%.0f\n", cpu, peak)
		if !slices.Contains([]string{connect, connectBad, connectEvents, seaTunnel, seaTunnelBad, bento}, c.name) {
			ourPeak = max(ourPeak, peak)
		}
	}
	fmt.Fprintln(table)
	for _, t := range targets {
		own := r.speed(t.name)
		other := r.speed(t.of...)
		if own > 0 && other > 0 {
			fmt.Fprintf(table, "%s\t%.2f of\t%s\tat least %g\t%s\n", t.name, own/other, strings.Join(t.of, " or "), t.least,
				verdict(own/other >= t.least))
		}
	}
	for _, c := range r.contenders {
		if most := mostTrips[c.name]; most > 0 {
			_, trips, _ := spread(c.results, func(m measurement) float64 { return m.tripsPerBatch })
			fmt.Fprintf(table, "%s\t%.2f\tround trips a batch\tat most %g\t%s\n", c.name, trips, most, verdict(trips <= most))
		}
	}
	if ourPeak > 0 {
		fmt.Fprintf(table, "Peak memory\t%.0f MB\t\tunder %d\t%s\n\n", ourPeak, targetPeakMB, verdict(ourPeak < targetPeakMB))
	}
	return table.Flush()
}
