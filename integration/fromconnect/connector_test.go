//go:build integration

package fromconnect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// connector is the configuration of Debezium's sink.
type connector struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
}

// newConnector takes a name=value on each line. The user comes from a config provider.
func newConnector(t *testing.T, name string, database *e2e.Database, settings string) connector {
	secrets := writeFile(t, "secrets.properties", "user="+database.User+"\n")
	c := connector{name, map[string]string{
		"connector.class":          "io.debezium.connector.jdbc.JdbcSinkConnector",
		"connection.url":           database.URL(),
		"connection.username":      "${secrets:" + secrets + ":user}",
		"connection.password":      database.Password,
		"connection.pool.min_size": "1",
	}}
	if !database.Server.IsPostgres() { // or else Debezium finds the tables of other tests
		c.Config["connection.url"] += "?nullDatabaseMeansCurrent=true"
	}
	settings = strings.ReplaceAll(settings, "kafka:", "org.apache.kafka.connect.transforms.")
	for line := range strings.Lines(settings) {
		if key, value, isSetting := strings.Cut(strings.TrimSpace(line), "="); isSetting {
			c.Config[key] = value
		}
	}
	return c
}

func (c connector) json(t *testing.T) []byte {
	text, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func (w worker) call(t *testing.T, method, path string, body []byte) (answer []byte, status int) {
	t.Helper()
	request, err := http.NewRequest(method, w.url+path, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: e2e.Patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	return answer, response.StatusCode
}

// start runs a connector until the test ends, or until the function that it returns is called.
func (w worker) start(t *testing.T, c connector) (stop func()) {
	t.Helper()
	if answer, status := w.call(t, http.MethodPost, "/connectors", c.json(t)); status != http.StatusCreated {
		t.Fatalf("the worker refuses %s: %s", c.Name, answer)
	}
	stop = func() { w.call(t, http.MethodDelete, "/connectors/"+c.Name, nil) }
	t.Cleanup(stop)
	return stop
}

func (w worker) requireHealth(t *testing.T, c connector) {
	t.Helper()
	var status struct {
		Tasks []struct{ State, Trace string }
	}
	answer, _ := w.call(t, http.MethodGet, "/connectors/"+c.Name+"/status", nil)
	if err := json.Unmarshal(answer, &status); err != nil {
		t.Fatal(err)
	}
	for _, task := range status.Tasks {
		if task.State == "FAILED" {
			isFrame := func(line string) bool { return strings.HasPrefix(line, "\t") }
			t.Fatalf("%s has failed: %s", c.Name, slices.DeleteFunc(strings.Split(task.Trace, "\n"), isFrame))
		}
	}
}

// translate returns the job file for a connector's JSON.
func (w worker) translate(t *testing.T, text []byte) string {
	t.Helper()
	job := filepath.Join(t.TempDir(), "job.conf")
	e2e.Run(t, "init", job, "--from-connect", writeFile(t, "connector.json", string(text)), "--worker", w.file).Expect(0)
	return job
}

// awaitEnd waits until a connector's group has committed all of some topics. Meanwhile it calls check.
func awaitEnd(t *testing.T, broker *e2e.Broker, c connector, topics []string, check func()) {
	t.Helper()
	for _, topic := range topics {
		ends := broker.Ends(topic)
		e2e.Eventually(t, fmt.Sprintf("%s to read all of %s", c.Name, topic), func() bool {
			check()
			return slices.Equal(broker.GroupOffsets("connect-"+c.Name, topic), ends)
		})
	}
}

func requireRunning(t *testing.T, member *e2e.Process) {
	t.Helper()
	if member.Exited() {
		t.Fatalf("the job has ended with exit code %d", member.Wait().Exit)
	}
}
