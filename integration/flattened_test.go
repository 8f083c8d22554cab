//go:build integration

package integration_test

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const threeOpen = "INSERT INTO t VALUES (1, 'open'), (2, 'open'), (3, 'open')"

func TestATombstoneAmongUpsertsIsALetterUntilTheJobSaysWhatItMeans(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable, threeOpen)
	runOn(s, e2e.Job{Sink: upsertByID}, record(idKey(1), ""), record(idKey(2), "null"), record("", ""))
	for _, letter := range expectLetters(t, s, "0 SINK BAD_VALUE", "1 SINK BAD_VALUE", "2 SOURCE MISSING_KEY") {
		e2e.Contains(t, "the message", letter.Message, "delete_on_tombstone")
	}
	runOn(s, e2e.Job{Sink: upsertByID + ", delete_on_tombstone = false"}, record(idKey(3), ""))
	runOn(s, e2e.Job{}, record(idKey(3), ""))
	runOn(s, e2e.Job{Source: events}, record(idKey(3), ""))
	expectRows(t, s, "1|open", "2|open", "3|open")
	s.WriteJob(e2e.Job{Sink: upsertByID + ", delete_on_tombstone = true"})
	e2e.Equal(t, "the replay", s.Act(3, "replay"), e2e.Outcome{Selected: 3, Done: 3, Replayed: 2, Failing: 1})
	expectRows(t, s, "3|open")
}

func TestEveryModeOfFlattenedDeletes(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable, threeOpen, "INSERT INTO t VALUES (4, 'open'), (5, 'open')")
	wrap := func(payload string) string {
		return `{"schema":{"type":"struct","fields":[]},"payload":` + payload + `}`
	}
	runOn(s, e2e.Job{Source: "format = compatible_kafka_connect_json, schema = auto, debezium_flattened = true"},
		record(wrap(idKey(1)), wrap("null")),
		record(wrap(idKey(2)), ""),
		record(wrap(idKey(3)), wrap(`{"id":3,"status":"","__deleted":"true"}`)),
		record(wrap(idKey(4)), wrap(`{"id":4,"status":`+unavailable+`,"__deleted":"false"}`)),
		record(wrap(idKey(5)), wrap(`{"id":5,"status":"","__op":"d"}`)))
	expectRows(t, s, "4|open")
	expectLetters(t, s)
}

func TestAFlattenedRowThatLeavesAFilterIsDeleted(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable, threeOpen)
	runOn(s,
		e2e.Job{Source: "debezium_flattened = true", Transform: `Sql { query = "select * from t where status = 'open'" }`},
		record(idKey(1), `{"id":1,"status":"closed"}`), record(idKey(2), "null"))
	expectRows(t, s, "3|open")
}

func TestTheMarkOfADeleteIsHeededWithNoOption(t *testing.T) {
	t.Parallel()
	const softTable = "CREATE TABLE t (id int PRIMARY KEY, status varchar(9), __deleted varchar(5), gone varchar(5))"
	const rename = `Sql { query = "select id, status, __deleted as gone from t" }`
	for _, c := range []struct {
		name, table string
		job         e2e.Job
		want        []string
		letters     []string
	}{
		{name: "no column", table: statusTable, job: e2e.Job{Sink: upsertByID}},
		{name: "declared", table: statusTable,
			job: e2e.Job{Source: "schema { fields { id = int, status = string } }", Sink: upsertByID}},
		{name: "left out", table: statusTable,
			job: e2e.Job{Transform: `Sql { query = "select id, status from t" }`, Sink: upsertByID}},
		{name: "stored", table: softTable, job: e2e.Job{Sink: upsertByID}, want: []string{"1|open|true|NULL"}},
		{
			name: "renamed", table: softTable, job: e2e.Job{Transform: rename, Sink: upsertByID},
			want: []string{"1|open|NULL|false"}, letters: []string{"1 SINK BAD_VALUE __deleted"},
		},
		{
			name: "renamed and kept", table: softTable, job: e2e.Job{Transform: rename,
				Sink: upsertByID + ", delete_on_tombstone = false"},
			want: []string{"1|open|NULL|true"},
		},
		{
			name: "not Debezium's", table: softTable, job: e2e.Job{Source: "schema = auto, debezium_flattened = false",
				Sink: upsertByID},
			want: []string{"1|new|true|NULL"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := sandbox(t, e2e.Embedded(t), c.table)
			runOn(s, c.job,
				record(idKey(1), `{"id":1,"status":"open","__deleted":"false"}`),
				record(idKey(1), `{"id":1,"status":"new","__deleted":"true"}`))
			expectRows(t, s, c.want...)
			expectLetters(t, s, c.letters...)
		})
	}
}

func TestAFlattenedTableWithNoKeyNeedsTheOperation(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (n int)")
	runOn(
		s,
		e2e.Job{Source: "debezium_flattened = true"},
		record("", `{"n":1,"__op":"c"}`),
		record("", `{"n":2}`, "__op", "c"),
		record("", `{"n":1,"__op":"d","__deleted":"true"}`),
		record("", `{"n":3}`, "__op", "u"),
		record("", `{"n":4}`),
	)
	expectRows(t, s, "2|NULL")
	expectLetters(t, s, "3 SINK MISSING_KEY", "4 SINK MISSING_KEY")
}

func TestAMessageThatOnlyLooksLikeDebeziumsIsNotGuessedAt(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (id int PRIMARY KEY, at timestamp, day date)")
	header := []string{"__debezium.context.connectorName", "mysql"}
	runOn(s, e2e.Job{Sink: upsertByID},
		record("", `{"id":1,"at":1710037800000,"day":19792}`, header...),
		record("", `{"id":2,"at":1209600000}`, header...))
	e2e.EqualList(t, "the rows", s.Rows("SELECT id, datetime(at), date(day) FROM t"), "1|2024-03-10 02:30:00|2024-03-10")
	e2e.Contains(t, "the message", expectLetters(t, s, "1 SINK BAD_VALUE at")[0].Message, "debezium_flattened")
}
