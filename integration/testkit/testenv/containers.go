//go:build docker

package testenv

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/nat"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/kafka"
	"github.com/testcontainers/testcontainers-go/wait"
)

const (
	dockerProbeTimeout = 10 * time.Second
	// containerTimeout covers pulling the image, and readyTimeout only the server's start.
	containerTimeout = 8 * time.Minute
	readyTimeout     = 3 * time.Minute
)

// starter starts a container and returns its server's address. Each test process starts its own;
// testcontainers' reaper removes them all, failed ones included, when the run ends.
type starter func(ctx context.Context) (address string, err error)

var dockerAnswers = sync.OnceValue(func() (answers bool) {
	ctx, cancel := context.WithTimeout(context.Background(), dockerProbeTimeout)
	defer cancel()
	if os.Getenv(client.EnvOverrideHost) != "" {
		return chosenEngineAnswers(ctx)
	}
	defer func() {
		if recover() != nil { // This is how testcontainers says that it has found no engine.
			answers = false
		}
	}()
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return false
	}
	defer provider.Close()
	return provider.Health(ctx) == nil
})

// chosenEngineAnswers asks the engine at DOCKER_HOST and, like the docker command, no other.
func chosenEngineAnswers(ctx context.Context) bool {
	engine, err := client.NewClientWithOpts(client.FromEnv)
	if err != nil {
		return false
	}
	defer engine.Close()
	_, err = engine.Ping(ctx)
	return err == nil
}

var starters = map[string]starter{
	"kafka":      startKafkaContainer,
	"mysql":      mySQLImage.start,
	"mariadb":    mariaDBImage.start,
	"postgres":   postgresImage("15").start,
	"postgres18": postgresImage("18").start,
	"redis":      redisImage.start,
}

// start starts a server in a container, or on this machine if no engine answers.
func start(name string) (string, error) {
	if !dockerAnswers() {
		return startLocal(name)
	}
	ctx, cancel := context.WithTimeout(context.Background(), containerTimeout)
	defer cancel()
	return starters[name](ctx)
}

// onLoopback publishes a port to this machine alone, as the servers ask for no password.
func onLoopback(port nat.Port) testcontainers.CustomizeRequestOption {
	return testcontainers.WithHostConfigModifier(func(config *container.HostConfig) {
		config.PortBindings = nat.PortMap{port: {{HostIP: "127.0.0.1"}}}
	})
}

// kafkaPort is the one that the Kafka module exposes.
const kafkaPort nat.Port = "9093/tcp"

// startKafkaContainer runs Kafka 3.5: the module's start script is written for this image.
func startKafkaContainer(ctx context.Context) (string, error) {
	server, err := kafka.Run(ctx, "confluentinc/confluent-local:7.5.0",
		kafka.WithClusterID("spillway-tests"),
		onLoopback(kafkaPort),
		testcontainers.WithEnv(map[string]string{
			"KAFKA_AUTO_CREATE_TOPICS_ENABLE":            "false",
			"KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS":         "500",
			"KAFKA_LOG_RETENTION_MS":                     "-1",
			"KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS": "3",
			"KAFKA_HEAP_OPTS":                            "-Xms256m -Xmx768m",
		}))
	if err != nil {
		return "", err
	}
	brokers, err := server.Brokers(ctx)
	if err != nil {
		return "", err
	}
	return brokers[0], nil
}

// image is a server that runs in a generic container.
type image struct {
	name      string
	port      nat.Port
	env       map[string]string
	command   []string
	readyLine string
	// readyCount is 2 where the image first runs a server without a port, to set up its data.
	readyCount int
	// urlFormat takes host:port.
	urlFormat string
}

var (
	mySQLFamilyOptions = []string{"--character-set-server=utf8mb4", "--local-infile=ON", "--max-connections=500"}

	mySQLImage = image{
		name: "mysql:8.4", port: "3306/tcp", urlFormat: "mysql://root@%s",
		env: map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"}, command: mySQLFamilyOptions,
		readyLine: "mysqld: ready for connections", readyCount: 2,
	}
	mariaDBImage = image{
		name: "mariadb:10.11", port: "3306/tcp", urlFormat: "mysql://root@%s",
		env: map[string]string{"MARIADB_ALLOW_EMPTY_ROOT_PASSWORD": "yes"}, command: mySQLFamilyOptions,
		readyLine: "mariadbd: ready for connections", readyCount: 2,
	}
	redisImage = image{
		name: "redis:7", port: "6379/tcp", urlFormat: "redis://%s/0", command: []string{"redis-server"},
		readyLine: "Ready to accept connections", readyCount: 1,
	}
)

func postgresImage(version string) image {
	return image{
		name: "postgres:" + version, port: "5432/tcp", urlFormat: "postgres://postgres@%s",
		env:       map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust"},
		command:   []string{"postgres", "-c", "max_connections=300"},
		readyLine: "database system is ready to accept connections", readyCount: 2,
	}
}

func (i image) start(ctx context.Context) (string, error) {
	server, err := testcontainers.Run(ctx, i.name,
		testcontainers.WithExposedPorts(string(i.port)),
		onLoopback(i.port),
		testcontainers.WithEnv(i.env),
		testcontainers.WithCmd(i.command...),
		testcontainers.WithWaitStrategyAndDeadline(readyTimeout,
			wait.ForLog(i.readyLine).WithOccurrence(i.readyCount).WithStartupTimeout(readyTimeout),
			wait.ForListeningPort(i.port).WithStartupTimeout(readyTimeout)))
	if err != nil {
		return "", fmt.Errorf("starting %s: %w", i.name, err)
	}
	endpoint, err := server.PortEndpoint(ctx, i.port, "")
	if err != nil {
		return "", fmt.Errorf("finding the port of %s: %w", i.name, err)
	}
	return fmt.Sprintf(i.urlFormat, endpoint), nil
}
