//go:build integration

package integration_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/row"
)

const mirrorSource = "format = debezium_json, schema = auto"

// sourceTable writes Debezium's events, with their schemas, for a MySQL table whose key is its first column.
type sourceTable struct {
	name string
	// columns are each a name, a colon, and the rest of a field's schema.
	columns []string
	// at is the time of the events, in seconds.
	at int64
}

const (
	int32Type  = `"type":"int32","optional":true`
	int64Type  = `"type":"int64","optional":true`
	stringType = `"type":"string","optional":true`
)

func tableOf(columns ...string) sourceTable {
	return sourceTable{name: "t", columns: append([]string{`id:"type":"int32","optional":false`}, columns...), at: 100}
}

func varcharType(length int) string {
	return stringType + fmt.Sprintf(`,"parameters":{"__debezium.source.column.type":"VARCHAR",`+
		`"__debezium.source.column.length":"%d"}`, length)
}

// event returns a change of a row, whose values are JSON.
func (s sourceTable) event(op string, values ...string) *kgo.Record {
	var fields, members []string
	for i, column := range s.columns {
		name, schema, _ := strings.Cut(column, ":")
		fields = append(fields, fmt.Sprintf(`{"field":%q,%s}`, name, schema))
		if i < len(values) {
			members = append(members, fmt.Sprintf("%q:%s", name, values[i]))
		}
	}
	record := &kgo.Record{}
	image := ""
	if op != "t" {
		record.Key = []byte("{" + members[0] + "}")
		image = `"after":{` + strings.Join(members, ",") + "},"
	}
	if op == "d" {
		image = strings.Replace(image, "after", "before", 1)
	}
	record.Value = fmt.Appendf(
		nil,
		`{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[%s]}]},`+
			`"payload":{"op":%q,%s"source":{"connector":"mysql","db":"shop","table":%q,"ts_ms":%d,"file":"bin.1","pos":%[5]d}}}`,
		strings.Join(fields, ","),
		op,
		image,
		s.name,
		s.at*1000,
	)
	return record
}

// after returns the table as it is some seconds later, with other columns if any are given.
func (s sourceTable) after(seconds int64, columns ...string) sourceTable {
	s.at += seconds
	if columns != nil {
		s.columns = append(s.columns[:1:1], columns...)
	}
	return s
}

func inSecondPartition(record *kgo.Record) *kgo.Record {
	record.Partition = 1
	return record
}

func mirror(t *testing.T, o e2e.Options, sink string, statements ...string) *e2e.Sandbox {
	t.Helper()
	s := sandbox(t, o, statements...)
	s.WriteJob(e2e.Job{Source: mirrorSource, Sink: `table = "${table_name}", ` + sink})
	return s
}

func runWith(s *e2e.Sandbox, records ...*kgo.Record) {
	s.ProduceRecords(records...)
	s.Run("run").Expect(0)
}

func expectQuery(t *testing.T, s *e2e.Sandbox, query string, want ...string) {
	t.Helper()
	e2e.EqualList(t, query, s.Rows(query), want...)
}

func TestAMadeTableFollowsItsSource(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "")
		first := tableOf("n:"+int32Type, "code:"+int32Type, "s:"+varcharType(3), "gone:"+`"type":"string","optional":false`)
		runWith(s, first.event("c", "1", "7", "12", `"tea"`, `"x"`))
		wider := first.after(1, "n:"+int64Type, "code:"+stringType, "s:"+varcharType(9), "rank_:"+int32Type+`,"default":5`)
		runWith(s, wider.event("c", "2", "5000000000", `"007"`, `"coffee"`, "null"))
		expectQuery(t, s, "SELECT id, n, code, s, gone, rank_ FROM t ORDER BY id",
			"1|7|12|tea|x|5", "2|5000000000|007|coffee|NULL|NULL")
		expectLetters(t, s)
		e2e.Contains(t, "the activity log", strings.Join(s.Rows("SELECT outcome FROM spillway_activity"), "\n"),
			"Table t was made", "Column code of t was widened", "Column rank_ of t was added", "does not send gone")
	})
}

