//go:build integration

package integration_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestBadRowsHarmNoOtherAndARerunRepeatsNothing(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, stock int, CONSTRAINT in_stock CHECK (stock >= 0))")
		s.WriteJob(e2e.Job{})
		s.Produce(`{"id":10,"stock":4}`, `{"id":11,"stock":"few"}`, `{"id":10,"stock":5}`,
			`{"id":12,"stock":-3}`, `{"id":12,"stock":3}`, `{"id":12,"stock":6}`, `{"id":11,"stock":0}`)
		for range 2 {
			s.Run("run").Expect(0)
			// 11 and 12 land because a rejected row does not take its key.
			expectRows(t, s, "10|4", "11|0", "12|3")
			expectLetters(t, s, "1 SINK BAD_VALUE stock", "2 SINK DUPLICATE_KEY", "3 SINK CHECK_FAILED", "5 SINK DUPLICATE_KEY")
			e2e.EqualList(t, "the group's offsets", s.Committed(), 7)
			e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 7, Written: 3, Rejected: 4})
		}
	})
}

func TestMessagesThatAreNotOneRow(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		s.WriteJob(e2e.Job{})
		s.Produce(`"seven"`, `{"id":`, "\x80\x00\x01", "", "null", "[]", "\uFEFF"+`{"id":1}`,
			`[{"id":2},{"id":"x"},{"id":3}]`, `{"id":4}`+"\n"+`{"id":5}`, `{"id":6}`+"\n"+`{"id`)
		s.ProduceRecords(&kgo.Record{Key: []byte("a tombstone")})
		s.Run("run").Expect(0)
		expectRows(t, s, "1", "2", "3", "4", "5")
		letters := expectLetters(t, s, "0 SOURCE MALFORMED", "1 SOURCE MALFORMED", "2 SOURCE MALFORMED",
			"7 SINK BAD_VALUE id", "9 SOURCE MALFORMED")
		e2e.Equal(t, "the place of the bad row in its array", letters[3].Index, 1)
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 14, Written: 5, Filtered: 4, Rejected: 5})
	})
}

func TestAStopInsideAMessageResumesThere(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		// With no key, a row that is written twice would show.
		s := sandbox(t, o, "CREATE TABLE t (id int)")
		s.Produce(`{"id":1}`, "["+strings.Join(ids(2, -1, 3, -1, 4), ",")+"]", `{"id":5}`)
		s.WriteJob(e2e.Job{Env: "error_handler { max_error_records = 1 }"})
		s.Run("run").Expect(3, "max_error_records")
		expectRows(t, s, "1", "2", "3")
		expectLetters(t, s, "1 SINK BAD_VALUE id")
		e2e.EqualList(t, "the group's offsets", s.Committed(), 1)

		s.WriteJob(e2e.Job{})
		s.Run("run").Expect(0)
		expectRows(t, s, "1", "2", "3", "4", "5")
		letters := expectLetters(t, s, "1 SINK BAD_VALUE id", "1 SINK BAD_VALUE id")
		e2e.EqualList(t, "the letters' places in the message", []int{letters[0].Index, letters[1].Index}, 1, 3)
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 7, Written: 5, Rejected: 2})
	})
}

func TestADeclaredSchemaFeedsAQuery(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, town varchar(20))")
		s.WriteJob(e2e.Job{
			Source:    "format = json, schema { fields { zip = int, place = string } }",
			Transform: "DataValidator { field_rules = [{ field_name = place, rule_type = NOT_NULL }] }",
			Sink:      `query = "INSERT INTO t (id, town) VALUES (?, ?)"`,
		})
		s.Produce(`{"zip":8001,"place":"Zürich"}`, `{"zip":"CH-3000","place":"Bern"}`, `{"zip":4001}`,
			`{"zip":8001,"place":"Zurich"}`, `{"place":"Chur","zip":7000}`)
		s.Run("run").Expect(0)
		expectRows(t, s, "7000|Chur", "8001|Zürich")
		letters := expectLetters(t, s, "1 SOURCE BAD_VALUE zip", "2 TRANSFORM RULE_ERROR place", "3 SINK DUPLICATE_KEY")
		e2e.EqualList(t, "the plugins", []string{letters[0].PluginName, letters[1].PluginName, letters[2].PluginName},
			"Kafka", "DataValidator", "Jdbc")
	})
}

func TestAMissingTableFailsTheJobAndBlamesNoRow(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		s.WriteJob(e2e.Job{Sink: `table = "never_made"`})
		s.Produce(ids(1)...)
		s.Run("run").Expect(1, "never_made")
		expectLetters(t, s)
		e2e.EqualList(t, "the group's offsets", s.Committed(), 0)
	})
}
