//go:build integration

package queue

import (
	"fmt"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestPayloadsAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	for source, layout := range map[string]string{
		"schema = auto": `{"id":%d,"note":"%s"}`,
		"format = text, schema { fields { id = int, note = string } }": "%d,%s",
	} {
		s := newJob(t, e2e.Embedded(t), e2e.Job{Source: source}, keylessNotes)
		fixed := func(id int) string { return fmt.Sprintf(layout, id, "né") }
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fixed(3) + "\r\n")
		must(t, err)
		consume(s, fmt.Sprintf(layout, 1, "too long"), fmt.Sprintf(layout, 2, "too long"), fmt.Sprintf(layout, 3, "too long"))
		letters := s.Queue()
		for i, saved := range []string{fixed(1) + "\n", "\uFEFF" + fixed(2) + "\r\n", wide} {
			s.Act(0, "replay", "--id", letters[i].ID, "--payload", writeFile(t, "fixed", saved))
		}
		expectRows(t, s, "1|né", "2|né", "3|né")
		s.DLQ("show", letters[2].ID).Expect(0, fixed(3))
	}
}

func TestAPayloadWithNoRowIsRefused(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{}, keylessNotes)
	consume(s, note(1, "too long"))
	id := s.Queue()[0].ID
	for _, saved := range []string{"", "\uFEFF", "\xFF\xFE\r\x00\n\x00", "null\n", "[]"} {
		s.DLQ("replay", "--yes", "--id", id, "--payload", writeFile(t, "fixed.json", saved)).Expect(2, "holds no row")
	}
	s.DLQ("replay", "--yes", "--id", id, "--payload", "").Expect(2, "--payload is empty")
	e2e.EqualList(t, "the letter", s.Rows("SELECT status, attempts FROM spillway_letters"), "pending|1")
}

func TestAMessagesKeyDoesNotVouchForARepairedOne(t *testing.T) {
	t.Parallel()
	const positive = "DataValidator { field_rules = [{ field_name = qty, rule_type = RANGE, min_value = 1 }] }"
	order := func(id, qty int) string { return fmt.Sprintf(`{"id":%d,"qty":%d}`, id, qty) }
	s := newJob(t, e2e.Embedded(t), e2e.Job{Transform: positive, Sink: upsert},
		"CREATE TABLE t (id int PRIMARY KEY, qty int)", "INSERT INTO t VALUES (1, 9), (3, 9), (4, 9)")
	s.ProduceRecords(keyed("a", order(1, 0)), keyed("b", order(2, 50)), keyed("c", order(3, 0)), keyed("4", "{"))
	s.Run("run").Expect(0)
	letters := s.Queue()
	repair := func(letter int, flags ...string) e2e.Result {
		return s.DLQ("replay", append(flags, "--yes", "--id", letters[letter].ID)...)
	}
	repair(0, "--set", "id=2", "--set", "qty=7").Expect(3, "--force")
	repair(0, "--payload", writeFile(t, "other.json", order(2, 7))).Expect(3, "--force")

	repair(0, "--set", "qty=1").Expect(0)
	repair(1, "--payload", writeFile(t, "same.json", order(3, 7))).Expect(0)
	repair(2, "--payload", writeFile(t, "as-keyed.json", order(4, 7))).Expect(0)
	expectRows(t, s, "1|1", "2|50", "3|7", "4|7")
}

func TestAHintQuotesItsField(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{}, `CREATE TABLE t (id int, "it's $due" int NOT NULL)`)
	consume(s, `{"id":1}`)
	s.DLQ("stats").Expect(0, `--set 'it'\''s $due'=VALUE`)
}

func TestARepairOfAFieldThatNothingTakesIsRefused(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE t (id int, country text NOT NULL)"
	renaming := newJob(
		t,
		e2e.Embedded(t),
		e2e.Job{Transform: `Sql { query = "select id, land as country from t" }`},
		table,
	)
	consume(renaming, `{"id":1}`)
	renaming.DLQ("replay", "--yes", "--set", "country=DE").Expect(2, "no transform or column takes it")
	renaming.Act(0, "replay", "--set", "land=DE")
	expectRows(t, renaming, "1|DE")

	growing := newJob(t, e2e.Embedded(t), e2e.Job{Source: "schema = auto, unknown_fields = add_column"}, table)
	consume(growing, `{"id":1}`)
	growing.DLQ("replay", "--yes", "--set", "country=DE", "--set", "remark=x").Expect(2, "no field `remark`")
	growing.DLQ("replay", "--yes", "--patch", "'DE' as contry").Expect(2, "did you mean `country`?")
	growing.Act(0, "replay", "--set", "country=DE")
	expectRows(t, growing, "1|DE")
}