func TestAMadeTableTakesAnyNameAndTellsKeysApart(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "")
		long := strings.Repeat("n", 70)
		source := sourceTable{name: "t", at: 1}
		for _, name := range []string{"k", "xmin", "a", "A", "it's \"`😀 ", long + "1", long + "2"} {
			source.columns = append(source.columns, name+":"+stringType)
		}
		values := []string{`"1"`, `"2"`, `"3"`, `"4"`, `"5"`, `"6"`}
		longKey := `"` + strings.Repeat("ü", 700) + `"`
		for _, key := range []string{`"k"`, `"K"`, `"k "`, longKey} {
			s.ProduceRecords(source.event("c", append([]string{key}, values...)...))
		}
		s.Run("run").Expect(0)
		expectLetters(t, s)
		e2e.Equal(t, "rows", s.Count("t"), 4)
		expectQuery(t, s, "SELECT * FROM t WHERE k = 'K'", "K|1|2|3|4|5|6")
	})
}

func TestEventsWithNoTypesGetRoomAsTheyNeedIt(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		s.WriteJob(e2e.Job{Source: "format = maxwell_json, schema = auto"})
		insert := func(id int, data string) *kgo.Record {
			return &kgo.Record{
				Key:   fmt.Appendf(nil, `{"database":"shop","table":"t","pk.id":%d}`, id),
				Value: fmt.Appendf(nil, `{"database":"shop","table":"t","type":"insert","data":{"id":%d,%s}}`, id, data),
			}
		}
		runWith(s, insert(1, `"n":10,"zip":1234,"late":null,"doc":{"a":1}`))
		runWith(s, insert(2, `"n":10.5,"zip":"01234","late":true,"doc":{"a":0.12345678901234567890123}`), insert(1, `"n":11`))
		expectLetters(t, s)
		expectQuery(t, s, "SELECT id, zip FROM t WHERE n IN ('11', '10.5') ORDER BY id", "1|1234", "2|01234")
		e2e.Contains(t, "the document", s.Rows("SELECT doc FROM t WHERE late")[0], "0.12345678901234567890123")
	})
}

func TestAKeyIsFollowedThroughTransforms(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	source := tableOf("s:"+stringType, "secret:"+stringType)
	s.WriteJob(e2e.Job{Source: mirrorSource, Transform: `Sql { query = "select s from t" }`})
	runWith(s, source.event("c", "1", `"a"`, `"x"`))
	e2e.Contains(t, "the letter", expectLetters(t, s, "0 SINK MISSING_KEY id")[0].Message, "set primary_keys")

	s.WriteJob(e2e.Job{Source: mirrorSource, Transform: `Sql { query = "select id as who, upper(s) as s from t" }`})
	runWith(s, source.event("u", "1", `"b"`, `"x"`), source.event("u", "1", `"c"`, `"x"`))
	expectRows(t, s, "1|C")
	expectQuery(t, s, "SELECT name, type, pk FROM pragma_table_info('t')", "who|INTEGER|1", "s|TEXT|0")
}

func TestTheUsersOwnTableIsOnlyWidenedAndKeepsItsAttributes(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "", `CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 4,
			s varchar(3) NOT NULL DEFAULT 'x', relaxed int NOT NULL, dropped int NOT NULL)`)
		source := tableOf("n:"+int64Type, "s:"+varcharType(9), "relaxed:"+int32Type)
		changed := source.after(1, "n:"+stringType, "s:"+varcharType(9), "relaxed:"+int32Type)
		runWith(s, source.event("c", "1", "5000000000", `"coffee"`, "null"),
			source.event("c", "2", "1", `"longer than its source allows"`, "1"), changed.event("c", "3", `"text"`, `"a"`, "1"))
		expectLetters(t, s, "1 SINK TOO_LONG s", "2 SINK BAD_VALUE n")
		s.Exec("INSERT INTO t (id) VALUES (9)")
		expectRows(t, s, "1|5000000000|coffee|NULL|NULL", "9|4|x|NULL|NULL")
		if _, err := s.DB.ExecContext(t.Context(), "UPDATE t SET n = NULL"); err == nil {
			t.Error("the widened column has lost its NOT NULL")
		}
	})
}

