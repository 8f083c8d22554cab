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
	detail step.Step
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
		g.sinkProxy.LoseCommitAnswer() // in case that member had nothing
	}
	g.feed()
	return g.awaitVictim()
}

func killAt(at step.Step) fault {
	return fault{"killed at a step", at, func(g *group) { g.replace(g.spring(at, syscall.SIGKILL)) }}
}

// freezeAt thaws its victim only after the others have done all its work, so that it wakes as a zombie.
func freezeAt(at step.Step) fault {
	return fault{"frozen at a step until replaced", at, func(g *group) {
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
	g.await("the group to drop a member", func() bool { return g.box.GroupMembers(g.box.Group) < groupSize })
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
			g.box.ProduceRecords(g.feeder.next(300)...)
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
		g.await("the test's own connections", func() bool {
			_, err := g.box.Admin.FetchOffsets(g.t.Context(), g.box.Group)
			return err == nil && g.box.DB.PingContext(g.t.Context()) == nil
		})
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
		before := g.sinkProxy.LostCommitAnswers()
		g.sinkProxy.LoseCommitAnswer()
		g.feed()
		g.await("a COMMIT", func() bool { return g.sinkProxy.LostCommitAnswers() > before })
	}}

	emptyRedis = fault{kind: "Redis emptied", strike: func(g *group) {
		g.atWork()
		if err := g.redis.FlushAll(g.t.Context()).Err(); err != nil {
			g.t.Fatal(err)
		}
	}}

	cutSink  = cut("sink", func(g *group) *faults.Proxy { return g.sinkProxy })
	cutRedis = cut("Redis", func(g *group) *faults.Proxy { return g.redisProxy })

	refuseErrorTable = stall("error table unreachable", "publish TRANSFORM dead letters",
		func(g *group, broken bool) { g.errorProxy.Refuse(broken) })

	refuseLetters = stall("dead-letter topic refusing", "dead-letter topic", func(g *group, broken bool) {
		limit := "1048588"
		if broken {
			limit = "100"
		}
		g.box.SetTopicConfig(g.box.LetterTopic, "max.message.bytes", limit)
	})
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

// plan returns at least count faults in a random order. A long plan has all that a short one has,
// a freeze at every step, and crashes of the servers.
func (g *group) plan(count int) []fault {
	injected := everyFaultOnce()
	if count > len(injected) {
		injected = append(injected, crash(g.box.Server.Name), crash(g.box.Server.Name), crash("kafka"), crash("redis"),
			crash("redis"))
		injected = append(injected, changeType, changeType, addColumn, addColumn, renameTable, renameTable)
		for _, at := range steps {
			injected = append(injected, freezeAt(at))
		}
	}
	common := []fault{
		killAtRandom,
		stopGracefully,
		loseCommitAnswer,
		loseCommitAnswer,
		emptyRedis,
		cutSink,
		cutSink,
		cutRedis,
		refuseErrorTable,
		refuseLetters,
	}
	for len(injected) < count {
		switch dice := g.random.IntN(100); {
		case dice < 30:
			injected = append(injected, killAt(steps[g.random.IntN(len(steps))]))
		case dice < 35:
			injected = append(injected, freezeAtRandom)
		default:
			injected = append(injected, common[g.random.IntN(len(common))])
		}
	}
	g.random.Shuffle(len(injected), func(i, j int) { injected[i], injected[j] = injected[j], injected[i] })
	return injected
}
