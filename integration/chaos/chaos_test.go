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
	rowCount   = flag.Int("rows", 60_000, "rows to feed, at least")
	cluster    = flag.Bool("cluster", false, "use three brokers, a replica and PgBouncer; for postgres18 and mysql")
)

func defaultDatabases() string {
	if e2e.WholeMatrix() {
		return "mysql,mariadb,postgres"
	}
	return "postgres"
}

func TestMain(m *testing.M) {
	flag.DurationVar(&e2e.Patience, "patience", e2e.Patience, "how long anything is waited for")
	e2e.Main(m, faults.MindTraps)
}

// Limits that are never reached still make every bad row ask Redis.
const generousLimits = "error_handler { max_error_records = 100000000, max_error_ratio = 0.9, " +
	"max_error_ratio_min_records = 100 }"

func TestChaos(t *testing.T) {
	names := strings.Split(*databases, ",")
	var servers *faults.Servers
	if !*cluster {
		servers = faults.StartServers(t, append(names, "kafka", "redis")...)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			if *cluster {
				testChaos(t, startCluster(t, name))
				return
			}
			if *faultCount == 0 { // a long run crashes the servers that they share
				t.Parallel()
			}
			testChaos(t, smallSite(servers, name))
		})
	}
}

func testChaos(t *testing.T, s site) {
	t.Run("EveryRowIsInOnePlaceOnce", func(t *testing.T) {
		g := newGroup(t, s, keylessTable, generousLimits)
		g.endure(g.plan(*faultCount), *rowCount)
		if !t.Failed() {
			g.checker.expectToFindTampering()
		}
	})
	t.Run("RedeliveryMakesNoFalseDuplicate", func(t *testing.T) {
		g := newGroup(t, s, strings.Replace(keylessTable, "NOT NULL", "PRIMARY KEY", 1), generousLimits)
		g.endure([]fault{loseCommitAnswer, killAt(step.Committed), freezeAt(step.Committed)}, 9000)
	})
	t.Run("ABudgetIsNeverOverspent", func(t *testing.T) { testBudgetUnderFaults(t, s) })
}

// faultsInAStretch is how often a long run lets the job catch up, and checks its tables.
const faultsInAStretch = 50

// tally is what the faults of one kind came to.
type tally struct {
	count int
	took  time.Duration
}

func (g *group) endure(injected []fault, rows int) {
	began := time.Now()
	g.rowsPerFault = (rows + len(injected) - 1) / len(injected)
	g.start()
	g.await("the group to form", func() bool { return g.box.Status().Members == groupSize })
	struck := map[string]tally{}
	for i, f := range injected {
		g.t.Logf("%4.0fs fault %d: %s %s", time.Since(began).Seconds(), i+1, f.kind, f.detail)
		at := time.Now()
		f.strike(g)
		g.checker.checkOffsetsFollowLetters()
		struck[f.kind] = tally{count: struck[f.kind].count + 1, took: struck[f.kind].took + time.Since(at)}
		if done := i + 1; done%faultsInAStretch == 0 && done < len(injected) {
			g.awaitBrokers()
			g.awaitCaughtUp()
			g.checker.checkSoFar()
			g.t.Logf("progress: %d of %d faults in %s: %+v, %+v", done, len(injected), time.Since(began).Round(time.Second),
				g.checker.want.ledger(), g.checker.found)
		}
		if g.t.Failed() {
			g.t.FailNow()
		}
	}
	g.awaitCaughtUp()
	g.awaitBrokers()
	g.stop()
	g.checker.checkAll()
	g.checkLossesWereTold(struck[promoteAtWork.kind].count)
	want := &g.checker.want
	e2e.ExpectAgreement(g.t, g.box.JobFile, map[string]int{"t": want.inserted, "k": len(want.keyed)})

	for _, kind := range slices.Sorted(maps.Keys(struck)) {
		g.t.Logf("%4d %s, in %s", struck[kind].count, kind, struck[kind].took.Round(time.Second))
	}
	g.t.Logf("%d inserts, %d upserts and %d deletes, which left %d keys", want.inserted, want.upserted, want.deleted,
		len(want.keyed))
	g.t.Logf("seed %d, %d faults in %s: %+v, %+v; the topic repeated %d letters under their own ids", *seed, len(injected),
		time.Since(began).Round(time.Second), want.ledger(), g.checker.found, g.checker.redelivered)
}

// checkLossesWereTold compares the losses that the test has measured with the job's activity log.
func (g *group) checkLossesWereTold(promotions int) {
	told := int(g.number("SELECT COUNT(*) FROM spillway_activity WHERE note LIKE '%lost commits%'"))
	if told < len(g.losses) || told > promotions {
		g.t.Errorf("the job has announced %d losses, but %d of %d promotions lost commits", told, len(g.losses), promotions)
	}
	if promotions == 0 {
		return
	}
	if len(g.losses) == 0 {
		g.t.Error("no promotion has lost a commit")
	}
	g.t.Logf("%d of %d promotions lost commits, of so many messages: %v; the job announced %d losses", len(g.losses),
		promotions, g.losses, told)
}

// A member dies with allowance reserved, and Redis forgets everything, while the group runs into its limit.
func testBudgetUnderFaults(t *testing.T, s site) {
	const limit = 150
	g := newGroup(t, s, keylessTable, "sink_error_handler { max_error_records = 150 }")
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
