//go:build integration

package chaos

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/internal/telemetry/step"
)

var (
	seed       = flag.Uint64("seed", 1, "seed of the rows and the faults")
	faultCount = flag.Int("faults", 0, "faults to inject; each kind once if fewer")
	databases  = flag.String("databases", defaultDatabases(), "the servers to write to, in turn")
	rowCount   = flag.Int("rows", 60_000, "rows to feed")
)

func defaultDatabases() string {
	if e2e.WholeMatrix() {
		return "mysql,mariadb,postgres"
	}
	return "postgres"
}

func TestMain(m *testing.M) { e2e.Main(m, faults.MindTraps) }

// Limits that are never reached still make every bad row ask Redis.
const generousLimits = "error_handler { max_error_records = 100000000, max_error_ratio = 0.9, " +
	"max_error_ratio_min_records = 100 }"

func TestChaos(t *testing.T) {
	names := strings.Split(*databases, ",")
	servers := faults.StartServers(t, append(names, "kafka", "redis")...)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			if *faultCount == 0 { // a long run crashes the servers that they share
				t.Parallel()
			}
			t.Run("EveryRowIsInOnePlaceOnce", func(t *testing.T) {
				g := newGroup(t, servers, name, keylessTable, generousLimits)
				g.endure(g.plan(*faultCount), *rowCount)
			})
			t.Run("RedeliveryMakesNoFalseDuplicate", func(t *testing.T) {
				g := newGroup(t, servers, name, strings.Replace(keylessTable, "NOT NULL", "PRIMARY KEY", 1), generousLimits)
				g.endure([]fault{loseCommitAnswer, killAt(step.Committed), freezeAt(step.Committed)}, 9000)
			})
			t.Run("ABudgetIsNeverOverspent", func(t *testing.T) { testBudgetUnderFaults(t, servers, name) })
		})
	}
}

func (g *group) endure(injected []fault, rows int) {
	began := time.Now()
	g.rowsPerFault = (rows + len(injected) - 1) / len(injected)
	g.start()
	g.await("the group to form", func() bool { return g.box.Status().Members == groupSize })
	struck := map[string]int{}
	for i, f := range injected {
		g.t.Logf("%4.0fs fault %d: %s %s", time.Since(began).Seconds(), i+1, f.kind, f.detail)
		f.strike(g)
		struck[f.kind]++
		g.checker.checkOffsetsFollowLetters()
	}
	g.awaitCaughtUp()
	g.stop()
	g.checker.checkAll()
	e2e.ExpectAgreement(g.t, g.box.JobFile, map[string]int{"t": len(g.checker.good)})

	for _, kind := range slices.Sorted(maps.Keys(struck)) {
		g.t.Logf("%4d %s", struck[kind], kind)
	}
	g.t.Logf("seed %d, %d faults in %s: %+v, %+v; the topic repeated %d letters under their own ids", *seed, len(injected),
		time.Since(began).Round(time.Second), g.checker.ledger(), g.checker.found, g.checker.redelivered)
}

// A member dies with allowance reserved, and Redis forgets everything, while the group runs into its limit.
func testBudgetUnderFaults(t *testing.T, servers *faults.Servers, database string) {
	const limit = 150
	g := newGroup(t, servers, database, keylessTable, "sink_error_handler { max_error_records = 150 }")
	g.rowsPerFault = 4000
	g.start()
	g.await("the group to form", func() bool { return g.box.Status().Members == groupSize })
	for _, f := range []fault{killAt(step.BudgetReserved), emptyRedis, loseCommitAnswer, killAt(step.PositionSaved)} {
		f.strike(g)
	}
	g.awaitCaughtUp()

	g.rowsPerFault = 20_000
	victim := g.spring(step.BudgetReserved, syscall.SIGKILL)
	if err := g.redis.FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	for place, member := range g.members {
		if place != victim {
			member.Wait().Expect(3, "max_error_records")
		}
	}
	spent := func() int { return len(g.box.Rows("SELECT 1 FROM errors WHERE error_stage = 'SINK'")) }
	if spent() > limit {
		t.Errorf("%d rows were rejected under a limit of %d", spent(), limit)
	}
	// What the dead member had reserved is given back once its partitions are claimed.
	g.box.StartMember().Wait().Expect(3, "max_error_records")
	e2e.Equal(t, "rows rejected after a restart", spent(), limit)
}
