//go:build integration

package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestTopicsAreMergedRenamedAndTyped(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		shard := s.Name + ".shard"
		users := s.Name + ".users"
		s.CreateTopic(shard, 1, nil)
		s.CreateTopic(users, 1, nil)
		s.WriteJob(e2e.Job{
			Source: fmt.Sprintf(`topic = "%s,%s,%s", schema { fields { id = int, code = string } }`, s.Name, shard, users),
			Transform: fmt.Sprintf(`
				TableMerge { table = Orders, table_transform = [{ table_path = %q, table = Users }] }
				TableRename { convert_case = LOWER, prefix = ods_ }
				Copy { table_match_regex = ods_users, fields { login = code } }
				DefineSinkType { table_match_regex = ".*orders", columns = [{ column = code, type = "varchar(3)" }] }
				DataValidator { table_match_regex = ".*orders", field_rules = [{ field_name = id, rule_type = RANGE, min_value = 1 }] }`, users),
			Sink: `table = "${table_name}"`,
		})
		s.Produce(`{"id":1,"code":"a"}`)
		s.Send(&kgo.Record{Topic: shard, Value: []byte(`{"id":2,"code":"b"}`)},
			&kgo.Record{Topic: shard, Value: []byte(`{"id":0,"code":"c"}`)},
			&kgo.Record{Topic: users, Value: []byte(`{"id":0,"code":"a long one"}`)})
		script := s.Run("ddl").Expect(0, "ods_orders", "ods_users").Stdout
		e2e.Equal(t, "the columns of that type", strings.Count(script, " varchar(3) "), 1)
		s.Run("check").Expect(0, "ods_orders")

		s.Run("run").Expect(0)
		e2e.EqualList(t, "the users", s.Rows("SELECT * FROM ods_users"), "0|a long one|a long one")
		e2e.Equal(t, "the letter's table", expectLetters(t, s, "1 TRANSFORM RULE_ERROR id")[0].Table, shard)
		s.Act(0, "replay", "--set", "id=3")
		e2e.EqualList(t, "the orders", s.Rows("SELECT * FROM ods_orders ORDER BY id"), "1|a", "2|b", "3|c")

		file := filepath.Join(s.Dir, "long.json")
		must(t, os.WriteFile(file, []byte(`{"id":4,"code":"long"}`), 0o600))
		s.Run("try", file, "--topic", shard).Expect(0, "ods_orders")
		if o.SQL != e2e.SQLite { // which ignores a length
			e2e.Contains(t, "the trial", s.Run("try", file, "--topic", shard, "--against-sink").Output(), "TOO_LONG")
		}
	})
}

func TestEachTableOfChangeEventsHasItsOwnOptions(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		s.WriteJob(e2e.Job{
			Source: "format = maxwell_json, schema { fields { id = int } }",
			Transform: `TableMerge { table_match_regex = "shop_\\d\\.orders_\\d", table = orders }
				Metadata { table_transform = [{ table_path = "shop_1.users", metadata_fields { EventTime = changed } }] }`,
			Sink: `table = "${table_name}", primary_keys = [id]`,
		})
		event := func(kind, table string, id int) string {
			return fmt.Sprintf(`{"type":%q,"database":"shop_1","table":%q,"ts":1700000000,"data":{"id":%d}}`, kind, table, id)
		}
		s.Produce(event("insert", "orders_1", 1), event("insert", "orders_2", 2), event("insert", "users", 3),
			event("insert", "items", 4), event("delete", "orders_1", 1))
		s.Run("run").Expect(0)
		for table, want := range map[string]string{"orders": "2", "users": "3|1700000000000", "items": "4"} {
			e2e.EqualList(t, table, s.Rows("SELECT * FROM "+table), want)
		}
	})
}

func TestANewColumnTakesItsDefinedType(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		s.WriteJob(
			e2e.Job{
				Source:    "schema = auto, unknown_fields = add_column",
				Transform: `DefineSinkType { columns = [{ column = price, type = "decimal(6,3)" }] }`,
			},
		)
		s.Produce(`{"id":1,"price":2}`)
		s.Run("run").Expect(0)
		expectRows(t, s, "1|2.000")
	})
}

func TestAReplayedTotalKeepsItsRenamedTable(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t),
		`CREATE TABLE "shop.sums" (id int, n int CHECK (n < 2), window_start timestamp, window_end timestamp)`)
	s.WriteJob(e2e.Job{
		Env:       "error_handler { include_original_data = false }",
		Transform: `TableMerge { table = "shop.sums" }, Window { key_field = id, size = 366d, aggregates = [{ function = COUNT, as = n }] }`,
		Sink:      `table = "${table_name}"`,
	})
	sent := time.Now()
	s.ProduceRecords(&kgo.Record{Key: []byte("1"), Value: []byte(`{"id":1}`), Timestamp: sent},
		&kgo.Record{Key: []byte("1"), Value: []byte(`{"id":1}`), Timestamp: sent})
	s.Run("run").Expect(0)
	e2e.Equal(t, "the letter's table", s.Queue()[0].Table, "shop.sums")
	s.Act(0, "replay", "--set", "n=1")
	e2e.EqualList(t, "the totals", s.Rows(`SELECT id, n FROM "shop.sums"`), "1|1")
}
