//go:build integration

package debezium

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const jobTemplate = `
env {
  job.name = %[1]q
  job.mode = %s
  error_handler { mode = ROUTE, dlq.topic = "%[1]s.letters" }
}
source {
  Kafka {
    bootstrap.servers = %[3]q
    topic = %q
    pattern = true
    schema = auto
    %s
  }
}
sink {
  Jdbc {
    %s
    table = "${table_name}"
    %s
  }
}
`

// runJob copies some tables, and reports the letters.
func runJob(t *testing.T, s servers, c *connector, target *e2e.Database, tables []table) {
	t.Helper()
	finishJob(t, c, writeJob(t, s, c, target, tables, jobOptions{mode: "BATCH"}), tables)
}

// jobOptions has the job's mode, and more keys for its source and its sink.
type jobOptions struct{ mode, source, sink string }

func writeJob(t *testing.T, s servers, c *connector, target *e2e.Database, tables []table, o jobOptions) string {
	t.Helper()
	topics := c.topicsOf(tables)
	for i, topic := range topics {
		topics[i] = regexp.QuoteMeta(topic)
	}
	source := strings.ReplaceAll(c.encoding.source, "<registry>", s.registry)
	text := fmt.Sprintf(jobTemplate, target.Name+"_"+tables[0].name, o.mode, s.kafka, strings.Join(topics, "|"),
		source+"\n"+o.source, target.Connection(""), o.sink)
	file := filepath.Join(t.TempDir(), "job.conf")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// finishJob runs a job to the end of its topics, reports the letters, and has Spillway verify the tables.
func finishJob(t *testing.T, c *connector, file string, tables []table) {
	t.Helper()
	e2e.Run(t, "run", file).Expect(0)

	letters := listLetters(t, file)
	if others := slices.DeleteFunc(slices.Clone(letters), isEarly); len(others) < len(letters) {
		t.Logf("replaying %d changes that were read before the old key's row", len(letters)-len(others))
		e2e.Run(t, "dlq", "replay", file, "--yes")
		letters = slices.Concat(others, listLetters(t, file))
	}
	seen := map[string]bool{}
	for _, letter := range letters {
		kind := fmt.Sprintf("%s: a letter, %s at %s, for %q", strings.TrimPrefix(letter.Topic, c.topicPrefix()), letter.Code,
			letter.Stage, letter.Field)
		if !seen[kind] {
			t.Errorf("%s: %s", kind, letter.Message)
		}
		seen[kind] = true
	}

	rows := map[string]int{}
	for _, table := range tables {
		rows[table.name] = len(c.source.Rows("SELECT 1 FROM " + table.name))
	}
	e2e.ExpectAgreement(t, file, rows)
}

func listLetters(t *testing.T, file string) (letters []e2e.Letter) {
	t.Helper()
	for line := range strings.Lines(e2e.Run(t, "dlq", "list", file, "--json").Expect(0).Stdout) {
		var letter e2e.Letter
		if err := json.Unmarshal([]byte(line), &letter); err != nil {
			t.Fatal(err)
		}
		letters = append(letters, letter)
	}
	return letters
}

// isEarly is for a row whose large values are still under its old key, which another partition has yet to write.
func isEarly(letter e2e.Letter) bool {
	return strings.HasSuffix(letter.Topic, ".large") &&
		strings.Contains(letter.Message, "replay it once the earlier row is written")
}
