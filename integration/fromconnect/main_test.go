//go:build integration

package fromconnect

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

var whole = flag.Bool("whole", false, "run every configuration on both databases, and not a few on each")

// stride is how many configurations there are for each that a quick run takes.
const stride = 12

func TestMain(m *testing.M) { e2e.Main(m) }

// TestConnect has all the tests that need a worker, so that they share one.
func TestConnect(t *testing.T) {
	w := startWorker(t)
	servers := []testenv.Server{testenv.MySQLFamily(t)[0], testenv.PostgresServer(t)}
	// The databases take turns, because Debezium's sink mixes up their types when one worker writes to both at once.
	for turn, server := range servers {
		t.Run(server.Name, func(t *testing.T) {
			run := func(number int, name string, test func(*testing.T)) {
				if *whole || e2e.WholeMatrix() || number%stride == turn {
					t.Run(name, func(t *testing.T) {
						t.Parallel()
						test(t)
					})
				}
			}
			for i, c := range configurations {
				run(i, c.name, func(t *testing.T) { compare(t, w, server, c) })
			}
			for i, c := range takeovers {
				run(i, "takeover of "+c.name, func(t *testing.T) { takeOver(t, w, server, c) })
			}
		})
	}
}

// worker is Kafka Connect, for the broker that all tests share.
type worker struct {
	url string
	// file has its properties, for init.
	file string
}

func startWorker(t *testing.T) worker {
	t.Helper()
	settings := "bootstrap.servers=" + testenv.Kafka(t) + `
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.flush.interval.ms=200
config.providers=secrets
config.providers.secrets.class=org.apache.kafka.common.config.provider.FileConfigProvider
`
	servers := faults.StartServersWith(t, map[string]string{"more.properties": settings}, "jdbcsink")
	return worker{url: servers.Address("jdbcsink"), file: writeFile(t, "worker.properties", settings)}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}
