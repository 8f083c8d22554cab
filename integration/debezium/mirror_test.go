//go:build integration

package debezium

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// kills is how often a member dies while it mirrors.
const kills = 4

// mirrorAndCompare copies into an empty database, with members that are killed at random.
func mirrorAndCompare(t *testing.T, s servers, c *connector, target *e2e.Database) {
	refuseHiddenCascades(t, s, c, target)
	tables := slices.DeleteFunc(slices.Clone(c.tables), func(table table) bool { return table.has(sharedTopic) })
	job := func(mode string, member int) string {
		source := fmt.Sprintf("kafka.config { group.instance.id = m%d, session.timeout.ms = 6000, "+
			"heartbeat.interval.ms = 300 }", member)
		return writeJob(t, s, c, target, tables, jobOptions{mode: mode, source: source, sink: "batch_size = 50"})
	}
	start := func(member int) *e2e.Process {
		return e2e.Start(t, e2e.Command{Args: []string{"run", job("STREAMING", member)}})
	}
	random := rand.New(rand.NewPCG(*seed, 1))
	members := []*e2e.Process{start(0), start(1)}
	for kill := range kills {
		awaitTables(t, target, 1+(kill*len(tables)+random.IntN(len(tables)))/(kills+1))
		victim := random.IntN(len(members))
		members[victim].Kill()
		members[victim] = start(victim)
	}
	awaitTables(t, target, len(tables))
	for _, member := range members {
		member.Kill()
		t.Logf("a member's peak memory was %d MB", member.PeakMemory()>>20)
	}
	finishJob(t, c, job("BATCH", 0), tables)

	cells := 0
	for _, table := range tables {
		if table.has(sameKind) && target.Server != c.source.Server {
			table.columns = table.columns[:table.keys] // the two servers spell its other values differently
		}
		cells += compare(t, c.source, target, table, madeReading(c.source.Server, target.Server))
	}
	t.Logf("compared %d cells", cells)
}

// awaitTables waits for as long as the job goes on making tables.
func awaitTables(t *testing.T, db *e2e.Database, want int) {
	count := func() int {
		return len(slices.DeleteFunc(db.Tables(), func(name string) bool { return strings.HasPrefix(name, "spillway_") }))
	}
	for have := count(); have < want; have = count() {
		e2e.Eventually(t, fmt.Sprint("more than ", have, " tables"), func() bool { return count() > have })
	}
}

// madeReading adapts the readings to the columns that get another type than a person would choose. Debezium does not
// say that they are more than text, bytes or a struct.
func madeReading(source, target testenv.Server) func(column, reading) reading {
	bothPostgres := source.IsPostgres() && target.IsPostgres()
	return func(c column, r reading) reading {
		own, _, _ := strings.Cut(c.own, " ")
		switch {
		case own == "point" && source != target:
			r.mysql = "CONCAT(JSON_EXTRACT(?, '$.x') + 0, ' ', JSON_EXTRACT(?, '$.y') + 0)"
			r.postgres = "(? ->> 'x')::float8 || ' ' || (? ->> 'y')::float8"
		case own == "char(5)" && source.IsPostgres(): // which sends the padding
			r.mysql = "RTRIM(?)"
			r.postgres = "RTRIM(?)"
		case own == "interval" && !bothPostgres:
			r.tidy = isoAsClock
		case !bothPostgres:
		case own == "address":
			r.postgres = "convert_from(?, 'UTF8')"
		case own == "box":
			r.postgres = "convert_from(?, 'UTF8')::box::text"
		case own == "varbit(20)": // which Debezium sends like a bit(20), with no length for the value
			r.postgres = "ltrim(?::text, '0')"
		case own == "bit(1)":
			r.postgres = "?::int::text"
		case own == "money", own == "inet", own == "inet[]":
			r.postgres = "?::text::" + own + "::text"
		}
		return r
	}
}

var isoInterval = regexp.MustCompile(`^P0Y0M0DT(-?\d+)H(-?\d+)M(-?[\d.]+)S$`)

// isoAsClock spells an interval of hours as PostgreSQL does.
func isoAsClock(text string) string {
	parts := isoInterval.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	sign := ""
	if strings.Contains(text, "-") {
		sign = "-"
	}
	twoDigits := func(part string) string {
		part = strings.TrimPrefix(part, "-")
		if whole, _, _ := strings.Cut(part, "."); len(whole) == 1 {
			return "0" + part
		}
		return part
	}
	return withoutTrailingZeros(sign + twoDigits(parts[1]) + ":" + twoDigits(parts[2]) + ":" + twoDigits(parts[3]))
}

// refuseHiddenCascades expects a job to stop rather than make a table that could not repeat the source's cascades.
func refuseHiddenCascades(t *testing.T, s servers, c *connector, kind *e2e.Database) {
	family := slices.DeleteFunc(slices.Clone(c.tables), func(table table) bool { return !table.has(sharedTopic) })
	if len(family) == 0 {
		return
	}
	target := e2e.NewDatabase(t, kind.Server)
	stopped := e2e.Run(t, "run", writeJob(t, s, c, target, family, jobOptions{mode: "BATCH"})).Expect(1)
	e2e.Contains(t, "the error", stopped.Stderr, "order_lines to orders cascades", "foreign_keys = IGNORE")
	finishJob(t, c, writeJob(t, s, c, target, family, jobOptions{mode: "BATCH", sink: "foreign_keys = IGNORE"}), family)
	compare(t, c.source, target, family[0], madeReading(c.source.Server, target.Server))
}
