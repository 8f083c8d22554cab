//go:build integration

package chaos

import (
	"slices"

	"github.com/spillway/spillway/internal/telemetry/step"
)

// everyFaultOnce is the short run.
func everyFaultOnce() []fault {
	injected := []fault{
		freezeAt(step.RowsWritten),
		freezeAt(step.Committed),
		freezeWithGoodRows,
		killAtRandom,
		freezeAtRandom,
		stopGracefully,
		loseCommitAnswer,
		emptyRedis,
		cutSink,
		cutRedis,
		refuseErrorTable,
		refuseLetters,
		changeType,
		addColumn,
		renameTable,
	}
	for _, at := range steps {
		injected = append(injected, killAt(at))
	}
	return injected
}

// share says how often a costly fault comes in a plan of a thousand.
type share struct {
	fault
	inThousand int
}

// serverFaults are those that harm a server, and so need a site that no other test uses.
func (s site) serverFaults() []share {
	if !s.isCluster() {
		return []share{{crash(s.sql.Name), 10}, {crash("kafka"), 5}, {crash("redis"), 10}}
	}
	shares := []share{
		{promoteAtWork, 12}, {promoteWhileIdle, 6}, {promoteWithNewMembers, 6}, {promoteUnderZombie, 6}, {switchOver, 6},
		{crashPrimary, 6}, {killBroker, 10}, {freezeBroker, 10}, {crash("redis"), 10},
	}
	if len(s.poolers) > 0 {
		shares = append(shares, share{crashPooler, 15})
	}
	return shares
}

// plan returns at least count faults in a random order. A long plan has all that a short one has, and each of the
// faults of servers. A longer one also has a freeze at every step.
func (g *group) plan(count int) []fault {
	injected := everyFaultOnce()
	add := func(f fault, times int) { injected = append(injected, slices.Repeat([]fault{f}, times)...) }
	if count > len(injected) || g.isCluster() {
		for _, s := range g.serverFaults() {
			add(s.fault, max(1, s.inThousand*count/1000))
		}
	}
	for _, s := range []share{
		{changeType, 6}, {addColumn, 6}, {renameTable, 6}, {freezeAtRandom, 10}, {freezeWithGoodRows, 4},
	} {
		add(s.fault, s.inThousand*count/1000)
	}
	if count >= 200 {
		for _, at := range steps {
			add(freezeAt(at), 1)
		}
	}
	for len(injected) < count {
		add(g.commonFault(), 1)
	}
	g.random.Shuffle(len(injected), func(i, j int) { injected[i], injected[j] = injected[j], injected[i] })
	return injected
}

func (g *group) commonFault() fault {
	switch dice := g.random.IntN(100); {
	case dice < 20:
		return killAt(steps[g.random.IntN(len(steps))])
	case dice < 24:
		return killAtRandom
	case dice < 30:
		return stopGracefully
	case dice < 33:
		return refuseErrorTable
	case dice < 36:
		return refuseLetters
	case dice < 56:
		return loseCommitAnswer
	case dice < 78:
		return cutSink
	case dice < 89:
		return cutRedis
	default:
		return emptyRedis
	}
}