// followHint runs the statements that the only letter's hint has, and replays it.
func followHint(t *testing.T, s *e2e.Sandbox, letter string) {
	t.Helper()
	var shown struct{ Hint string }
	s.DLQ("show", expectLetters(t, s, letter)[0].ID, "--json").Expect(0).Decode(&shown)
	statements, found := strings.CutPrefix(shown.Hint, "Run this, then replay: ")
	if !found {
		t.Fatalf("the hint is %q", shown.Hint)
	}
	s.Exec(strings.Split(strings.TrimSuffix(statements, ";"), "; ")...)
	s.Act(0, "replay", "--yes")
}

func TestWithoutThePrivilegeTheHintHasTheStatement(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, n int)")
		becomeWriter(t, s)
		s.WriteJob(e2e.Job{Source: mirrorSource})
		wider := tableOf("n:" + int64Type)
		runWith(s, wider.event("c", "1", "5000000000"), wider.event("c", "2", "2"))
		expectRows(t, s, "2|2")
		followHint(t, s, "0 SINK OUT_OF_RANGE n")
		expectRows(t, s, "1|5000000000", "2|2")
	})
}

func TestUnderFreezeTheHintHasTheStatement(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "schema_evolution = FREEZE")
		first := tableOf("n:" + int32Type)
		runWith(s, first.event("c", "1", "1"))
		spoof := row.DDLLead + "DROP TABLE t"
		changed := first.after(1, "n:"+stringType, "x"+strings.ReplaceAll(spoof, ":", "")+":"+stringType)
		runWith(s, changed.event("c", "2", `"07"`, `"new"`), first.event("c", "3", "3"))
		expectQuery(t, s, "SELECT id FROM t ORDER BY id", "1", "3")
		followHint(t, s, "1 SINK BAD_VALUE")
		expectQuery(t, s, "SELECT id, n FROM t ORDER BY id", "1|1", "2|07", "3|3")
	})
}

func TestARepairNeverWidensAColumn(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "")
		source := tableOf("n:"+int32Type, "code:"+varcharType(2))
		runWith(s, source.event("c", "1", "1", `"FR"`), source.event("c", "2", `"two"`, `"FR"`))
		s.DLQ("replay", "--dry-run", "--set", "n=2.5").Expect(3, "after   id=2 n=2.5", "not a whole number")
		for _, flag := range []string{"--dry-run", "--yes"} {
			s.DLQ("replay", flag, "--set", "n=2", "--set", "code=DEE").
				Expect(3, "1 still failing", "a repair changes no column's type")
		}
		letter := s.Queue()[0]
		s.DLQ("show", letter.ID).Expect(0, "Error      n is not a whole number", "failed")
		e2e.Equal(t, "letters with the code of the mistyped repair", len(s.Queue("--code", "TOO_LONG")), 0)
		s.Act(0, "replay", "--set", "n=2", "--set", "code=DE")
		expectRows(t, s, "1|1|FR", "2|2|DE")
	})
}

func TestCapsStopARunawayProducer(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "max_tables = 2, max_columns = 3")
	for i := range 3 {
		source := tableOf("a:" + int32Type)
		source.name = fmt.Sprint("t", i)
		s.ProduceRecords(source.event("c", "1", "1"))
	}
	wide := tableOf("a:"+int32Type, "b:"+int32Type, "c:"+int32Type)
	wide.name = "t0"
	runWith(s, wide.event("c", "2", "1", "1", "1"))
	letters := expectLetters(t, s, "2 SINK NO_ROUTE", "3 SINK UNKNOWN_FIELD c")
	e2e.Contains(t, "the letters", letters[0].Message+letters[1].Message, "max_tables", "max_columns")
	expectQuery(t, s, "SELECT * FROM t0", "1|1")
}

