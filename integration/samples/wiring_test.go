//go:build integration

package samples

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestEachSourceBlockHasItsOwnWay(t *testing.T) {
	t.Parallel()
	result := e2e.Run(t, "run", writeJob(t, `
		source {
			FakeSource { plugin_output = a, schema { table = t, fields { id = int } }, rows = [{ fields = [1] }] }
			FakeSource { plugin_output = b, schema { table = t, fields { n = int } }, rows = [{ fields = [2] }, { fields = [3] }] }
		}
		transform { Sql { plugin_input = b, plugin_output = c, query = "select n * 10 as id from dual" } }
		sink {
			Console { plugin_input = [a, c] }
			Assert { plugin_input = a, rules { row_rules = [{ rule_type = MAX_ROW, rule_value = 1 }] } }
		}`)).Expect(0, "consumed=3 written=3")
	const line = `{"table":"t","kind":"+I","row":{"id":%d}}`
	e2e.EqualList(t, "the rows", slices.Sorted(slices.Values(lines(result.Stdout))), fmt.Sprintf(line, 1),
		fmt.Sprintf(line, 20), fmt.Sprintf(line, 30))
}

func TestTwoKafkaSourcesFillTwoTables(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.CreateTopic("users", 1, nil)
	s.Exec("CREATE TABLE orders (id int PRIMARY KEY)")
	s.Produce(`{"id":1}`, `{"id":2}`)
	s.ProduceRecords(&kgo.Record{Key: []byte("1")})
	s.Send(&kgo.Record{Topic: "users", Value: []byte(`{"name":"Ann"}`)}, &kgo.Record{Topic: "users", Key: []byte("2")})
	e2e.Run(t, "run", writeJob(t, fmt.Sprintf(`
		env { job.name = both }
		source {
			Kafka { bootstrap.servers = %[1]q, plugin_output = o, topic = %[2]s, schema = auto }
			Kafka { bootstrap.servers = %[1]q, plugin_output = u, topic = users, schema { fields { name = string } } }
		}
		sink {
			Jdbc { plugin_input = o, table = orders, primary_keys = [id], delete_on_tombstone = true, %[3]s }
			Jdbc { plugin_input = u, table = users, %[3]s }
		}`, s.Kafka, s.Name, s.Connection("")))).Expect(0, "consumed=5 written=4 filtered=1")
	e2e.EqualList(t, "the orders", s.Rows("SELECT * FROM orders"), "2")
	e2e.EqualList(t, "the users", s.Rows("SELECT * FROM users"), "Ann")
}

func TestFakeRowsReachAKafkaSink(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	e2e.Run(t, "run", writeJob(t, fmt.Sprintf(`
		source { FakeSource { schema { fields { id = int } }, rows = [{ fields = [7] }] } }
		sink { Kafka { bootstrap.servers = %q, topic = %s } }`, s.Kafka, s.Name))).Expect(0, "written=1")
	sent := s.Read(s.Name)
	e2e.Equal(t, "the messages", len(sent), 1)
	e2e.Equal(t, "the message", string(sent[0].Value), `{"id":7}`)
}

func TestAValidatorRoutesBadRowsToASecondTable(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec("CREATE TABLE t (id int PRIMARY KEY, qty int)")
	s.WriteJob(
		e2e.Job{
			Source: "format = maxwell_json, schema = auto",
			Sink:   "table = t, primary_keys = [id]",
			Transform: `DataValidator {
		field_rules = [{ field_name = qty, rule_type = RANGE, min_value = 1 }]
		row_error_handle_way = ROUTE_TO_TABLE, row_error_handle_way.error_table = bad
	}`,
		},
	)
	const event = `{"database":"shop","table":"orders","type":%q,"data":{"id":%d,"qty":%d},"old":{"qty":5}}`
	s.Produce(fmt.Sprintf(event, "insert", 1, 5), fmt.Sprintf(event, "update", 1, 0), fmt.Sprintf(event, "delete", 2, 0))
	s.Run("run").Expect(0, "consumed=3 written=3")
	e2e.EqualList(t, "the good rows", s.Rows("SELECT * FROM t"), "1|5")
	e2e.EqualList(t, "the bad rows",
		s.Rows("SELECT source_table_path, original_data, validation_errors FROM bad WHERE create_time IS NOT NULL"),
		`shop.orders|{"id":1,"qty":0}|[{"field_name":"qty","error_message":"qty must be at least 1"}]`)
}
