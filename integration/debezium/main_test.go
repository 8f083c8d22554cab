//go:build integration

package debezium

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

var (
	whole    = flag.Bool("whole", false, "run every encoding into every target, and the tests that need Apicurio")
	only     = flag.String("encodings", "", "with -whole, a `pattern` for the names of the encodings to run")
	seed     = flag.Uint64("seed", 1, "the seed of the workload")
	changes  = flag.Int("changes", 30, "how many random statements each table gets while Debezium streams")
	drifting = flag.Int("drifting", 3, "how many tables the workload alters at random")
	dump     = flag.String("dump", "", "a `folder` in which to save Debezium's messages, one JSON object on each line")
)

func TestMain(m *testing.M) { e2e.Main(m) }

// servers are private, because Debezium locks its source for a snapshot and reads the whole server's log.
type servers struct {
	kafka, connect, registry string
	mysql, postgres          testenv.Server
}

const logicalDecoding = "wal_level = logical\n"

// startServers starts a set, unless the environment names one that has a Connect worker.
func startServers(t *testing.T, names ...string) servers {
	t.Helper()
	addressOf := func(name string) string { return os.Getenv("SPILLWAY_TEST_" + strings.ToUpper(name)) }
	if addressOf("connect") == "" || testing.Short() {
		t.Setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // the broker starts sooner
		addressOf = faults.StartServersWith(t, map[string]string{"postgresql.auto.conf": logicalDecoding}, names...).Address
	}
	addresses := map[string]string{}
	for _, name := range names {
		addresses[name] = addressOf(name)
	}
	return servers{
		kafka:    addresses["kafka"],
		connect:  addresses["connect"],
		registry: addresses["apicurio"],
		mysql:    testenv.Server{Name: "mysql", URL: addresses["mysql"]},
		postgres: testenv.Server{Name: "postgres", URL: addresses["postgres"]},
	}
}
