//go:build integration

package integration_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

const copiedTables = `table = "${table_name}", tables = [orders, items]`

// shop has orders, which refer to each other, and their items. The job does not copy the products.
func shop(t *testing.T, o e2e.Options) *e2e.Sandbox {
	t.Helper()
	return sandbox(t, o,
		"CREATE TABLE products (id int PRIMARY KEY)", "INSERT INTO products VALUES (1)",
		"CREATE TABLE orders (id int PRIMARY KEY, follows int, FOREIGN KEY (follows) REFERENCES orders (id))",
		`CREATE TABLE items (id int PRIMARY KEY, order_id int, product int, FOREIGN KEY (product) REFERENCES products (id),
			FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE)`)
}

func item(lsn, id, order, product int) string {
	return logged("items", lsn, "c", fmt.Sprintf(`{"id":%d,"order_id":%d,"product":%d}`, id, order, product))
}

func order(lsn int, op string, id int) string {
	return logged("orders", lsn, op, fmt.Sprintf(`{"id":%d}`, id))
}

func fromMySQL(events ...string) []string {
	for i := range events {
		events[i] = strings.Replace(events[i], "postgresql", "mysql", 1)
	}
	return events
}

func expectShop(t *testing.T, s *e2e.Sandbox, orders []string, items ...string) {
	t.Helper()
	e2e.EqualList(t, "the orders", s.Rows("SELECT id FROM orders ORDER BY id"), orders...)
	e2e.EqualList(t, "the items", s.Rows("SELECT id, order_id FROM items ORDER BY id"), items...)
}

func TestKeysBetweenCopiedTablesLoseAndRejectNoRow(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := shop(t, o)
		s.WriteJob(e2e.Job{Source: debeziumSource, Sink: copiedTables})
		// The items' partition is read first, with those of order 1 deleted and inserted again.
		produceTo(s, 0, item(3, 1, 1, 1), logged("items", 5, "d", `{"id":1}`), item(8, 1, 1, 1), item(9, 2, 2, 1),
			item(10, 3, 3, 9))
		s.Run("run").Expect(0)
		expectLetters(t, s, "4 SINK FOREIGN_KEY")
		produceTo(s, 1, order(1, "r", 1), logged("orders", 2, "r", `{"id":2,"follows":4}`), order(6, "d", 1),
			order(7, "c", 1))
		s.Run("run").Expect(0)
		s.Exec("INSERT INTO products VALUES (9)")
		e2e.Equal(t, "replayed before its order", s.Act(0, "replay").Replayed, 1)
		expectShop(t, s, []string{"1", "2"}, "1|1", "2|2", "3|3")

		produceTo(s, 0, logged("items", 20, "t", ""), item(22, 4, 1, 1))
		s.Run("run").Expect(0)
		produceTo(s, 1, logged("orders", 20, "t", ""), order(21, "c", 1))
		s.Run("run").Expect(0)
		expectShop(t, s, []string{"1"}, "4|1")
	})
}

func TestPlainRowsAndEnforcedKeysAreStillChecked(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := shop(t, o)
		s.Exec("CREATE TABLE notes (id int PRIMARY KEY, product int, FOREIGN KEY (product) REFERENCES products (id))")
		plain := s.Name + "-notes"
		s.CreateTopic(plain, 1, nil)
		job := s.JobText(e2e.Job{Sink: `table = "${table_name}"`, Source: fmt.Sprintf(
			`tables_configs = [{ topic = %q, %s }, { topic = %q, schema { table = notes, fields { id = int, product = int } } }]`,
			s.Name,
			debeziumSource,
			plain,
		)})
		must(t, os.WriteFile(s.JobFile, []byte(strings.Replace(job, fmt.Sprintf("topic = %q\n", s.Name), "", 1)), 0o600))
		s.Produce(item(1, 1, 1, 1))
		s.Send(&kgo.Record{Topic: plain, Value: []byte(`{"id":1,"product":9}`)},
			&kgo.Record{Topic: plain, Value: []byte(`{"id":2,"product":1}`)})
		s.Run("run").Expect(0)
		expectShop(t, s, nil, "1|1")
		e2e.EqualList(t, "the notes", s.Rows("SELECT id FROM notes"), "2")

		s.WriteJob(e2e.Job{Source: debeziumSource, Sink: copiedTables + ", foreign_keys = ENFORCE"})
		s.Produce(item(2, 2, 2, 1))
		s.Run("run").Expect(0)
		expectLetters(t, s, "1 SINK FOREIGN_KEY", "0 SINK FOREIGN_KEY")
	})
}

