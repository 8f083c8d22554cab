package fromconnect

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/transforms"
)

const (
	worker = `bootstrap.servers=kafka:9092
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
`
	common = `name=orders-sink
topics=orders
connection.url=jdbc:postgresql://db/shop
`
	ofConfluent = common + "connector.class=io.confluent.connect.jdbc.JdbcSinkConnector\n"
	ofDebezium  = common + "connector.class=io.debezium.connector.jdbc.JdbcSinkConnector\n"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// optionsFor translates a file of some text, with more settings for the worker, into a folder that is not there yet.
func optionsFor(t *testing.T, connector, moreOfWorker string) Options {
	folder := t.TempDir()
	return Options{
		Connectors: write(t, filepath.Join(folder, "connector"), connector),
		Worker:     write(t, filepath.Join(folder, "worker.properties"), worker+moreOfWorker),
		Target:     filepath.Join(folder, "jobs") + "/",
		Transforms: &transforms.Registry{},
	}
}

func mustRun(t *testing.T, o Options) *Result {
	t.Helper()
	result, err := Run(o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// refusal returns the text of an error of usage, after which no job may have been written.
func refusal(t *testing.T, o Options) string {
	t.Helper()
	_, err := Run(o)
	if _, isUsage := errors.AsType[usage.Error](err); !isUsage {
		t.Fatalf("got %v, want an error of usage", err)
	}
	if written, _ := filepath.Glob(o.Target + "*.conf"); written != nil {
		t.Errorf("%v were written", written)
	}
	return err.Error()
}

// expectIn looks for parts in a text whose comments are joined again. One that starts with ! must not be there.
func expectIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	joined := strings.ReplaceAll(strings.Join(strings.Fields(text), " "), " # ", " ")
	for _, part := range parts {
		if wanted, isBanned := strings.CutPrefix(part, "!"); strings.Contains(joined, wanted) == isBanned {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
