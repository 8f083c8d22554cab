//go:build integration

package security

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

// The least rights, as docs/security.md gives them.
const (
	leastACL     = "~spillway:v1:* +eval +evalsha +exists +hget +hset +expire +time"
	forSentinels = " +info"
	forACluster  = " +info +cluster|shards +asking"
	onASentinel  = "+sentinel|get-master-addr-by-name +sentinel|sentinels +subscribe +ping &+switch-master " +
		"&+replica-reconf-done"
)

// nodeSettings allow TLS alone, with a client certificate.
const nodeSettings = `port 0
tls-port %d
tls-cert-file @server.crt
tls-key-file @server.key
tls-ca-cert-file @ca.crt
tls-replication yes
requirepass PW-admin
user spillway on >PW %s
`

const (
	replicating = "masterauth PW-admin\nrepl-diskless-sync-delay 0\n"
	asSpillway  = `user = spillway, password = PW, ca_file = "@ca.crt", cert_file = "@client.crt", key_file = "@client.key"` + "\n"
)

// The client would print each try at a server that is still starting.
func init() { logging.Disable() }

// node is a redis-server, as its administrator sees it.
type node struct {
	*redis.Client
	t    *testing.T
	port int
	kill func()
}

func startNode(t *testing.T, p pki, port int, rights, more string, flags ...string) *node {
	t.Helper()
	n := &node{
		t:    t,
		port: port,
		kill: faults.StartRedis(t, p.fill(fmt.Sprintf(nodeSettings, port, rights)+more), flags...),
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{p.pair("client")}}
	config.RootCAs.AddCert(p.pair("ca").Leaf)
	n.Client = redis.NewClient(
		&redis.Options{Addr: n.address(), Password: secret + "-admin", TLSConfig: config, Protocol: 2, DialerRetries: 1},
	)
	t.Cleanup(func() { _ = n.Close() })
	n.await("PONG", "PING")
	return n
}

func (n *node) address() string { return "127.0.0.1:" + strconv.Itoa(n.port) }

func (n *node) do(command ...any) string {
	n.t.Helper()
	reply, err := n.Do(n.t.Context(), command...).Result()
	must(n.t, err)
	return fmt.Sprint(reply)
}

func (n *node) await(phrase string, command ...any) {
	n.t.Helper()
	e2e.Eventually(n.t, fmt.Sprint(command, " to say ", phrase), func() bool {
		return strings.Contains(fmt.Sprint(n.Do(n.t.Context(), command...).Val()), phrase)
	})
}

// expectNothingDenied shows that the least rights are enough, even for commands whose failure the client hides.
func (n *node) expectNothingDenied() {
	n.t.Helper()
	e2e.Equal(n.t, "the ACL log of "+n.address(), n.do("ACL", "LOG"), "[]")
}

// budgetKey returns that of the one job.
func (n *node) budgetKey() string {
	n.t.Helper()
	keys := n.Keys(n.t.Context(), "spillway:*:budget:*").Val()
	if len(keys) != 1 {
		n.t.Fatalf("%s has the keys %v, want one", n.address(), keys)
	}
	return keys[0]
}

// spender is a job of two members that may reject 20 rows.
type spender struct {
	*e2e.Sandbox
	t       *testing.T
	members []*e2e.Process
}

func limitedJob(p pki, settings string) e2e.Job {
	return e2e.Job{
		Streaming: true,
		Env:       p.fill("error_handler { max_error_records = 20, window = 1h }\nbudget.redis { " + settings + " }"),
	}
}

func redisSandbox(t *testing.T, url string) *e2e.Sandbox {
	s := e2e.New(t, e2e.Options{Redis: url, Partitions: 2})
	s.Exec(keylessTable)
	return s
}

