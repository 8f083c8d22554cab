//go:build integration

package integration_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// describedEvent returns an event with its schema and key, of a table whose column pin has a default.
func describedEvent(table string, lsn int, op string, id int, code string) *kgo.Record {
	const columns = `"type":"struct","optional":true,"fields":[{"field":"id","type":"int32"},` +
		`{"field":"code","type":"string"},{"field":"pin","type":"int32","default":7391},{"field":"note","type":"string"}]`
	image := fmt.Sprintf(`{"id":%d,"code":%q,"pin":7391,"note":"private"}`, id, code)
	record := &kgo.Record{Value: fmt.Appendf(nil,
		`{"schema":{"type":"struct","fields":[{"field":"before",%s},{"field":"after",%[1]s}]},"payload":%s}`,
		columns, logged(table, lsn, op, image))}
	if op != "t" {
		record.Key = fmt.Appendf(nil, `{"id":%d}`, id)
	}
	return record
}

func byTableName(blocks string) e2e.Job {
	return e2e.Job{Source: debeziumSource, Sink: `table = "${table_name}", table_options = [` + blocks + "]"}
}

func TestEachTableFollowsItsOwnOptions(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE skipped (id int PRIMARY KEY)", "INSERT INTO skipped VALUES (9)")
		s.WriteJob(byTableName(`
			{ match = "skipped|never", exclude = true }
			{ match = users, table = people, mask_fields = [pin], ignore_fields = [note] }
			{ match = coded, primary_keys = [code], ignore_fields = [id] }
			{ match = "public\\.soft", write_mode = SOFT_DELETE }
			{ match = "shop\\.public\\.past", write_mode = HISTORY, mask_fields = [pin, note] }`))
		lsn := 0
		for _, table := range []string{"plain", "users", "coded", "soft", "past", "skipped", "never"} {
			s.ProduceRecords(describedEvent(table, lsn+1, "c", 1, "a"), describedEvent(table, lsn+2, "t", 0, ""),
				describedEvent(table, lsn+3, "c", 2, "b"), describedEvent(table, lsn+4, "c", 3, "b"))
			lsn += 4
		}
		s.Produce(logged("never", lsn+1, "no such op", "{}"))
		s.Run("check").Expect(0)
		s.Run("run").Expect(0)

		for query, want := range map[string][]string{
			"SELECT * FROM plain ORDER BY id":               {"2|b|7391|private", "3|b|7391|private"},
			"SELECT * FROM people ORDER BY id":              {"2|b|***", "3|b|***"},
			"SELECT * FROM coded":                           {"b|7391|private"},
			"SELECT * FROM skipped":                         {"9"},
			"SELECT COUNT(*), COUNT(_deleted_at) FROM soft": {"3|1"},
			"SELECT _op, id, pin FROM past ORDER BY _offset": {
				"insert|1|***", "truncate|NULL|NULL", "insert|2|***", "insert|3|***",
			},
		} {
			e2e.EqualList(t, query, s.Rows(query), want...)
		}
		e2e.Equal(t, "an excluded table was made", slices.Contains(s.Tables(), "never"), false)
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 29, Written: 20, Filtered: 9})
		s.Exec("INSERT INTO people (id) VALUES (4)")
		e2e.EqualList(t, "the default of a masked column", s.Rows("SELECT pin FROM people WHERE id = 4"), "NULL")
	})
}

func TestTryAndReplayMaskAsTheJobDoes(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t),
		"CREATE TABLE people (id int PRIMARY KEY, code text CHECK (code <> 'bad'), pin text)")
	s.WriteJob(byTableName(`{ match = users, table = people, mask_fields = [pin], ignore_fields = [note] }
		{ match = never, exclude = true }`))
	user := describedEvent("users", 1, "c", 1, "bad")
	file := inputFile(t, s, "in.jsonl", string(user.Value), string(describedEvent("never", 2, "c", 1, "a").Value))
	s.Run("try", file).Expect(0, `people +I {"id":1,"code":"bad","pin":"***"}`, "line 2     filtered")

	s.ProduceRecords(user)
	s.Run("run").Expect(0)
	s.Exec("DROP TABLE people", "CREATE TABLE people (id int PRIMARY KEY, code text, pin text)")
	s.Act(0, "replay")
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM people"), "1|bad|***")
}