func TestTheTargetCascadesForMySQLInOnePartition(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := shop(t, o)
		s.WriteJob(e2e.Job{Source: debeziumSource, Sink: copiedTables})
		half := func(event, header, key string) *kgo.Record {
			own := regexp.MustCompile(`\{"id":\d+\}`).FindString(event)
			return &kgo.Record{
				Key:     []byte(own),
				Value:   []byte(fromMySQL(event)[0]),
				Headers: []kgo.RecordHeader{{Key: header, Value: []byte(key)}},
			}
		}
		s.Produce(fromMySQL(item(1, 1, 1, 1), item(1, 2, 2, 1), order(1, "r", 1), order(1, "r", 2),
			order(2, "d", 1), order(3, "c", 1), item(4, 3, 1, 1))...)
		s.ProduceRecords(half(order(5, "d", 2), "__debezium.newkey", `{"id":7}`))
		s.Run("run").Expect(0)
		s.ProduceRecords(half(order(5, "c", 7), "__debezium.oldkey", `{"id":2}`),
			half(order(6, "d", 1), "__debezium.newkey", `{"id":8}`), half(order(6, "c", 8), "__debezium.oldkey", `{"id":1}`))
		s.Run("run").Expect(0)
		expectShop(t, s, []string{"7", "8"}, "2|7", "3|8")
		expectLetters(t, s)
		e2e.Equal(t, "the keys left over", s.Count("spillway_moved_values"), 0)
	})
}

func TestACascadeThatMySQLHidesIsRefusedOutOfOrder(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := shop(t, o)
		says := []string{"from items to orders cascades", "foreign_keys = IGNORE"}
		s.WriteJob(e2e.Job{Source: "format = canal_json, schema = auto", Sink: copiedTables})
		s.Run("check").Expect(1, says...)
		s.Run("run").Expect(1, says...)

		s.Produce(fromMySQL(item(1, 1, 1, 9))...)
		s.WriteJob(e2e.Job{Source: debeziumSource, Sink: copiedTables})
		s.Run("check").Expect(1, says...)
		s.Run("run").Expect(1, says...)
		expectShop(t, s, nil)
		s.WriteJob(e2e.Job{Source: debeziumSource, Sink: copiedTables + ", foreign_keys = IGNORE"})
		s.Run("run").Expect(0)
		expectShop(t, s, nil, "1|1")
	})
}

func TestPostgresTurnsKeysOffOnlyWithLeaveAndWithItsTriggers(t *testing.T) {
	t.Parallel()
	s := shop(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	s.User = s.Name
	s.Password = rand.Text()
	s.Exec(
		fmt.Sprintf("CREATE USER %s PASSWORD '%s'", s.User, s.Password),
		"GRANT CREATE ON SCHEMA public TO "+s.User,
		"GRANT ALL ON ALL TABLES IN SCHEMA public TO "+s.User,
		"CREATE FUNCTION next_order() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.order_id = NEW.order_id + 1; "+
			"RETURN NEW; END'",
		"CREATE TRIGGER next_order BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION next_order()",
	)
	t.Cleanup(func() {
		_, err := s.DB.ExecContext(context.Background(), "DROP OWNED BY "+s.Name+"; DROP USER "+s.Name)
		must(t, err)
	})
	s.WriteJob(e2e.Job{Source: debeziumSource, Sink: copiedTables})
	s.Produce(item(1, 1, 1, 1))
	s.Run("run").Expect(1, "ENABLE ALWAYS TRIGGER", "foreign_keys = ENFORCE")
	s.Exec("ALTER TABLE items ENABLE ALWAYS TRIGGER next_order")
	s.Run("run").Expect(1, "GRANT SET ON PARAMETER session_replication_role", "foreign_keys = ENFORCE")
	s.Exec("GRANT SET ON PARAMETER session_replication_role TO " + s.User)
	s.Run("run").Expect(0)
	expectShop(t, s, nil, "1|2")
}

func TestOnlyWhatTheSourceHasDeletedCascades(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := shop(t, o)
		s.WriteJob(
			e2e.Job{
				Source:    debeziumSource,
				Sink:      copiedTables,
				Transform: `Sql { query = "select * from t where follows is null" }`,
			},
		)
		leavesFilter := logged("orders", 6, "u", `{"id":1,"follows":2}`)
		s.Produce(
			fromMySQL(order(1, "c", 1), order(2, "c", 2), item(3, 1, 1, 1), item(4, 2, 2, 9), order(5, "d", 2), leavesFilter)...)
		s.Run("run").Expect(0)
		s.Exec("INSERT INTO products VALUES (9)")
		e2e.Equal(t, "the replay of an item whose order is gone", s.Act(3, "replay").Failing, 1)
		expectShop(t, s, nil, "1|1")
	})
}