func startSpender(t *testing.T, url string, j e2e.Job) *spender {
	t.Helper()
	s := &spender{Sandbox: redisSandbox(t, url), t: t}
	s.WriteJob(j)
	expect(t, s.Run("check"), 0)
	s.members = []*e2e.Process{s.StartMember(), s.StartMember()}
	e2e.Eventually(t, "each member to own a partition", func() bool {
		return s.Count("spillway_positions") == 2 &&
			len(s.Rows("SELECT DISTINCT owner FROM spillway_positions WHERE owner <> ''")) == 2
	})
	return s
}

// spend has each member reject two rows.
func (s *spender) spend() {
	s.t.Helper()
	s.Produce(bad, bad, good, good, bad, bad)
	e2e.Eventually(s.t, "the job to catch up", func() bool { return slices.Equal(s.Committed(), s.Ends(s.Name)) })
}

// exhaust sends bad rows to one member alone, which knows of the other's only from Redis or from a rebuild.
func (s *spender) exhaust() {
	s.t.Helper()
	for range 20 {
		s.Produce(bad)
	}
	for _, member := range s.members {
		expect(s.t, member.Wait(), 3, "max_error_records = 20")
	}
	e2e.Equal(s.t, "letters", s.Count("errors"), 20)
	e2e.Equal(s.t, "rejections in the window", s.Status().Budgets[2].Rejected, 20)
}

func TestRedisWithTLSAndTheLeastRights(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	n := startNode(t, p, faults.ReservePorts(t)[0], leastACL, "user reader on >PW "+leastACL+" -hset\n")
	url := "rediss://" + n.address()
	s := startSpender(t, url, limitedJob(p, asSpillway))
	s.spend()
	s.exhaust()
	n.expectNothingDenied()

	other := redisSandbox(t, "rediss://:"+secret+"-admin@"+n.address()+"/3")
	other.WriteJob(limitedJob(p, `ca_file = "@ca.crt", cert_file = "@client.pem"`))
	expect(t, other.Run("check"), 0)
	other.Redis = url
	for settings, cause := range map[string]string{
		asSpillway + "password = PW-not":                                   "WRONGPASS",
		asSpillway + "user = null, password = null":                        "NOAUTH",
		asSpillway + "user = reader":                                       "needs +hset",
		asSpillway + `ca_file = "@stranger.crt"`:                           "unknown authority",
		asSpillway + "server_name = elsewhere":                             "wanted to match elsewhere",
		asSpillway + "cert_file = null, key_file = null":                   "certificate required",
		asSpillway + "mode = CLUSTER, user = default, password = PW-admin": "remove mode = CLUSTER",
	} {
		expectRefusal(t, other, limitedJob(p, settings), cause)
	}
}

func TestASentinelFailsOverToAReplicaThatLagged(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	ports := faults.ReservePorts(t)
	master := startNode(t, p, ports[0], leastACL+forSentinels, replicating)
	replica := startNode(t, p, ports[1], leastACL+forSentinels,
		replicating+fmt.Sprintln("replicaof 127.0.0.1", master.port))
	replica.await("master_link_status:up", "INFO", "replication")
	sentinel := startNode(
		t,
		p,
		ports[2],
		onASentinel,
		fmt.Sprintf("sentinel monitor budgets 127.0.0.1 %d 1\n", master.port)+
			"sentinel auth-pass budgets PW-admin\nsentinel down-after-milliseconds budgets 3000\nsentinel failover-timeout "+
			"budgets 5000\n",
		"--sentinel",
	)
	sentinel.await("master-link-status ok", "SENTINEL", "REPLICAS", "budgets")

	// The Sentinel in the URL is down.
	url := fmt.Sprint("rediss://127.0.0.1:", ports[3])
	settings := asSpillway + fmt.Sprintf(
		"mode = SENTINEL, nodes = [%q], master_name = budgets, sentinel_user = spillway, sentinel_password = PW\n",
		sentinel.address())
	s := startSpender(t, url, limitedJob(p, settings))
	s.spend()
	lag(master, replica, s)
	master.kill()
	s.exhaust()
	replica.expectNothingDenied()
	sentinel.expectNothingDenied()

	other := redisSandbox(t, url)
	expectRefusal(t, other, limitedJob(p, settings+"sentinel_password = PW-not"), "WRONGPASS")
	expectRefusal(t, other, limitedJob(p, settings+"master_name = other"), "master_name")
}