func TestDDLThatWaitsLetsReadersPass(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "")
		first := tableOf("a:" + int32Type)
		runWith(s, first.event("c", "1", "1"))
		report, err := s.DB.BeginTx(t.Context(), nil)
		must(t, err)
		defer report.Rollback()
		_, err = report.ExecContext(t.Context(), "SELECT COUNT(*) FROM t")
		must(t, err)

		s.ProduceRecords(first.after(1, "a:"+int32Type, "b:"+int32Type).event("c", "2", "2", "2"))
		member := s.StartMember()
		e2e.Eventually(t, "the ALTER to give way", func() bool { return strings.Contains(member.Log(), "must be altered") })
		e2e.Equal(t, "rows that a reader sees meanwhile", s.Count("t"), 1)
		must(t, report.Rollback())
		member.Wait().Expect(0)
		expectRows(t, s, "1|1|NULL", "2|2|2")
	})
}

func TestAMadeTableThatCannotRepeatACascadeStopsTheJob(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	server := reportDDL(s, 1, "CREATE TABLE t (id int, FOREIGN KEY (id) REFERENCES parents (id) ON DELETE CASCADE)")
	s.ProduceRecords(fromServer(server, tableOf().event("c", "1")))
	s.Run("check").Expect(1, "from shop.t to parents cascades")
	e2e.Contains(t, "the error", s.Run("run").Expect(1).Stderr, "from shop.t to parents cascades")
	expectRows(t, s)

	s.WriteJob(e2e.Job{Source: mirrorSource, Sink: `table = "${table_name}", foreign_keys = IGNORE`})
	s.Run("run").Expect(0)
	expectRows(t, s, "1")
}

// fromServer gives an event the name of its connector's topic of schema changes.
func fromServer(server string, record *kgo.Record) *kgo.Record {
	record.Value = bytes.Replace(record.Value, []byte(`"db":`), fmt.Appendf(nil, `"name":%q,"db":`, server), 1)
	return record
}

func TestAChangedKeyMakesLettersUntilTheTableHasIt(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	first := tableOf("n:" + int32Type)
	ofTenant := func(tenant string) *kgo.Record {
		record := first.after(1, "n:"+int32Type, "tenant:"+int32Type).event("c", "1", tenant, tenant)
		record.Key = []byte(`{"id":1,"tenant":` + tenant + "}")
		return record
	}
	runWith(s, first.event("c", "1", "1"), ofTenant("2"), ofTenant("3"))
	expectRows(t, s, "1|1|NULL")
	expectLetters(t, s, "1 SINK MISSING_KEY", "2 SINK MISSING_KEY")

	s.Exec("DROP TABLE t", "CREATE TABLE t (id int, n int, tenant int, PRIMARY KEY (id, tenant))")
	s.Act(0, "replay", "--yes")
	expectQuery(t, s, "SELECT tenant FROM t ORDER BY tenant", "2", "3")
}

// reportDDL makes a topic of schema changes for the table t, and returns its name.
func reportDDL(s *e2e.Sandbox, seconds int, statements ...string) (server string) {
	server = s.Name + "-server"
	s.CreateTopic(server, 1, nil)
	sendDDL(s, server, seconds, statements...)
	return server
}

func sendDDL(s *e2e.Sandbox, server string, seconds int, statements ...string) {
	for _, statement := range statements {
		s.Send(&kgo.Record{
			Topic: server,
			Value: fmt.Appendf(nil, `{"source":{"db":"shop","table":"t","ts_ms":%d},"ddl":%q}`, 1000*seconds, statement),
		})
	}
}

func TestTheSameTableOfAnotherConnectorIsANamesake(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	s.WriteJob(e2e.Job{
		Source: mirrorSource + fmt.Sprintf(`, topic = "%s-.*", pattern = true`, s.Name), Sink: `table = "${table_name}"`,
	})
	for _, server := range []string{"eu", "us"} {
		record := tableOf("s:"+stringType).event("c", "1", `"`+server+`"`)
		record.Topic = s.Name + "-" + server + ".shop.t"
		s.CreateTopic(record.Topic, 1, nil)
		s.Send(record)
		s.Run("run").Expect(0)
	}
	expectRows(t, s, "1|eu")
	s.DLQ("list", "--json").Expect(0, "has the same name as", "-eu")
}