func TestAKeyThatOnlyTheSourceOrTheTableTellsIsNotHidden(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE users (id int PRIMARY KEY, code text UNIQUE, pin int, note text)"
	for _, c := range []struct{ name, table, option, says string }{
		{"a masked key of a new table", "", "mask_fields = [id]", "id, which is in the key of table users"},
		{"an ignored key of a new table", "", "ignore_fields = [id]", "id, which is in the key of table users"},
		{"a table's own key", table, "ignore_fields = [id]", "id, which is in the key of table users"},
		{"a unique key", table, "mask_fields = [code]", "code, which is in a unique key of table users"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := sandbox(t, e2e.Embedded(t), cmp.Or(c.table, "SELECT 1"))
			s.WriteJob(byTableName("{ match = users, " + c.option + " }"))
			s.ProduceRecords(describedEvent("users", 1, "c", 1, "a"))
			s.Run("run").Expect(1, c.says)
			e2e.Equal(t, "the rows", s.Count("users"), 0)
		})
	}
}

func TestTablesThatABlockMergesMustBeMeantTo(t *testing.T) {
	t.Parallel()
	for merges, want := range map[bool]int{false: 1, true: 2} {
		s := sandbox(t, e2e.Embedded(t))
		s.WriteJob(byTableName(fmt.Sprintf(`{ match = "shard.", table = t, merge_namesakes = %t }`, merges)))
		s.ProduceRecords(describedEvent("shard1", 1, "c", 1, "a"), describedEvent("shard2", 2, "c", 2, "a"))
		s.Run("run").Expect(0)
		e2e.Equal(t, "the rows", s.Count("t"), want)
		e2e.Equal(t, "the letters", s.Count("errors"), 2-want)
	}
}

func TestASourceSchemaIsMappedToATargetSchema(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		schema := "finance"
		if !o.SQL.IsPostgres() {
			schema = e2e.NewDatabase(t, o.SQL).Name
		}
		s.WriteJob(byTableName(fmt.Sprintf(`{ match = "billing\\..*", schema = %q }`, schema)))
		billed := describedEvent("orders", 2, "c", 2, "a")
		billed.Value = []byte(strings.Replace(string(billed.Value), `"public"`, `"billing"`, 1))
		s.ProduceRecords(describedEvent("orders", 1, "c", 1, "a"), billed)
		s.Run("run").Expect(0)
		e2e.EqualList(t, "the sink's own schema", s.Rows("SELECT id FROM orders"), "1")
		e2e.EqualList(t, "the mapped schema", s.Rows("SELECT id FROM "+schema+".orders"), "2")
	})
}

func TestDeclaredTablesAreMadeByTheirOwnOptions(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	s.WriteJob(e2e.Job{
		Source: "schema { fields { id = int, pin = int, note = string } }",
		Sink: fmt.Sprintf(`table = other, table_options = [
			{ match = %q, table = t, primary_keys = [id], mask_fields = [pin], ignore_fields = [note] }]`, s.Name),
	})
	s.ProduceRecords(&kgo.Record{Value: []byte(`{"id":1}`)},
		&kgo.Record{Key: []byte(`{"id":1}`), Value: []byte(`{"pin":7391,"note":"private"}`)})
	s.Run("ddl").Expect(0, "\"pin\" TEXT NULL,\n  PRIMARY KEY (\"id\")")
	s.Run("check").Expect(0)
	s.Run("run").Expect(0)
	expectRows(t, s, "1|***")
}

func TestAMaskedColumnThatTheSourceRenamesStaysHidden(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	writeJob := func(masked string) {
		job := byTableName("{ match = users, mask_fields = [" + masked + "] }")
		job.Source = "format = canal_json, schema = auto"
		s.WriteJob(job)
	}
	const event = `{"database":"shop","table":"users","pkNames":["id"],%s}`
	writeJob("pin")
	s.Produce(fmt.Sprintf(event, `"type":"INSERT","data":[{"id":"1","pin":"7391"}]`),
		fmt.Sprintf(event, `"type":"ALTER","isDdl":true,"sql":"ALTER TABLE users RENAME COLUMN pin TO code"`),
		fmt.Sprintf(event, `"type":"INSERT","data":[{"id":"2","code":"7391"}]`))
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM users"), "1|***")
	e2e.Contains(t, "the letter", strings.Join(s.Rows("SELECT error_message FROM errors"), ""), "the new name of pin")

	writeJob("pin, code")
	s.Act(0, "replay")
	e2e.EqualList(t, "the rows after a replay", s.Rows("SELECT id, code FROM users ORDER BY id"), "1|***", "2|***")
}

func TestANewFieldInThePlaceOfAMaskedOneIsALetter(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	s.WriteJob(byTableName("{ match = t, mask_fields = [pin] }"))
	before := tableOf("pin:" + stringType)
	runWith(s, before.event("c", "1", `"7391"`), before.after(1, "code:"+stringType).event("c", "2", `"7391"`))
	expectRows(t, s, "1|***")
	expectLetters(t, s, "1 SINK UNKNOWN_FIELD code")

	s.WriteJob(byTableName("{ match = t, mask_fields = [pin, cdoe] }"))
	s.Run("check").Expect(0, "mask_fields lists cdoe,")
}
