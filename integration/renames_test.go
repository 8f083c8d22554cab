//go:build integration

package integration_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestARenameIsFollowedWhereAnEventSaysSo(t *testing.T) {
	t.Parallel()
	t.Run("canal", func(t *testing.T) {
		t.Parallel()
		s := sandbox(t, e2e.Embedded(t))
		s.WriteJob(e2e.Job{Source: "format = canal_json, schema = auto"})
		s.Produce(canalInsert(1000, `"price":"int"`, `{"id":"1","price":"5"}`),
			canalAlter(5000, "CHANGE price old_price int, ADD price int"),
			canalInsert(9000, `"old_price":"int","price":"int"`, `{"id":"2","old_price":"6","price":"7"}`))
		s.Run("run").Expect(0)
		expectQuery(t, s, "SELECT id, old_price, price FROM t ORDER BY id", "1|5|NULL", "2|6|7")
	})
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := mirror(t, o, "")
		server := reportDDL(s, 150, "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN id TO k")
		before := tableOf("a:" + stringType)
		after := before.after(100, "b:"+stringType)
		after.columns[0] = `k:"type":"int32"`
		runWith(s, fromServer(server, before.event("c", "1", `"one"`)))
		runWith(s, fromServer(server, after.event("c", "2", `"two"`)))
		runWith(s, inSecondPartition(fromServer(server, before.event("c", "3", `"late"`))))
		expectLetters(t, s)
		expectRows(t, s, "1|one", "2|two", "3|late")
		expectQuery(t, s, "SELECT b FROM t WHERE k = 1", "one")
	})
}

func TestChainedRenamesAndDefaultsAreReadFromCanalsStatements(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		s.WriteJob(e2e.Job{Source: "format = canal_json, schema = auto"})
		s.Produce(canalInsert(1000, `"a":"int","b":"int","xmin":"int"`, `{"id":"1","a":"1","b":"2","xmin":"3"}`),
			canalAlter(10000, "RENAME COLUMN b TO c"), canalAlter(20000, "RENAME COLUMN a TO b, CHANGE xmin low int"),
			canalAlter(30000, "ADD s varchar(9) NOT NULL DEFAULT 'new', ADD n int NOT NULL, ADD e enum('x','y') DEFAULT 'y'"),
			canalInsert(40000, `"b":"int","c":"int","low":"int","s":"varchar(9)","n":"int","e":"enum('x','y')"`,
				`{"id":"2","b":"10","c":"20","low":"30","s":"paid","n":"5","e":"1"}`))
		s.Run("run").Expect(0)
		expectRows(t, s, "1|1|2|3|new|0|y", "2|10|20|30|paid|5|x")
		expectQuery(t, s, "SELECT b, c, low FROM t WHERE id = 1", "1|2|3")
		s.Run("verify").Expect(0, "2 rows checked")
	})
}

func TestRenamesOfOneSecondAreFollowedInTheirOrder(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	var statements []string
	for i := range 6 {
		statements = append(statements, fmt.Sprintf("ALTER TABLE t RENAME COLUMN c%d TO c%d", i, i+1))
	}
	server := reportDDL(s, 100, statements...)
	runWith(s, fromServer(server, tableOf("c0:"+stringType).event("c", "1", `"one"`)),
		fromServer(server, tableOf("c6:"+stringType).event("c", "2", `"two"`)))
	expectRows(t, s, "1|one", "2|two")
	expectQuery(t, s, "SELECT c6 FROM t WHERE id = 1", "one")
}

