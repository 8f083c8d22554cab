//go:build integration

package integration_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/builtin"
)

func TestAJobFileInJSONWithVariables(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), idTable)
	s.JobFile = filepath.Join(s.Dir, "job.json")
	must(t, os.WriteFile(s.JobFile, []byte(`{
		"env": {"job.name": "${name}", "error_handler": {"mode": "ROUTE", "include_original_data": false, "dlq": {"topic": "${name}.dlq"}}},
		"source": [{"plugin_name": "Kafka", "bootstrap.servers": "${broker}", "topic": "${name}", "schema": "auto"}],
		"transform": [{"plugin_name": "FieldMapper", "field_mapper": {"number": "id"}}],
		"sink": [{"plugin_name": "Jdbc", "url": "${url}", "table": "${into:t}"}]
	}`), 0o600))
	s.Produce(`{"number":6}`, `{"number":"six"}`)
	s.Run("run", "-i", "name="+s.Name+",broker="+s.Kafka, "-i", "url="+s.URL()).Expect(0)
	expectRows(t, s, "6")
	e2e.Equal(t, "letters", len(s.Letters()), 1)
}

func TestAMisspeltKey(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), idTable)
	s.Produce(ids(1)...)
	s.WriteJob(e2e.Job{Env: "error_handler { max_error_raito = 0.5 }"})
	s.Run("run").Expect(2, "job.conf:11", "max_error_raito", "max_error_ratio")
	e2e.EqualList(t, "the tables after a misspelt limit", s.Tables(), "t")

	s.WriteJob(e2e.Job{Sink: "table = t, bach_size = 5"})
	s.Run("run").Expect(0, "warning", "bach_size", "batch_size")
	expectRows(t, s, "1")
}

const exampleJob = "../configs/orders-mysql.conf"

// addressesOfExample loads the example, and returns every place that it would connect to.
func addressesOfExample(t *testing.T, variables ...string) []string {
	t.Helper()
	registry := transforms.NewRegistry()
	must(t, builtin.Register(registry))
	j, err := config.Load(exampleJob, variables, registry)
	must(t, err)
	e2e.EqualList(t, "the warnings", j.Warnings)
	addresses := append([]string{j.Database.Address, j.Handlers[0].Table.Database.Address}, j.Source.Brokers...)
	if j.Redis != nil {
		addresses = append(addresses, j.Redis.Addr)
	}
	return addresses
}

func TestTheExampleJobNeedsNoVariables(t *testing.T) {
	t.Parallel()
	e2e.EqualList(t, "the defaults", addressesOfExample(t), "localhost:3306", "localhost:3306", "localhost:9092")
	e2e.Run(t, "check", "--offline", exampleJob).Expect(0, "job orders, STREAMING")
}

func TestTheExampleJobRuns(t *testing.T) {
	t.Parallel()
	onMySQLFamily(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		table, err := os.ReadFile("../configs/orders-mysql.sql")
		must(t, err)
		applyScript(s.Database, string(table))
		useOwnUser(t, s, "ALL")
		variables := "mode=BATCH,job=" + s.Name + ",topic=" + s.Name + ",broker=" + s.Kafka +
			",mysql=" + s.Address + ",database=" + s.Database.Name + ",user=" + s.User
		// A default that was left in force would lead to a server that is not the test's.
		e2e.EqualList(t, "the addresses", addressesOfExample(t, variables), s.Address, s.Address, s.Kafka)
		if t.Failed() {
			return
		}
		s.Produce(
			`{"id": 1, "email": "ada@example.com", "sku": "MUG-BLUE", "quantity": 2, "total": 17.80, "ordered_at": "2026-03-02T08:00:00Z"}`,
			`{"id": 2, "email": "bob@example.com", "sku": "MUG-BLUE", "quantity": 0, "total": 0, "ordered_at": "2026-03-02T08:00:01Z"}`,
			`{"id": 3, "email": "cy@example.com", "quantity": 1, "total": 8.90, "ordered_at": "2026-03-02T08:00:02Z"}`,
		)
		for _, command := range []string{"check", "run"} {
			e2e.Start(t, e2e.Command{Args: []string{command, exampleJob, "-i", variables},
				Env: []string{"DB_PASSWORD=" + s.Password}}).
				Wait().
				Expect(0)
		}
		e2e.EqualList(t, "the orders", s.Rows("SELECT * FROM orders"),
			"1|ada@example.com|MUG-BLUE|2|17.80|NULL|2026-03-02 08:00:00.000")
		e2e.EqualList(t, "the error table", s.Rows("SELECT error_code, error_field FROM orders_error ORDER BY source_offset"),
			"RULE_ERROR|quantity", "NULL_NOT_ALLOWED|sku")
		e2e.Equal(t, "letters", len(s.Letters()), 2)
	})
}
