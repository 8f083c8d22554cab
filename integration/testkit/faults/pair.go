package faults

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// Pair is a primary SQL server and its asynchronous replica, whose roles a test changes as an operator would.
type Pair struct {
	// Server leads to whichever node is the primary. Its connections are closed when that changes.
	Server testenv.Server

	t       testing.TB
	servers *Servers
	kind    replication
	names   [2]string
	primary int
	front   *Proxy
}

// replication is what differs between kinds of database.
type replication interface {
	open(address string) (*sql.DB, error)
	// lead makes a node that has just started, and follows no other, take writes.
	lead(n node)
	// follow starts a node that has no data as a replica.
	follow(servers *Servers, primary, replica node)
	// catchUp returns once the replica has applied all that the primary had committed.
	catchUp(primary, replica node)
	// hold returns once the replica receives nothing more.
	hold(replica node)
	// demote returns once the primary can commit nothing more. Its connections stay open.
	demote(primary node)
	// promote applies what the replica has received, and makes it take writes.
	promote(replica node)
}

// StartPair starts two nodes of "postgres18" or "mysql", until the test ends. Node 0 is the first primary.
func StartPair(t testing.TB, database string) *Pair {
	t.Helper()
	p := &Pair{t: t}
	switch database {
	case "postgres18":
		p.kind = postgresReplication{}
		p.names = [2]string{"pgnode1", "pgnode2"}
	case "mysql":
		p.kind = mySQLReplication{}
		p.names = [2]string{"mysqlnode1", "mysqlnode2"}
	default:
		t.Fatalf("there is no replica for %q: choose postgres18 or mysql", database)
	}
	first := p.names[0]
	p.servers = StartServers(t, first)
	if p.servers.addresses[strings.ToUpper(first)] == "" { // in CI the script has failed instead
		t.Skipf("%s needs micromamba, which is not on the PATH", database)
	}
	p.kind.lead(p.node(0))
	p.kind.follow(p.servers, p.node(0), p.node(1))
	p.front = NewProxy(t, p.Address(0))
	p.Server = testenv.Server{
		Name: database, URL: strings.Replace(p.servers.Address(first), p.Address(0), p.front.Address(), 1),
	}
	return p
}

// Primary returns the number of the node that takes writes, 0 or 1.
func (p *Pair) Primary() int { return p.primary }

// Replica returns the number of the other node.
func (p *Pair) Replica() int { return 1 - p.primary }

// Address returns a node's host:port, which never changes.
func (p *Pair) Address(number int) string { return p.servers.HostPort(p.names[number]) }

// HoldReplica lets the replica catch up, and then cuts it off. It lacks whatever is committed after this returns.
func (p *Pair) HoldReplica() {
	p.t.Helper()
	p.kind.catchUp(p.node(p.Primary()), p.node(p.Replica()))
	p.kind.hold(p.node(p.Replica()))
}

// FailOver crashes the primary, and promotes the replica with what it has.
func (p *Pair) FailOver() {
	p.t.Helper()
	p.servers.Kill(p.names[p.primary])
	p.promote()
}

// SwitchOver promotes the replica with no loss. The old primary stays up, read-only, and keeps its connections.
func (p *Pair) SwitchOver() {
	p.t.Helper()
	p.kind.demote(p.node(p.Primary()))
	p.kind.catchUp(p.node(p.Primary()), p.node(p.Replica()))
	p.promote()
}

func (p *Pair) promote() {
	p.t.Helper()
	p.kind.promote(p.node(p.Replica()))
	p.primary = p.Replica()
	p.front.Retarget(p.Address(p.primary))
}

// RebuildReplica makes the node that is not the primary a new replica of it.
func (p *Pair) RebuildReplica() {
	p.t.Helper()
	p.servers.Discard(p.names[p.Replica()])
	p.kind.follow(p.servers, p.node(p.Primary()), p.node(p.Replica()))
}

// CrashPrimary crashes the primary and starts it again, with all its commits.
func (p *Pair) CrashPrimary() {
	p.t.Helper()
	p.servers.Kill(p.names[p.primary])
	p.servers.Start(p.names[p.primary])
	p.kind.lead(p.node(p.primary))
}

func (p *Pair) node(number int) node { return node{pair: p, name: p.names[number]} }

// node is one server of a pair. Each of its statements has a connection of its own, so none meets a dead one.
type node struct {
	pair *Pair
	name string
}

func (n node) address() string { return n.pair.servers.HostPort(n.name) }

func (n node) use(what string, work func(*sql.DB) error) {
	t := n.pair.t
	t.Helper()
	db, err := n.pair.kind.open(n.address())
	if err == nil {
		defer db.Close()
		err = work(db)
	}
	if err != nil {
		t.Fatalf("%s on %s: %v", what, n.name, err)
	}
}

func (n node) exec(statements ...string) {
	n.pair.t.Helper()
	for _, statement := range statements {
		n.use(statement, func(db *sql.DB) error {
			_, err := db.ExecContext(n.pair.t.Context(), statement)
			return err
		})
	}
}

func (n node) value(query string) (text string) {
	n.pair.t.Helper()
	n.use(query, func(db *sql.DB) error { return db.QueryRowContext(n.pair.t.Context(), query).Scan(&text) })
	return text
}

// await waits until an expression is true.
func (n node) await(condition string) {
	n.pair.t.Helper()
	e2e.Eventually(n.pair.t, condition+" on "+n.name, func() bool {
		return n.value("SELECT CASE WHEN "+condition+" THEN 'yes' ELSE 'no' END") == "yes"
	})
}