func TestAReplayBringsBackNoChildOfAParentThatWasCreatedAgain(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := shop(t, o)
		s.WriteJob(e2e.Job{Source: debeziumSource, Sink: copiedTables})
		s.Produce(fromMySQL(order(1, "c", 1), item(2, 1, 1, 9), order(3, "d", 1), order(4, "c", 1), item(5, 2, 1, 9))...)
		s.Run("run").Expect(0)
		s.Exec("INSERT INTO products VALUES (9)")
		e2e.Equal(t, "the letters that still fail", s.Act(3, "replay").Failing, 1)
		expectShop(t, s, []string{"1"}, "2|1")
		s.Act(0, "replay", "--force")
		expectShop(t, s, []string{"1"}, "1|1", "2|1")
	})
}

func canalEvent(kind, table, data, old string) string {
	return fmt.Sprintf(`{"type":%q,"table":%q,"pkNames":["id"],"data":[%s],"old":[%s]}`, kind, table, data, old)
}

func TestAKeyChangeThatIsSentAgainKeepsItsChildren(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		halves := fromMySQL(order(3, "d", 1), order(3, "c", 2))
		debezium := []*kgo.Record{
			record(idKey(1), fromMySQL(order(1, "c", 1))[0]),
			record(idKey(1), fromMySQL(item(2, 1, 1, 1))[0]),
			record(idKey(1), halves[0], "__debezium.newkey", idKey(2)),
			record(idKey(2), halves[1], "__debezium.oldkey", idKey(1)),
		}
		canal := []*kgo.Record{
			record("", canalEvent("INSERT", "orders", `{"id":"1"}`, "")),
			record("", canalEvent("INSERT", "items", `{"id":"1","order_id":"1","product":"1"}`, "")),
			record("", canalEvent("UPDATE", "orders", `{"id":"2"}`, `{"id":"1"}`)),
		}
		for source, records := range map[string][]*kgo.Record{debeziumSource: debezium,
			"format = canal_json, schema = auto": canal} {
			s := shop(t, o)
			for range 2 {
				var copies []*kgo.Record
				for _, r := range records {
					copies = append(copies, &kgo.Record{Key: r.Key, Value: r.Value, Headers: r.Headers})
				}
				runOn(s, e2e.Job{Source: source, Sink: copiedTables}, copies...)
				expectShop(t, s, []string{"2"}, "1|2")
			}
			expectLetters(t, s)
		}
	})
}

func TestADeleteThatCannotCascadeIsALetter(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := shop(t, o)
		s.WriteJob(e2e.Job{Source: debeziumSource, Sink: copiedTables})
		badOrder := logged("orders", 1, "c", `{"id":1,"follows":"x"}`)
		s.Produce(fromMySQL(badOrder, item(2, 1, 1, 1), order(3, "d", 1))...)
		s.Run("run").Expect(0)
		expectLetters(t, s, "0 SINK BAD_VALUE follows", "2 SINK FOREIGN_KEY")
		s.Act(0, "replay", "--set", "follows=null")
		expectShop(t, s, nil)
	})
}
