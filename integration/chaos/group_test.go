//go:build integration

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

const groupSize = 3

// group is a running job, and the means to harm it.
type group struct {
	site
	t        *testing.T
	random   *rand.Rand
	box      *e2e.Sandbox
	feeder   feeder
	producer *producer
	trap     *faults.Trap
	members  []*e2e.Process
	checker  *checker
	redis    *redis.Client
	// Members reach Redis, and the sink and the error table on each node, through these.
	redisProxy                *faults.Proxy
	sinkProxies, errorProxies []*faults.Proxy
	// rowsPerFault is how much is fed around each fault, so that it strikes work in progress.
	rowsPerFault int
	// brokerStarted, unless nil, waits for a broker that is starting.
	brokerStarted func()
	// losses has, for each promotion that lost commits, how many messages they were known to cover.
	losses []int64
}

const sourceTemplate = `topic = null
    tables_configs = [{ topic = %q, schema = auto }, { topic = %q, format = debezium_json, schema = auto }]
    kafka.config { session.timeout.ms = 3000 }`

// The change events name their table, k. The other rows have only their topic's name.
const renameTemplate = `
  TableRename { replacements_with_regex = [{ replace_from = %q, replace_to = t }] }`

// newGroup sets a job up; handlers is more text for its env block.
func newGroup(t *testing.T, s site, table, handlers string) *group {
	g := &group{site: s, t: t, random: rand.New(rand.NewPCG(*seed, 1)), trap: faults.NewTrap(t)}
	g.redis = redis.NewClient(&redis.Options{Addr: s.servers.HostPort("redis")})
	t.Cleanup(func() { _ = g.redis.Close() })
	g.redisProxy = faults.NewProxy(t, s.servers.HostPort("redis"))
	g.box = e2e.New(t, e2e.Options{
		Kafka: s.kafka[0], SQL: s.sql, Redis: "redis://" + g.redisProxy.Address(),
		Partitions: partitions, TopicConfigs: s.topicConfigs(),
	})
	t.Cleanup(g.awaitBrokers)
	g.feeder = feeder{
		random: rand.New(rand.NewPCG(*seed, 2)), rowTopic: g.box.Name, changesTopic: g.box.Name + ".changes",
		keys: max(500, *rowCount/100),
	}
	g.box.Exec(table, keyedTable)
	g.box.CreateTopic(g.feeder.changesTopic, partitions, s.topicConfigs())
	g.box.CreateTopic(g.box.LetterTopic, 2, s.topicConfigs())

	// Under another address the error table counts as remote, so letters take both ways to it.
	const plaintext = "?useSSL=false"
	g.errorProxies, g.box.Address = newProxies(t, s.hosts)
	remote := g.box.Connection(plaintext)
	g.sinkProxies, g.box.Address = newProxies(t, s.hosts)
	g.box.Kafka = strings.Join(s.kafka, ",")
	g.box.WriteJob(e2e.Job{
		Streaming: true, URLParameters: plaintext,
		Transform: validator + fmt.Sprintf(renameTemplate, g.feeder.rowTopic),
		Sink:      `table = "${table_name}", tables = [t, k], batch_size = 500`,
		Env:       fmt.Sprintf("transform_error_handler { sink { %s } }\n%s", remote, handlers),
		Source:    fmt.Sprintf(sourceTemplate, g.feeder.rowTopic, g.feeder.changesTopic),
	})
	g.producer = newProducer(t, s.kafka)
	g.checker = newChecker(t, g.box, s.kafka, g.feeder.rowTopic, g.feeder.changesTopic)
	return g
}

// newProxies also returns their addresses, as a URL lists them.
func newProxies(t *testing.T, hosts []string) (proxies []*faults.Proxy, list string) {
	var addresses []string
	for _, host := range hosts {
		proxy := faults.NewProxy(t, host)
		proxies = append(proxies, proxy)
		addresses = append(addresses, proxy.Address())
	}
	return proxies, strings.Join(addresses, ",")
}

func (g *group) sinkProxy() *faults.Proxy { return g.sinkProxies[g.primary()] }

// reconnect drops the test's own connections to a database that has crashed or moved.
func (g *group) reconnect() {
	g.box.DB.SetMaxIdleConns(0)
	g.box.DB.SetMaxIdleConns(1)
}

func (g *group) start() {
	g.members = nil
	for range groupSize {
		g.members = append(g.members, g.box.StartMember(g.trap.Env()))
	}
}

func (g *group) feed() {
	g.producer.send(g.feeder.next(g.rowsPerFault))
	g.producer.flush()
}

// startFeeding sends some more rows, and does not wait for Kafka.
func (g *group) startFeeding() { g.producer.send(g.feeder.next(g.rowsPerFault / 2)) }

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

// isCaughtUp asks the database too, since after lost commits the group's offsets are ahead of it.
func (g *group) isCaughtUp() bool {
	ends := g.producer.flush()
	return maps.Equal(groupOffsets(g.t, g.box), ends) && g.stored() == ends.sum()
}

// stored returns how many messages the database's positions have passed. It only paces the test.
func (g *group) stored() int64 {
	return g.number("SELECT COALESCE(SUM(next_offset), 0) FROM spillway_positions")
}

func (g *group) number(query string) (n int64) {
	g.t.Helper()
	if err := g.box.DB.QueryRowContext(g.t.Context(), query).Scan(&n); err != nil {
		g.t.Fatal(query, err)
	}
	return n
}

// awaitWork returns once something more has been committed, or nothing is left to commit.
func (g *group) awaitWork() {
	g.t.Helper()
	before := g.stored()
	end := g.producer.flush().sum()
	g.await("a commit", func() bool {
		now := g.stored()
		return now != before || now == end
	})
}

func (g *group) groupMembers() int {
	described := ask(g.t, "the group's members", func(ctx context.Context) (kadm.DescribedGroup, error) {
		groups, err := g.box.Admin.DescribeGroups(ctx, g.box.Group)
		return groups[g.box.Group], cmp.Or(err, groups.Error())
	})
	return len(described.Members)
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