func TestAColumnThatTakesADroppedOnesNameKeepsItsValues(t *testing.T) {
	t.Parallel()
	before := tableOf("price:"+stringType, "next:"+stringType)
	migrate := func(s *e2e.Sandbox) {
		server := reportDDL(s, 150, "ALTER TABLE t DROP price, RENAME COLUMN next TO price")
		runWith(s, fromServer(server, before.event("c", "1", `"old"`, `"new"`)),
			fromServer(server, before.after(100, "price:"+stringType).event("c", "2", `"newer"`)))
	}
	const query = "SELECT id, price, price_before_19700101 FROM t ORDER BY id"
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "")
		migrate(s)
		expectQuery(t, s, query, "1|new|old", "2|newer|NULL")
	})
	frozen := mirror(t, e2e.Embedded(t), "schema_evolution = FREEZE")
	migrate(frozen)
	followHint(t, frozen, "1 SINK UNKNOWN_FIELD price")
	expectQuery(t, frozen, query, "1|new|old", "2|newer|NULL")

	for _, hidden := range []string{"mask_fields", "ignore_fields"} {
		s := sandbox(t, e2e.Embedded(t))
		s.WriteJob(byTableName("{ match = t, " + hidden + " = [next] }"))
		migrate(s)
		expectQuery(t, s, "SELECT price FROM t", "old")
		expectLetters(t, s, "1 SINK UNKNOWN_FIELD price")
	}
}

func TestColumnsThatSwapTheirNamesKeepTheirValues(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := mirror(t, o, "")
		server := reportDDL(s, 150, "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a")
		before := tableOf("a:"+stringType, "b:"+int32Type)
		after := before.after(100, "b:"+stringType, "a:"+int32Type)
		runWith(s, fromServer(server, before.event("c", "1", `"one"`, "10")),
			fromServer(server, after.event("c", "2", `"two"`, "20")))
		runWith(s, inSecondPartition(fromServer(server, before.event("c", "3", `"late"`, "30"))),
			fromServer(server, after.event("c", "4", `"four"`, "40")))
		expectQuery(t, s, "SELECT id, a, b FROM t ORDER BY id", "1|10|one", "2|20|two", "3|30|late", "4|40|four")
		s.Run("verify").Expect(0, "4 rows checked")
	})
}

func TestAColumnThatIsDroppedAndAddedAgainStartsAfresh(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	server := reportDDL(s, 10, "ALTER TABLE t DROP note", "ALTER TABLE t ADD note text")
	first := tableOf("note:" + stringType)
	runWith(s, fromServer(server, first.event("c", "1", `"old"`)))
	expectRows(t, s, "1|old")

	sendDDL(s, server, 90_000, "ALTER TABLE t DROP note", "ALTER TABLE t ADD note varchar(9) DEFAULT 'none'")
	runWith(s, fromServer(server, first.after(100_000).event("c", "2", `"new"`)))
	expectQuery(t, s, "SELECT id, note, note_before_19700102 FROM t ORDER BY id", "1|none|old", "2|new|NULL")
	s.Run("verify").Expect(0, "2 rows checked")
}

// streaming makes the table from a first row, and starts a member.
func streaming(t *testing.T, s *e2e.Sandbox, first *kgo.Record) *e2e.Process {
	t.Helper()
	runWith(s, first)
	s.WriteJob(e2e.Job{Streaming: true, Source: mirrorSource, Sink: `table = "${table_name}"`})
	return s.StartMember()
}

func awaitRows(t *testing.T, s *e2e.Sandbox, want ...string) {
	t.Helper()
	e2e.Eventually(t, fmt.Sprint("the rows ", want), func() bool {
		return slices.Equal(s.Rows("SELECT * FROM t ORDER BY 1"), want)
	})
}

func TestARunningJobNoticesDDLThatLeavesTheFieldsAlone(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	server := reportDDL(s, 10, "CREATE TABLE t (id int, note text)")
	first := tableOf("note:" + stringType)
	streaming(t, s, fromServer(server, first.event("c", "1", `"old"`)))
	s.ProduceRecords(fromServer(server, first.event("u", "1", `"older"`)))
	awaitRows(t, s, "1|older")
	sendDDL(s, server, 150, "ALTER TABLE t DROP note, ADD note text")
	e2e.Eventually(t, "the old column to be moved aside", func() bool {
		s.ProduceRecords(fromServer(server, first.after(100).event("u", "1", `"older"`)))
		return slices.Equal(s.Rows("SELECT * FROM t"), []string{"1|older|older"})
	})
}

