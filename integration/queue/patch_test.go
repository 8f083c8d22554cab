//go:build integration

package queue

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestAPatchComputesFieldsOfEachRow(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"schema = auto", "schema { fields { id = int, note = string, qty = int } }"} {
		s := newJob(t, e2e.Embedded(t), e2e.Job{Source: source}, "CREATE TABLE t (id int, note varchar(3), qty int)")
		consume(s, `{"id":1,"note":"too long","qty":"2 kg"}`, `{"id":2,"qty":"3 kg"}`, `{"id":3,"note":"x","qty":"many"}`)
		for patch, says := range map[string]string{"": "--patch is empty", "left(note, 3)": "expected AS",
			"lft(note, 3) as note": "LEFT"} {
			s.DLQ("replay", "--yes", "--patch", patch).Expect(2, says)
		}
		if source != "schema = auto" {
			s.DLQ("replay", "--yes", "--patch", "note as nope").Expect(2, "nope")
			s.DLQ("replay", "--yes", "--patch", "nope as note").Expect(2, "nope")
		}
		const patch = "substring(note, 1, 3) as note, replace(qty, ' kg') * 1000 as qty"
		s.DLQ("replay", "--yes", "--patch", patch, "--set", "id=7").Expect(3, "the patch cannot compute qty")
		e2e.EqualList(t, "the rows", s.Rows("SELECT id, coalesce(note, '-'), qty FROM t ORDER BY qty"), "7|too|2000",
			"7|-|3000")
		s.DLQ("show", s.Queue()[0].ID).Expect(0, patch)
	}
}

func TestAPatchedKeyDoesNotOverwrite(t *testing.T) {
	t.Parallel()
	const chain = `Sql { query = "select id * 10 as id, 100 / qty as qty from dual" }`
	for transform, stored := range map[string][2]string{
		chain: {"10", "20"},
		"DataValidator { field_rules = [{ field_name = qty, rule_type = RANGE, min_value = 1 }] }": {"1", "2"},
	} {
		s := newJob(t, e2e.Embedded(t),
			e2e.Job{Source: "schema = auto, ignore_fields = [parent]", Transform: transform, Sink: upsert},
			"CREATE TABLE t (id int PRIMARY KEY, qty int)", "INSERT INTO t VALUES ("+stored[0]+", 9)")
		s.ProduceRecords(keyed(stored[0], `{"id":1,"qty":0,"parent":{"id":2}}`), keyed(stored[1], `{"id":2,"qty":10}`))
		s.Run("run").Expect(0)
		s.DLQ("replay", "--yes", "--patch", "parent.id as id, 5 as qty").Expect(3, "--force")
		s.DLQ("replay", "--yes", "--patch", "id + 0 as id, qty + 10 as qty").Expect(0)
		expectRows(t, s, stored[0]+"|10", stored[1]+"|10")
	}
}
