package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	limit         = "One bulk load"
	clean         = "Clean"
	noInfile      = "Clean, local_infile off"
	onePercent    = "1% bad"
	tenPercent    = "10% bad"
	triggered     = "Trigger, clean"
	refused       = "Trigger, 1% refused"
	upserts       = "Upserts, half updates"
	streamed      = "Change stream"
	alternating   = "Inserts and deletes in turn"
	hot           = "One hot key with a version"
	oneTable      = "Upserts, one table"
	manyTables    = "Upserts, many tables"
	near          = "Upserts through a relay"
	nearBad       = "The same, 1% bad"
	far           = "Upserts, 10 ms away"
	events        = "Debezium's JSON"
	connectEvents = "Kafka Connect, Debezium's JSON"
	avro          = "Avro"
	judged        = "1% bad, windows and alerts"
	chained       = "Extract, Sql and Lookup"
	connect       = "Kafka Connect"
	connectBad    = "Kafka Connect, 1% bad"
	seaTunnel     = "SeaTunnel"
	seaTunnelBad  = "SeaTunnel, 1% bad"
	bento         = "Bento"
	baseline      = "Baseline"
	baselineOne   = "Baseline, 1% bad"
	baselineTen   = "Baseline, 10% bad"
)

// baselineShare is the part of the rows that the baseline reads of a dirty topic, as all would take it a quarter of an
// hour.
const baselineShare = 100

// eventShare is the same for Debezium's events, which are fifteen times as large.
const eventShare = 4

type runner func(context.Context, *database, *topic) (measurement, error)

type contender struct {
	name    string
	reads   workload
	run     runner
	results []measurement
	// stopped is why it has no results.
	stopped *stopError
}

// speeds returns the rows a second of the slowest, the median and the fastest round.
func (c *contender) speeds() (least, median, most float64) {
	return spread(c.results, func(m measurement) float64 { return float64(c.reads.rows) / m.took.Seconds() })
}

// race is all the contenders on one database.
type race struct {
	on         *database
	contenders []*contender
}

// speed is the best median among the named contenders, or zero if none has run to the end.
func (r race) speed(names ...string) (best float64) {
	for _, c := range r.contenders {
		if slices.Contains(names, c.name) && len(c.results) > 0 {
			_, median, _ := c.speeds()
			best = max(best, median)
		}
	}
	return best
}

func (s *stage) newRace(d *database) race {
	spillway := func(v variant) runner {
		return func(ctx context.Context, d *database, t *topic) (measurement, error) { return s.runJob(ctx, d, t, v) }
	}
	all := orders(s.rows)
	few := orders(s.rows / baselineShare)
	refusals := all.withBad(100)
	binary := all
	refusals.refused = true
	binary.avro = true
	spreadOut := all
	spreadOut.tables = s.tables
	tooLong := all.withBad(100)
	tooLong.noDuplicates = true
	contenders := []*contender{
		{name: limit, reads: all, run: loadInBulk},
		{name: clean, reads: all, run: spillway(variant{})},
		{name: noInfile, reads: all, run: spillway(variant{urlParameters: "&allowLoadLocalInfile=false"})},
		{name: onePercent, reads: all.withBad(100), run: spillway(variant{})},
		{name: judged, reads: all.withBad(100), run: spillway(variant{more: windowsAndAlerts})},
		{name: tenPercent, reads: all.withBad(10), run: spillway(variant{})},
		{name: triggered, reads: all, run: spillway(variant{setUp: d.trigger})},
		{name: refused, reads: refusals, run: spillway(variant{setUp: d.trigger})},
		{name: upserts, reads: all, run: spillway(variant{isKeyed: true, isHalfStored: true})},
		{name: streamed, reads: all.with(stream), run: spillway(variant{isKeyed: true})},
		{
			name:  alternating,
			reads: all.with(inTurn),
			run:   spillway(variant{isKeyed: true, sink: "delete_on_tombstone = true"}),
		},
		{name: hot, reads: all.with(hotKey), run: spillway(variant{isKeyed: true, sink: "version_field = quantity"})},
		{name: oneTable, reads: all, run: spillway(variant{isKeyed: true})},
		{name: manyTables, reads: spreadOut, run: spillway(variant{isKeyed: true})},
		{name: near, reads: all, run: spillway(variant{isKeyed: true, isRelayed: true})},
		{name: nearBad, reads: tooLong, run: spillway(variant{isKeyed: true, isRelayed: true})},
		{name: far, reads: all, run: spillway(variant{isKeyed: true, isRelayed: true, delay: oneWay})},
		{name: events, reads: orders(s.rows / eventShare).with(debezium), run: spillway(variant{isKeyed: true})},
		{name: connectEvents, reads: orders(s.rows / eventShare).with(debezium), run: s.runConnect},
		{name: avro, reads: binary, run: spillway(variant{})},
		{name: chained, reads: all, run: spillway(variant{more: chain, setUp: fillProducts()})},
		{name: connect, reads: all, run: s.runConnect},
		{name: connectBad, reads: all.withBad(100), run: s.runConnect},
		{name: seaTunnel, reads: all, run: s.runSeaTunnel},
		{name: seaTunnelBad, reads: all.withBad(100), run: s.runSeaTunnel},
		{name: bento, reads: all, run: s.runBento},
		{name: baseline, reads: orders(s.rows / 5), run: s.runBaseline},
		{name: baselineOne, reads: few.withBad(100), run: s.runBaseline},
		{name: baselineTen, reads: few.withBad(10), run: s.runBaseline},
	}
	return race{on: d, contenders: slices.DeleteFunc(contenders, func(c *contender) bool {
		return !s.only.MatchString(c.name) || c.name == noInfile && d.server != onMySQL
	})}
}

func loadInBulk(ctx context.Context, d *database, t *topic) (measurement, error) {
	if err := d.renew(ctx, nil); err != nil {
		return measurement{}, err
	}
	began := time.Now()
	if err := d.load(ctx, d.DB, bytes.NewReader(t.all)); err != nil {
		return measurement{}, err
	}
	return measurement{took: time.Since(began)}, d.verify(ctx, t.want)
}

func compareSpeeds(ctx context.Context, s *stage) error {
	var races []race
	for _, d := range s.databases {
		r := s.newRace(d)
		for _, c := range r.contenders {
			if _, err := s.topic(ctx, c.reads); err != nil {
				return err
			}
		}
		for round := range s.rounds {
			for turn := range r.contenders {
				if err := s.takeTurn(ctx, d, r.contenders[(turn+round)%len(r.contenders)]); err != nil {
					return err
				}
			}
		}
		if err := errors.Join(d.drop(ctx), r.report(s.rounds)); err != nil {
			return err
		}
		races = append(races, r)
	}
	return os.WriteFile(s.chart, drawChart(races), 0o644)
}

func (s *stage) takeTurn(ctx context.Context, d *database, c *contender) error {
	if c.stopped != nil {
		return nil //nolint:nilerr // that a peer stops at bad rows is a result
	}
	result, err := c.run(ctx, d, s.topics[c.reads])
	if errors.As(err, &c.stopped) && c.reads.badEvery > 0 {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s, %s: %w", d, c.name, err)
	}
	c.results = append(c.results, result)
	fmt.Fprintf(os.Stderr, "%s, round %d: %s: %s\n", d, len(c.results), c.name, result.took.Round(time.Millisecond))
	return nil
}