func TestARowWaitsForTheStatementThatItHasOvertaken(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	server := reportDDL(s, 10, "CREATE TABLE t (id int, a text)")
	first := tableOf("a:" + stringType)
	member := streaming(t, s, fromServer(server, first.event("c", "1", `"one"`)))
	early := fromServer(server, first.after(100, "b:"+stringType).event("c", "2", `"two"`))
	early.Value = bytes.Replace(
		early.Value,
		[]byte(`"op":`),
		fmt.Appendf(nil, `"ts_ms":%d,"op":`, time.Now().UnixMilli()),
		1,
	)
	s.ProduceRecords(early)
	e2e.Eventually(t, "the member to wait", func() bool { return strings.Contains(member.Log(), "waiting for the ALTER") })
	sendDDL(s, server, 150, "ALTER TABLE t RENAME COLUMN a TO b")
	awaitRows(t, s, "1|one", "2|two")
}

func TestCanalsStatementIsFoundAheadOfItsPartition(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 2
	s := sandbox(t, o)
	s.WriteJob(e2e.Job{Source: "format = canal_json, schema = auto", Sink: `table = "t", batch_size = 5`})
	s.Produce(canalInsert(1000, `"a":"int"`, `{"id":"1","a":"5"}`))
	s.Run("run").Expect(0)
	backlog := slices.Repeat([]string{canalInsert(2000, `"a":"int"`, `{"id":"3","a":"7"}`)}, 200)
	s.Produce(append(backlog, canalAlter(5000, "RENAME COLUMN a TO b"))...)
	runWith(s, inSecondPartition(&kgo.Record{Value: []byte(canalInsert(9000, `"b":"int"`, `{"id":"2","b":"6"}`))}))
	expectRows(t, s, "1|5", "2|6", "3|7")
}

func TestATableThatIsDroppedAndMadeAgainKeepsNoFormerRow(t *testing.T) {
	t.Parallel()
	const create = "CREATE TABLE t (id int PRIMARY KEY, a text)"
	former := tableOf("a:" + stringType)
	next := former.after(100)
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := mirror(t, o, "")
		server := reportDDL(s, 10, create)
		runWith(s, fromServer(server, former.event("c", "1", `"former"`)))
		sendDDL(s, server, 120, "ALTER TABLE t RENAME COLUMN a TO b")
		sendDDL(s, server, 150, "DROP TABLE t", create)
		runWith(s, fromServer(server, former.after(30, "b:"+stringType).event("u", "1", `"former"`)),
			fromServer(server, next.event("c", "2", `"next"`)))
		expectRows(t, s, "1|former")
		followHint(t, s, "2 SINK BAD_VALUE")
		runWith(s, inSecondPartition(fromServer(server, former.event("c", "3", `"late"`))))
		expectQuery(t, s, "SELECT id, a FROM t", "2|next")
		s.Run("verify").Expect(0, "1 row checked")

		sendDDL(s, server, 250, "ALTER TABLE t RENAME COLUMN a TO b")
		runWith(s, fromServer(server, next.after(100, "b:"+stringType).event("c", "4", `"renamed"`)))
		expectQuery(t, s, "SELECT id, b FROM t ORDER BY id", "2|next", "4|renamed")
	})
	backlog := func(sink string) *e2e.Sandbox {
		s := mirror(t, e2e.Embedded(t), sink)
		server := reportDDL(s, 150, "DROP TABLE t", "CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY, a text)")
		runWith(s, fromServer(server, former.event("c", "1", `"former"`)), fromServer(server, next.event("c", "2", `"next"`)))
		return s
	}
	expectRows(t, backlog("on_truncate = SKIP"), "1|former", "2|next")
	s := backlog("write_mode = SOFT_DELETE")
	followHint(t, s, "1 SINK BAD_VALUE")
	expectQuery(t, s, "SELECT id, _deleted_at IS NULL FROM t ORDER BY id", "1|0", "2|1")
}

func TestASnapshotsCreateTableIsNoNewTable(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	server := reportDDL(s, 10, "CREATE TABLE t (id int)")
	runWith(s, fromServer(server, tableOf().event("c", "1")))
	sendDDL(s, server, 150, "CREATE TABLE IF NOT EXISTS t (id int)")
	s.Send(&kgo.Record{
		Topic: server,
		Value: []byte(
			`{"source":{"db":"shop","table":"t","ts_ms":160000,"snapshot":"true"},"ddl":"CREATE TABLE t (id int)"}`,
		),
	})
	runWith(s, fromServer(server, tableOf().after(100).event("c", "2")))
	expectRows(t, s, "1", "2")
}