func TestAnAddedColumnWithNoDefaultGetsMySQLsOwn(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	const required = `"type":"string","optional":false`
	enum := required + `,"name":"io.debezium.data.Enum","parameters":{"allowed":"new,paid"}`
	runWith(s, tableOf().event("c", "1"))
	runWith(s, tableOf("s:"+required, "state:"+enum).event("c", "2", `"x"`, `"paid"`))
	expectRows(t, s, "1||new", "2|x|paid")
}

func TestAFieldKeepsItsSubstituteColumn(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Embedded(t), "")
	runWith(s, tableOf("Name:"+stringType, "name:"+stringType).event("c", "1", `"upper"`, `"lower"`),
		tableOf("name:"+stringType).event("u", "1", `"changed"`))
	expectRows(t, s, "1|upper|changed")
}

func TestATableKeepsItsWriteMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"SOFT_DELETE", "HISTORY"} {
		s := mirror(t, e2e.Embedded(t), "write_mode = "+mode)
		runWith(s, tableOf().event("c", "1"))
		s.WriteJob(e2e.Job{Source: mirrorSource, Sink: `table = "${table_name}"`})
		s.ProduceRecords(tableOf().event("c", "2"))
		s.Run("run").Expect(1, "of write_mode = "+mode)
		expectQuery(t, s, "SELECT id FROM t", "1")
	}
}

func canalInsert(at int, types, data string) string {
	return fmt.Sprintf(`{"type":"INSERT","database":"d","table":"t","es":%d,"pkNames":["id"],`+
		`"mysqlType":{"id":"int",%s},"data":[%s]}`, at, types, data)
}

func canalAlter(at int, clauses string) string {
	return fmt.Sprintf(
		`{"type":"ALTER","isDdl":true,"database":"d","table":"t","es":%d,"sql":"ALTER TABLE t %s"}`,
		at,
		clauses,
	)
}

func TestArraysAndUUIDsFollowAChangeOfType(t *testing.T) {
	t.Parallel()
	s := mirror(t, e2e.Options{SQL: testenv.PostgresServer(t)}, "")
	columns := func(first, second, name string) []string {
		const array = `"type":"array","optional":true,"items":{"type":%q}`
		return []string{"a:" + fmt.Sprintf(array, first), "b:" + fmt.Sprintf(array, second), "u:" + stringType + name}
	}
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	before := tableOf(columns("int32", "float", `,"name":"io.debezium.data.Uuid"`)...)
	runWith(s, before.event("c", "1", "[1]", "[0.5]", `"`+id+`"`))
	runWith(s, before.after(1, columns("string", "double", "")...).
		event("c", "2", `["007"]`, "[0.1234567890123]", `"`+strings.ToUpper(id)+`"`))
	expectRows(t, s, "1|{1}|{0.5}|"+id, "2|{007}|{0.1234567890123}|"+strings.ToUpper(id))
}

func TestNoTwoSourceTablesShareACopyWhateverTheirNames(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := mirror(t, o, "")
		long := strings.Repeat("x", 63)
		names := []string{"t", "T", "t_pkey", long + "1", long + "2"}
		for _, name := range names {
			table := tableOf("s:" + stringType)
			table.name = name
			s.ProduceRecords(table.event("c", "1", `"`+name+`"`))
		}
		s.Run("run").Expect(0)
		refused := 0
		if o.SQL == e2e.SQLite {
			refused = 1 // T
		} else if o.SQL.IsPostgres() {
			refused = 2 // the name of an index, and the second that is cut short
		}
		e2e.Equal(t, "letters", len(s.Letters()), refused)
		expectRows(t, s, "1|t")
		expectQuery(t, s, "SELECT s FROM "+long+"1", long+"1")
	})
}
