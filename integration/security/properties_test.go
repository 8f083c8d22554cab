//go:build integration

package security

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestRedriveTakesSecretsFromAFileOrTheEnvironment(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "letters"),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "etl", secret+"${x}"))
	must(t, err)
	t.Cleanup(cluster.Close)
	const login = `org.apache.kafka.common.security.plain.PlainLoginModule required username="etl" password="` + secret +
		`${x}";`
	const protocol = "# As for Kafka's own tools\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism: \\\n  PLAIN\n"
	const properties = protocol + "sasl.jaas.config=" + login + "\n"
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "client.properties")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	redrive := func(env []string, flags ...string) e2e.Result {
		args := []string{"dlq", "redrive", "--dry-run", "--brokers", cluster.ListenAddrs()[0], "--topic", "letters"}
		return e2e.Start(t, e2e.Command{Args: append(args, flags...), Env: env}).Wait()
	}

	expect(t, redrive(nil, "--kafka-config-file", write(properties)), 0)
	expect(t, redrive([]string{"SPILLWAY_KAFKA_CONFIG=" + properties}), 0)
	expect(t, redrive([]string{"SPILLWAY_KAFKA_CONFIG=sasl.jaas.config=" + login + "\nsecurity.protocol=SSL"},
		"--kafka-config-file", write(protocol)), 0)
	expect(t, redrive(nil, "--kafka-config-file", write(protocol), "--kafka-config", "sasl.jaas.config="+login), 0,
		"other users")
	expect(t, redrive(nil, "--kafka-config-file", write(secret+`=\u12`)), 2, "--kafka-config-file")
	expect(t, redrive(nil, "--kafka-config-file", filepath.Join(t.TempDir(), "missing")), 2, "--kafka-config-file")
	expect(t, redrive([]string{"SPILLWAY_REGISTRY_CONFIG=password=" + secret}, "--registry", "http://127.0.0.1:1",
		"--kafka-config-file", write(properties)), 2, "the user that the password is for")
}
