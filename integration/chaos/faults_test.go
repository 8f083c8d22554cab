//go:build integration

package chaos

import (
	"strings"
	"syscall"

	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/internal/telemetry/step"
)

// fault feeds the group and harms it. It returns only once the harm has been done.
type fault struct {
	kind   string
	detail string
	strike func(*group)
}

var steps = []step.Step{
	step.Claimed, step.Batched, step.Fenced, step.RowsWritten, step.BudgetReserved, step.LettersStored, step.PositionSaved,
	step.Committed, step.LettersSent, step.LettersMarked, step.OffsetCommitted,
}

func (g *group) spring(at step.Step, signal syscall.Signal) int {
	if at == step.Claimed {
		g.replace(g.random.IntN(groupSize)) // so that there is something to claim
	}
	g.trap.Set(at, signal)
	if at == step.Claimed {
		g.sinkProxy().LoseCommitAnswer() // in case that member had nothing
	}
	g.feed()
	return g.awaitVictim()
}

func killAt(at step.Step) fault {
	return fault{"killed at a step", string(at), func(g *group) { g.replace(g.spring(at, syscall.SIGKILL)) }}
}

// freezeAt thaws its victim only after the others have done all its work, so that it wakes as a zombie.
func freezeAt(at step.Step) fault {
	return fault{"frozen at a step until replaced", string(at), func(g *group) {
		victim := g.members[g.spring(at, syscall.SIGSTOP)]
		g.checker.checkOffsetsFollowLetters()
		g.awaitTakeover()
		victim.Signal(syscall.SIGCONT)
	}}
}

// A zombie's bad rows would also trip over Redis and over their letters' ids. Its good rows meet only the fence.
var freezeWithGoodRows = fault{kind: "frozen with a clean batch in hand", strike: func(g *group) {
	g.feed()
	g.awaitCaughtUp()
	g.feeder.clean = true
	freezeAt(step.Batched).strike(g)
	g.feeder.clean = false
}}

func (g *group) awaitTakeover() {
	g.await("the group to drop a member", func() bool { return g.groupMembers() < groupSize })
	g.awaitCaughtUp()
}

// atWork feeds the group and returns one of its members once the rows are moving.
func (g *group) atWork() int {
	g.feed()
	g.awaitWork()
	return g.random.IntN(groupSize)
}

func cut(what string, proxy func(*group) *faults.Proxy) fault {
	return fault{kind: what + " connections cut", strike: func(g *group) {
		g.atWork()
		g.await("a connection to cut", func() bool {
			if proxy(g).Cut() > 0 {
				return true
			}
			g.producer.send(g.feeder.next(300))
			return false
		})
	}}
}

// stall breaks something until a member has said so.
func stall(kind, symptom string, set func(g *group, broken bool)) fault {
	return fault{kind: kind, strike: func(g *group) {
		g.awaitCaughtUp()
		complaints := func() (count int) {
			for _, member := range g.members {
				count += strings.Count(member.Log(), symptom)
			}
			return count
		}
		before := complaints()
		set(g, true)
		g.feed()
		g.await("a member to notice", func() bool { return complaints() > before || g.isCaughtUp() })
		g.checker.checkOffsetsFollowLetters()
		set(g, false)
	}}
}

func crash(server string) fault {
	return fault{kind: server + " crashed and restarted", strike: func(g *group) {
		g.atWork()
		g.servers.Kill(server)
		g.servers.Start(server)
		g.reconnect()
	}}
}

var (
	killAtRandom = fault{kind: "killed at random", strike: func(g *group) { g.replace(g.atWork()) }}

	freezeAtRandom = fault{kind: "frozen at random until replaced", strike: func(g *group) {
		victim := g.members[g.atWork()]
		victim.Signal(syscall.SIGSTOP)
		g.awaitTakeover()
		victim.Signal(syscall.SIGCONT)
	}}

	stopGracefully = fault{kind: "stopped with SIGTERM", strike: func(g *group) {
		place := g.atWork()
		g.awaitStarted(g.members[place])
		g.members[place].Stop(syscall.SIGTERM).Expect(0)
		g.replace(place)
	}}

	loseCommitAnswer = fault{kind: "answer to COMMIT lost", strike: func(g *group) {
		before := g.sinkProxy().LostCommitAnswers()
		g.sinkProxy().LoseCommitAnswer()
		g.feed()
		g.await("a COMMIT", func() bool { return g.sinkProxy().LostCommitAnswers() > before })
	}}

	emptyRedis = fault{kind: "Redis emptied", strike: func(g *group) {
		g.atWork()
		if err := g.redis.FlushAll(g.t.Context()).Err(); err != nil {
			g.t.Fatal(err)
		}
	}}

	cutSink  = cut("sink", (*group).sinkProxy)
	cutRedis = cut("Redis", func(g *group) *faults.Proxy { return g.redisProxy })

	refuseErrorTable = stall("error table unreachable", "publish TRANSFORM dead letters",
		func(g *group, broken bool) { g.errorProxies[g.primary()].Refuse(broken) })

	refuseLetters = stall("dead-letter topic refusing", "dead-letter topic", func(g *group, broken bool) {
		limit := "1048588"
		if broken {
			limit = "100"
		}
		g.awaitBrokers()
		g.box.SetTopicConfig(g.box.LetterTopic, "max.message.bytes", limit)
	})
)
