//go:build integration

package debezium

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestCopy(t *testing.T) {
	names := []string{"kafka", "mysql", "postgres", "connect"}
	if *whole {
		names = append(names, "apicurio")
	}
	s := startServers(t, names...)
	for _, server := range []testenv.Server{s.mysql, s.postgres} {
		if *whole {
			t.Run(server.Name+"_rewound", func(t *testing.T) { copyAfterRewind(t, s, server) })
		}
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			for _, c := range capture(t, s, server, chosenEncodings(server)) {
				for _, target := range []testenv.Server{s.mysql, s.postgres} {
					t.Run(c.encoding.name+"/to_"+target.Name, func(t *testing.T) {
						t.Parallel()
						copyAndCompare(t, s, c, e2e.NewDatabase(t, target))
					})
					if c.encoding.describesTables {
						t.Run(c.encoding.name+"/mirror_in_"+target.Name, func(t *testing.T) {
							t.Parallel()
							mirrorAndCompare(t, s, c, e2e.NewDatabase(t, target))
						})
					}
				}
			}
		})
	}
}

// capture runs the workload on a new database, with a connector for each encoding, until all its events are in Kafka.
func capture(t *testing.T, s servers, server testenv.Server, encodings []encoding) []*connector {
	t.Helper()
	w := newWorkload(e2e.NewDatabase(t, server), *seed)
	var connectors []*connector
	mark := func(number int64) {
		w.db.Exec(fmt.Sprintf("INSERT INTO marks VALUES (%d)", number))
		for _, c := range connectors {
			c.awaitMarks(number)
		}
	}

	w.insertEveryValue(streamed)
	for _, e := range encodings {
		connectors = append(connectors, startConnector(t, s, w, e))
	}
	mark(1) // may be in the snapshot
	mark(2) // is in the stream, so the snapshot is over
	w.insertEveryValue(0)
	w.changeAtRandom(*changes)
	w.insertEveryValue(0)
	mark(3)
	for _, c := range connectors {
		c.stop()
		c.tables = c.encoding.tablesOf(w) // as the workload has altered them
		if *dump != "" {
			c.dumpTo(*dump)
		}
	}
	return connectors
}

func copyAndCompare(t *testing.T, s servers, c *connector, target *e2e.Database) {
	ownKind := target.Server == c.source.Server
	if ownKind && target.Server.IsPostgres() {
		target.Exec(postgresSetUp...)
	}
	var tables, family []table
	for _, table := range c.tables {
		if table.has(sameKind) && !ownKind || table.has(evolution) {
			continue
		}
		table.create(target, ownKind)
		if table.has(sharedTopic) {
			family = append(family, table)
		} else {
			tables = append(tables, table)
		}
	}

	runJob(t, s, c, target, tables)
	if len(family) > 0 {
		runJob(t, s, c, target, family)
	}
	cells := 0
	for _, table := range slices.Concat(tables, family) {
		cells += compare(t, c.source, target, table, nil)
	}
	t.Logf("compared %d cells", cells)
}
