//go:build integration

package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

const groupSize = 3

// group is a running job, and the means to harm it.
type group struct {
	t       *testing.T
	random  *rand.Rand
	servers *faults.Servers
	box     *e2e.Sandbox
	feeder  feeder
	trap    *faults.Trap
	members []*e2e.Process
	checker *checker
	redis   *redis.Client
	// Members reach the sink, the error table and Redis through these.
	sinkProxy, errorProxy, redisProxy *faults.Proxy
	// rowsPerFault is how much is fed around each fault, so that it strikes work in progress.
	rowsPerFault int
}

// newGroup sets a job up; handlers is more text for its env block.
func newGroup(t *testing.T, servers *faults.Servers, database, table, handlers string) *group {
	g := &group{t: t, random: rand.New(rand.NewPCG(*seed, 1)), servers: servers, trap: faults.NewTrap(t)}
	g.feeder.random = rand.New(rand.NewPCG(*seed, 2))
	redisURL, err := url.Parse(servers.Address("redis"))
	if err != nil {
		t.Fatal(err)
	}
	g.redis = redis.NewClient(&redis.Options{Addr: redisURL.Host})
	t.Cleanup(func() { _ = g.redis.Close() })
	g.redisProxy = faults.NewProxy(t, redisURL.Host)
	g.box = e2e.New(t, e2e.Options{
		Kafka: servers.Address("kafka"), SQL: testenv.Server{Name: database, URL: servers.Address(database)},
		Redis: "redis://" + g.redisProxy.Address(), Partitions: partitions,
	})
	g.box.Exec(table)
	g.box.CreateTopic(g.box.LetterTopic, 2, nil)
	g.sinkProxy = faults.NewProxy(t, g.box.Address)
	g.errorProxy = faults.NewProxy(t, g.box.Address)

	// Under another address the error table counts as remote, so letters take both ways to it.
	const plaintext = "?useSSL=false"
	g.box.Address = g.errorProxy.Address()
	remote := g.box.Connection(plaintext)
	g.box.Address = g.sinkProxy.Address()
	g.box.WriteJob(e2e.Job{
		Streaming: true, URLParameters: plaintext, Transform: validator, Sink: `table = "t", batch_size = 500`,
		Env:    fmt.Sprintf("transform_error_handler { sink { %s } }\n%s", remote, handlers),
		Source: "schema = auto, kafka.config { session.timeout.ms = 3000 }",
	})
	g.checker = newChecker(t, g.box)
	return g
}

func (g *group) start() {
	g.members = nil
	for range groupSize {
		g.members = append(g.members, g.box.StartMember(g.trap.Env()))
	}
}

func (g *group) feed() { g.box.ProduceRecords(g.feeder.next(g.rowsPerFault)...) }

// await waits for a condition, and ends the test if a member gives up meanwhile.
func (g *group) await(what string, holds func() bool) {
	g.t.Helper()
	e2e.Eventually(g.t, what, func() bool {
		for _, member := range g.members {
			if member.Exited() && member.Wait().Exit >= 0 {
				g.t.Fatalf("member %d exited by itself with code %d", member.Pid(), member.Wait().Exit)
			}
		}
		return holds()
	})
}

func (g *group) awaitCaughtUp() {
	g.t.Helper()
	g.await("the group to catch up", g.isCaughtUp)
}

func (g *group) isCaughtUp() bool { return slices.Equal(g.box.Committed(), g.box.Ends(g.box.Name)) }

// awaitWork returns once something more has been committed, or nothing is left to commit.
func (g *group) awaitWork() {
	g.t.Helper()
	before := g.box.Committed()
	g.await("a commit", func() bool {
		now := g.box.Committed()
		return !slices.Equal(now, before) || slices.Equal(now, g.box.Ends(g.box.Name))
	})
}

// awaitVictim returns the place of the member that has sprung the trap.
func (g *group) awaitVictim() int {
	g.t.Helper()
	var pid int
	g.await("the trap to spring", func() (sprung bool) {
		pid, sprung = g.trap.Victim()
		return sprung
	})
	return slices.IndexFunc(g.members, func(member *e2e.Process) bool { return member.Pid() == pid })
}

// awaitStarted returns once a member handles signals.
func (g *group) awaitStarted(member *e2e.Process) {
	g.t.Helper()
	g.await("a member to start", func() bool { return strings.Contains(member.Log(), "msg=starting") })
}

func (g *group) replace(place int) {
	g.members[place].Kill()
	g.members[place] = g.box.StartMember(g.trap.Env())
}

func (g *group) stop() {
	g.t.Helper()
	for _, member := range g.members {
		g.awaitStarted(member)
	}
	for _, member := range g.members {
		member.Stop(syscall.SIGTERM).Expect(0)
	}
}