// lag cuts a replica off, and spends more than it knows of.
func lag(master, replica *node, s *spender) {
	s.t.Helper()
	replica.await(master.budgetKey(), "KEYS", "*")
	master.expectNothingDenied()
	replica.do("CONFIG", "SET", "masterauth", "wrong")
	master.do("CLIENT", "KILL", "TYPE", "replica")
	s.spend()
	// A report that is still due would mend the replica's counts without a rebuild.
	const sinkReservations, none = "r:2", "\x92\x00\x00"
	master.await(none, "HGET", master.budgetKey(), sinkReservations)
}

func TestAClusterMovesTheSlotAndFailsOverToAReplicaThatLagged(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	ports := faults.ReservePorts(t)
	var nodes [3]*node
	for i := range nodes {
		nodes[i] = startNode(t, p, ports[i], leastACL+forACluster,
			replicating+fmt.Sprintln("cluster-enabled yes\ntls-cluster yes\ncluster-port", ports[5+i]))
		nodes[i].do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
	}
	first := nodes[0]
	second := nodes[1]
	replica := nodes[2]
	first.do("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
	for i, n := range nodes {
		for j := range i {
			n.do("CLUSTER", "MEET", "127.0.0.1", ports[j], ports[5+j])
		}
	}
	firstID := first.do("CLUSTER", "MYID")
	secondID := second.do("CLUSTER", "MYID")
	for _, n := range nodes {
		n.await("cluster_state:ok", "CLUSTER", "INFO")
		n.await(secondID, "CLUSTER", "NODES")
	}
	url := "rediss://" + second.address()
	expectRefusal(t, redisSandbox(t, url), limitedJob(p, asSpillway), "mode = CLUSTER")

	s := startSpender(t, url, limitedJob(p, asSpillway+"mode = CLUSTER"))
	s.spend()
	key := first.budgetKey()
	slot := first.do("CLUSTER", "KEYSLOT", key)
	second.do("CLUSTER", "SETSLOT", slot, "IMPORTING", firstID)
	first.do("CLUSTER", "SETSLOT", slot, "MIGRATING", secondID)
	first.do("MIGRATE", "127.0.0.1", second.port, key, 0, 30000, "AUTH", secret+"-admin")
	s.spend() // while the slot is on its way
	second.do("CLUSTER", "SETSLOT", slot, "NODE", secondID)
	first.do("CLUSTER", "SETSLOT", slot, "NODE", secondID)

	first.do("CONFIG", "RESETSTAT")
	second.do("CONFIG", "RESETSTAT")
	e2e.Equal(t, "rejections after the move", s.Status().Budgets[2].Rejected, 8)
	if asked := first.do("INFO", "commandstats"); strings.Contains(asked, "cmdstat_time") {
		t.Errorf("a node without the job's key was asked the time:\n%s", asked)
	}
	e2e.Contains(t, "the commands of the node with the job's key", second.do("INFO", "commandstats"),
		"cmdstat_eval:calls=1,", "cmdstat_time")

	replica.do("CLUSTER", "REPLICATE", secondID)
	replica.await("master_link_status:up", "INFO", "replication")
	replica.await(fmt.Sprintf("[%s %[1]s [127.0.0.1 %d", slot, second.port), "CLUSTER", "SLOTS")
	lag(second, replica, s)
	second.kill()
	replica.do("CLUSTER", "FAILOVER", "TAKEOVER")
	s.exhaust()
	first.expectNothingDenied()
	replica.expectNothingDenied()
}
