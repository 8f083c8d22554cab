//go:build integration

package chaos

import (
	"fmt"
	"net"
	"testing"

	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

var brokerNames = []string{"broker1", "broker2", "broker3"}

// site is the servers that a job uses.
type site struct {
	// servers has Redis, and in a small site also Kafka and the database.
	servers *faults.Servers
	kafka   []string
	sql     testenv.Server
	// hosts has the host:port by which a job reaches each node of the database.
	hosts []string

	// Only a cluster has these. It has a pooler for each node of PostgreSQL, and none for MySQL.
	brokers *faults.Servers
	pair    *faults.Pair
	poolers []*faults.Servers
}

func smallSite(servers *faults.Servers, database string) site {
	return site{
		servers: servers, kafka: []string{servers.Address("kafka")},
		sql: testenv.Server{Name: database, URL: servers.Address(database)}, hosts: []string{servers.HostPort(database)},
	}
}

func startCluster(t *testing.T, database string) site {
	s := site{pair: faults.StartPair(t, database), servers: faults.StartServers(t, "redis")}
	s.sql = s.pair.Server
	s.brokers = faults.StartServers(t, brokerNames...)
	for _, name := range brokerNames {
		s.kafka = append(s.kafka, s.brokers.Address(name))
	}
	for node := range 2 {
		address := s.pair.Address(node)
		if s.sql.IsPostgres() {
			host, port, _ := net.SplitHostPort(address) // the script wrote it
			// The pool is smaller than the members' own, but a frozen member cannot take all of it.
			pooler := faults.StartPgBouncer(t, fmt.Sprintf("host=%s port=%s user=postgres pool_size=8", host, port))
			s.poolers = append(s.poolers, pooler)
			address = pooler.HostPort("pgbouncer")
		}
		s.hosts = append(s.hosts, address)
	}
	return s
}

func (s site) isCluster() bool { return s.pair != nil }

// primary returns the number of the database's node that takes writes.
func (s site) primary() int {
	if !s.isCluster() {
		return 0
	}
	return s.pair.Primary()
}

// topicConfigs makes an acknowledged message safe from the loss of one broker. Small segments are quick to recover.
func (s site) topicConfigs() map[string]string {
	if !s.isCluster() {
		return nil
	}
	return map[string]string{"min.insync.replicas": "2", "segment.bytes": "16777216"}
}
