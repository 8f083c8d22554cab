package testenv_test

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestKafkaDoesNotCreateTopics(t *testing.T) {
	client, err := kgo.NewClient(kgo.SeedBrokers(testenv.Kafka(t)), kgo.AllowAutoTopicCreation(),
		kgo.UnknownTopicRetries(1), kgo.MetadataMinAge(100*time.Millisecond), kgo.RecordDeliveryTimeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	err = client.ProduceSync(t.Context(), &kgo.Record{Topic: "missing-" + rand.Text()}).FirstErr()
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		t.Errorf("producing to a missing topic: got %v, want %v", err, kerr.UnknownTopicOrPartition)
	}
}

func TestRedisAnswers(t *testing.T) {
	options, err := redis.ParseURL(testenv.Redis(t))
	if err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(options)
	defer client.Close()
	if answer, err := client.Ping(t.Context()).Result(); answer != "PONG" {
		t.Errorf("PING: got %q, %v", answer, err)
	}
}

func TestPostgresAnswers(t *testing.T) {
	at, err := url.Parse(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("tcp", at.Host)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	const sslRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	if _, err := io.WriteString(conn, sslRequest); err != nil {
		t.Fatal(err)
	}
	answer := make([]byte, 1)
	if _, err := conn.Read(answer); err != nil || (answer[0] != 'S' && answer[0] != 'N') {
		t.Errorf("answer to an SSLRequest: got %q, %v; want S or N", answer, err)
	}
}

func TestNewDatabaseLivesAsLongAsItsTest(t *testing.T) {
	for _, server := range testenv.MySQLFamily(t) {
		var made string
		t.Run(server.Name, func(t *testing.T) {
			database := testenv.NewDatabase(t, server)
			made = database.Name
			var settings, version string
			err := database.DB.QueryRow(
				"SELECT CONCAT_WS(' ', DATABASE(), @@character_set_database, @@time_zone), VERSION()").Scan(&settings, &version)
			if want := made + " utf8mb4 +00:00"; err != nil || settings != want {
				t.Errorf("got %q, %v; want %q", settings, err, want)
			}
			if strings.Contains(version, "MariaDB") != (server.Name == "mariadb") {
				t.Errorf("the server called %s has version %s", server.Name, version)
			}
		})

		var left int
		err := testenv.NewDatabase(t, server).DB.QueryRow(
			"SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?", made).Scan(&left)
		if err != nil || left != 0 {
			t.Errorf("%s on %s after its test: %d left, %v", made, server.Name, left, err)
		}
	}
}
