//go:build integration

package chaos

import (
	"context"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/spillway/spillway/internal/telemetry/step"
)

// controller is the broker without which the cluster elects no leaders.
const controller = 0

// partitionsNow returns what a broker says of every partition of the job's topics.
func (g *group) partitionsNow() (all []kadm.PartitionDetail) {
	topics := ask(g.t, "the topics' leaders", func(ctx context.Context) (kadm.TopicDetails, error) {
		return g.box.Admin.ListTopics(ctx, g.feeder.rowTopic, g.feeder.changesTopic, g.box.LetterTopic)
	})
	topics.EachPartition(func(p kadm.PartitionDetail) { all = append(all, p) })
	return all
}

// awaitBrokers returns once no broker is still starting.
func (g *group) awaitBrokers() {
	if g.brokerStarted != nil {
		g.brokerStarted()
		g.brokerStarted = nil
	}
}

// healBrokers returns once every replica is in sync, and each broker leads its share of the partitions.
func (g *group) healBrokers() {
	g.awaitBrokers()
	g.await("the brokers to be in sync", func() bool {
		var misled kadm.TopicsSet
		for _, p := range g.partitionsNow() {
			if len(p.ISR) < len(brokerNames) {
				return false
			}
			if p.Leader != p.Replicas[0] {
				misled.Add(p.Topic, p.Partition)
			}
		}
		if len(misled) > 0 {
			_, _ = g.box.Admin.ElectLeaders(g.t.Context(), kadm.ElectPreferredReplica, misled) // the next look tells
		}
		return len(misled) == 0
	})
}

func (g *group) awaitNewLeaders(broker int) {
	g.await("other brokers to take the lead", func() bool {
		return !slices.ContainsFunc(g.partitionsNow(), func(p kadm.PartitionDetail) bool {
			return p.Leader < 0 || int(p.Leader) == broker+1
		})
	})
}

var (
	// The faults that follow strike while the broker is still starting.
	killBroker = fault{kind: "a broker killed and restarted", strike: func(g *group) {
		g.healBrokers()
		g.atWork()
		victim := g.random.IntN(len(brokerNames))
		g.startFeeding()
		g.brokers.Kill(brokerNames[victim])
		if victim != controller {
			g.awaitNewLeaders(victim)
		}
		g.brokerStarted = g.brokers.Launch(brokerNames[victim])
	}}

	freezeBroker = fault{kind: "a broker frozen until replaced", strike: func(g *group) {
		g.healBrokers()
		g.atWork()
		victim := controller + 1 + g.random.IntN(len(brokerNames)-1)
		g.startFeeding()
		g.brokers.Freeze(brokerNames[victim])
		g.awaitNewLeaders(victim)
		g.brokers.Thaw(brokerNames[victim])
	}}

	crashPooler = fault{kind: "PgBouncer crashed and restarted", strike: func(g *group) {
		g.atWork()
		g.poolers[g.primary()].Kill("pgbouncer")
		g.poolers[g.primary()].Start("pgbouncer")
	}}

	crashPrimary = fault{kind: "the primary crashed and restarted", strike: func(g *group) {
		g.atWork()
		g.pair.CrashPrimary()
		g.reconnect()
	}}

	switchOver = fault{kind: "a planned switchover", strike: func(g *group) {
		g.atWork()
		g.pair.SwitchOver()
		g.reconnect()
		g.feed()
		g.awaitCaughtUp() // while the old primary still answers
		g.pair.RebuildReplica()
	}}

	promoteAtWork = promotion("at work", func(g *group) func() {
		g.feed()
		g.awaitWork()
		g.startFeeding()
		return func() {}
	})

	// No new row shows the members that their positions are wrong.
	promoteWhileIdle = promotion("while idle", func(g *group) func() {
		g.feed()
		g.awaitCaughtUp()
		return func() {}
	})

	// Only the group's offsets remember what was lost.
	promoteWithNewMembers = promotion("with all members killed", func(g *group) func() {
		g.feed()
		g.awaitCaughtUp()
		for _, member := range g.members {
			member.Kill()
		}
		return g.start
	})

	// The claims that fenced the zombie are lost too, so the new primary has its epochs.
	promoteUnderZombie = promotion("with a zombie", func(g *group) func() {
		zombie := g.members[g.spring(step.Batched, syscall.SIGSTOP)]
		g.awaitTakeover()
		return func() { zombie.Signal(syscall.SIGCONT) }
	})
)

// promotion holds the replica back, lets the job commit, and then crashes the primary and promotes the replica.
// meanwhile returns what is to be done just after the promotion.
func promotion(detail string, meanwhile func(*group) (after func())) fault {
	return fault{kind: "a lagging replica promoted", detail: detail, strike: func(g *group) {
		g.pair.HoldReplica()
		after := meanwhile(g)
		reached := g.stored()

		// The members are kept out until the loss has been measured.
		gate := g.sinkProxies[g.pair.Replica()]
		gate.Refuse(true)
		g.pair.FailOver()
		g.reconnect()
		if lost := reached - g.stored(); lost > 0 {
			g.losses = append(g.losses, lost)
		}
		gate.Refuse(false)
		after()

		g.pair.RebuildReplica()
		g.awaitCaughtUp()
		// The group's offsets may be those of before the loss, so they do not show that the letters are stored again.
		g.await("the outbox to empty", func() bool { return g.number("SELECT COUNT(*) FROM spillway_parcels") == 0 })
	}}
}
