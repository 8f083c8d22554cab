//go:build integration

package integration_test

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestASoftDeleteMarksItsRow(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := mirror(t, o, "write_mode = SOFT_DELETE")
		const rows = "SELECT id, s, CASE WHEN _deleted_at IS NULL THEN 'live' ELSE 'gone' END FROM t ORDER BY id"
		source := tableOf("s:" + stringType)
		runWith(s, source.event("c", "1", `"a"`), source.event("c", "2", `"b"`), source.event("c", "3", `"c"`),
			source.after(1).event("d", "1", "null"), source.after(2).event("d", "2", "null"),
			source.after(3).event("c", "2", `"again"`), source.after(4).event("d", "9", "null"))
		expectQuery(t, s, rows, "1|a|gone", "2|again|live", "3|c|live")

		// The other partition is read after the truncate, and has events from both sides of it.
		runWith(s, source.after(50).event("t"), source.after(51).event("c", "3", `"new"`))
		runWith(s, inSecondPartition(source.after(10).event("c", "4", `"large"`)),
			inSecondPartition(source.after(11).event("u", "4", unavailable)),
			inSecondPartition(source.after(52).event("c", "5", `"e"`)))
		expectQuery(t, s, rows, "1|a|gone", "2|again|gone", "3|new|live", "4|large|gone", "5|e|live")
		expectQuery(t, s, "SELECT COUNT(DISTINCT _deleted_at) FROM t", "2")
		expectLetters(t, s)
	})
}

func TestAReplayBringsNoSoftDeletedRowBack(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "write_mode = SOFT_DELETE, version_field = v",
			"CREATE TABLE t (id int PRIMARY KEY, v int, n int CHECK (n < 10))")
		source := tableOf("v:"+int32Type, "n:"+int32Type)
		runWith(s, source.event("c", "1", "5", "1"), source.event("u", "1", "6", "99"), source.event("d", "1", "6", "99"),
			source.event("c", "2", "5", "1"), source.event("d", "2", "5", "1"), source.event("c", "2", "1", "2"))
		s.DLQ("replay", "--yes", "--set", "n=3")
		expectQuery(t, s, "SELECT id, v, n FROM t WHERE _deleted_at IS NULL", "2|1|2")
		expectQuery(t, s, "SELECT id, v, n FROM t WHERE _deleted_at IS NOT NULL", "1|6|3")
	})
}

func TestAReplayGivesASoftDeletedRowItsLastValues(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "write_mode = SOFT_DELETE", "CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n < 10))")
		source := tableOf("n:" + int32Type)
		runWith(s,
			source.event("c", "1", "99"), source.after(1).event("d", "1", "null"),
			source.event("c", "2", "99"), source.after(1).event("d", "2", "null"), source.after(2).event("c", "2", "2"),
			source.event("c", "3", "1"), source.event("u", "3", "99"), source.after(1).event("d", "3", "null"))
		e2e.EqualList(t, "statuses", s.Statuses(), "pending", "superseded", "pending")
		s.Act(0, "replay", "--set", "n=7")
		const rows = "SELECT id, n, CASE WHEN _deleted_at IS NULL THEN 'live' ELSE 'gone' END FROM t ORDER BY id"
		expectQuery(t, s, rows, "1|7|gone", "2|2|live", "3|7|gone")
		expectQuery(t, s, "SELECT COUNT(DISTINCT _deleted_at) FROM t", "1")

		runWith(s, source.after(3).event("c", "4", "99"), source.after(50).event("t"))
		s.Act(0, "replay", "--set", "n=8")
		expectQuery(t, s, rows, "1|7|gone", "2|2|gone", "3|7|gone", "4|8|gone")
	})
}

func TestAHistoryTakesNoLargeValueFromBeforeALetter(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "write_mode = HISTORY")
		source := tableOf("s:"+stringType, "n:"+int32Type)
		large := `"` + strings.Repeat("x", 5000) + `"`
		runWith(s, source.event("c", "1", `"old"`, "1"), source.event("c", "2", `"other"`, "1"),
			source.after(1).event("u", "1", large, `"bad"`), source.after(2).event("u", "1", unavailable, "3"))
		runWith(s, source.after(3).event("u", "1", unavailable, "4"), source.after(4).event("u", "2", unavailable, "2"))
		expectLetters(t, s, "2 SINK BAD_VALUE n", "3 SINK BAD_VALUE s", "4 SINK BAD_VALUE s")
		s.Act(0, "replay", "--set", "n=9")
		expectQuery(t, s, "SELECT _offset, LENGTH(s) FROM t ORDER BY 1", "0|3", "1|5", "2|5000", "3|5000", "4|5000", "5|5")
	})
}

func TestAHistoryHasEveryChangeOnce(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := mirror(t, o, "write_mode = HISTORY")
		source := tableOf("s:"+stringType, "n:"+int32Type)
		runWith(s, source.event("c", "1", `"large"`, "1"), source.after(1).event("u", "1", unavailable, "2"),
			source.after(2).event("u", "1", `"b"`, `"bad"`), source.after(3).event("d", "1", `"b"`, "3"),
			source.after(50).event("t"))
		runWith(s, inSecondPartition(source.after(10).event("c", "2", `"late"`, "1")))
		expectLetters(t, s, "2 SINK BAD_VALUE n")
		s.Act(0, "replay", "--yes", "--set", "n=3")
		s.Run("run").Expect(0)
		expectQuery(t, s, "SELECT _partition, _offset, _op, id, s, n FROM t ORDER BY _source_time",
			"0|0|insert|1|large|1", "0|1|update|1|large|2", "0|2|update|1|b|3", "0|3|delete|1|b|3",
			"1|0|insert|2|late|1", "0|4|truncate|NULL|NULL|NULL")
	})
}

func TestAHistoryShowsAChangeOfKeyAndRefusesAKeyedTable(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE keyed (id int PRIMARY KEY)")
	const head = `{"table":"t","pkNames":["id"],"mysqlType":{"id":"int"},`
	s.Produce(head+`"type":"INSERT","data":[{"id":"1"}]}`, head+`"type":"UPDATE","data":[{"id":"2"}],"old":[{"id":"1"}]}`)
	s.WriteJob(e2e.Job{Source: "format = canal_json, schema = auto", Sink: "table = keyed, write_mode = HISTORY"})
	s.Run("run").Expect(1, "has a unique key that allows only one")

	s.WriteJob(e2e.Job{Source: "format = canal_json, schema = auto", Sink: "table = t, write_mode = HISTORY"})
	s.Run("run").Expect(0)
	expectQuery(t, s, "SELECT _offset, _op, id FROM t ORDER BY rowid", "0|insert|1", "1|delete|1", "1|update|2")
}