func TestAWorkerLearnsOfCanalsStatementFromAnother(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 2
	s := sandbox(t, o)
	job := e2e.Job{Source: "format = canal_json, schema = auto"}
	s.WriteJob(job)
	inSecond := func(at int, data string) *kgo.Record {
		return inSecondPartition(&kgo.Record{Value: []byte(canalInsert(at, `"a":"int"`, data))})
	}
	runWith(s, inSecond(1000, `{"id":"1","a":"5"}`))
	job.Streaming = true
	s.WriteJob(job)
	s.StartMember()
	s.ProduceRecords(inSecond(2000, `{"id":"2","a":"6"}`))
	awaitRows(t, s, "1|5", "2|6")
	s.Produce(strings.Replace(canalAlter(5000, "DROP a, ADD a int, DROP INDEX i"), `"ALTER"`, `"DINDEX"`, 1))
	awaitCommitted(t, s, 1, 2)
	s.ProduceRecords(inSecond(9000, `{"id":"3","a":"7"}`))
	awaitCommitted(t, s, 1, 3)
	expectQuery(t, s, "SELECT id, a FROM t ORDER BY id", "1|NULL", "2|NULL", "3|7")
}

func TestAnotherServersStatementLeavesTheTableAlone(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	first := tableOf("a:" + stringType)
	other := &kgo.Record{
		Value: []byte(`{"source":{"db":"shop","table":"t","ts_ms":150000},"ddl":"ALTER TABLE t DROP a, ADD a text"}`),
	}
	runWith(s, fromServer("own", first.event("c", "1", `"one"`)))
	runWith(s, fromServer("other", other), fromServer("own", first.after(100).event("c", "2", `"two"`)))
	expectRows(t, s, "1|one", "2|two")
}

func TestTheKeyIsNeverMovedAside(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	server := reportDDL(s, 150, "ALTER TABLE t DROP PRIMARY KEY, DROP id, CHANGE new_id id bigint, ADD PRIMARY KEY (id)")
	runWith(s, fromServer(server, tableOf("new_id:"+int64Type).event("c", "1", "1")),
		fromServer(server, tableOf().after(100).event("c", "2")))
	e2e.Contains(t, "the letter", expectLetters(t, s, "1 SINK UNKNOWN_FIELD id")[0].Message, "give it the new key")
	expectQuery(t, s, "SELECT id, new_id FROM t", "1|1")
}

func TestAnIgnoredColumnStaysOutUnderAPrefixAndInAFormerTable(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	job := byTableName("{ match = t, write_mode = HISTORY, ignore_fields = [c_ssn] }")
	job.Transform = `FieldRename { prefix = "c_" }`
	s.WriteJob(job)
	server := reportDDL(s, 150, "ALTER TABLE t RENAME COLUMN ssn TO tax")
	sendDDL(s, server, 500, "DROP TABLE t", "CREATE TABLE t (id int)")
	first := tableOf("ssn:" + stringType)
	runWith(s, fromServer(server, first.event("c", "1", `"secret"`)),
		fromServer(server, first.after(100, "tax:"+stringType).event("c", "2", `"secret"`)))
	expectLetters(t, s, "1 SINK UNKNOWN_FIELD c_tax")
	expectAbsent(t, "the table", strings.Join(s.Rows("SELECT * FROM t"), " "), "secret")
}

func TestOneShardsNewTableLeavesTheOtherShardsRows(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "merge_namesakes = true")
	server := reportDDL(s, 150, "DROP TABLE t", "CREATE TABLE t (id int)")
	other := fromServer(server, tableOf().event("c", "2"))
	other.Value = bytes.Replace(other.Value, []byte(`"shop"`), []byte(`"shop_2"`), 1)
	runWith(s, fromServer(server, tableOf().event("c", "1")), other)
	runWith(s, fromServer(server, tableOf().after(100).event("c", "3")))
	expectRows(t, s, "1", "2", "3")
}
