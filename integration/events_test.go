//go:build integration

package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const (
	events      = "format = debezium_json, schema = auto"
	statusTable = "CREATE TABLE t (id int PRIMARY KEY, status varchar(9))"
	unavailable = `"__debezium_unavailable_value"`
)

// record takes headers as names and values in turn. An empty key or value is null.
func record(key, value string, headers ...string) *kgo.Record {
	r := &kgo.Record{}
	if key != "" {
		r.Key = []byte(key)
	}
	if value != "" {
		r.Value = []byte(value)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

func idKey(id int) string { return fmt.Sprintf(`{"id":%d}`, id) }

func envelope(op, before, after string) string {
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","table":"t"}}`, op, before,
		after)
}

func runOn(s *e2e.Sandbox, j e2e.Job, records ...*kgo.Record) {
	s.WriteJob(j)
	s.ProduceRecords(records...)
	s.Run("run").Expect(0)
}

func TestADeleteGoesByItsKeyAndNotByMadeUpValues(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable,
		"INSERT INTO t VALUES (1, 'open'), (2, 'open'), (3, 'open'), (4, 'open'), (11, 'open')")
	runOn(
		s,
		e2e.Job{
			Source:    events,
			Transform: `Sql { query = "select id, status from t where status = 'open' and id < 10 and 1 / qty > 0" }`,
		},
		record(idKey(1), envelope("d", `{"id":1,"status":"","qty":0}`, "null")),
		record(idKey(2), envelope("d", `{"id":2,"status":"new","qty":0}`, "null")), // the column's default
		record(idKey(3), envelope("d", "null", "null")),
		record(idKey(11), envelope("d", `{"id":11,"status":"","qty":0}`, "null")),
		record("", envelope("d", "null", "null")),
	)
	expectRows(t, s, "4|open", "11|open")
	expectLetters(t, s, "4 SOURCE MALFORMED")
}

func TestAMadeUpValueIsNoKeyToDeleteBy(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (code int PRIMARY KEY, id int, n int)",
			"INSERT INTO t VALUES (0, 9, 1), (5, 1, 1), (6, 2, 1), (7, 3, 1)")
		runOn(s, e2e.Job{Source: events},
			record(idKey(1), envelope("d", `{"id":1,"code":0,"n":null}`, "null")),
			record(idKey(2), envelope("d", `{"id":2,"code":7,"n":null}`, "null")), // the column's default
			record(idKey(4), envelope("d", `{"id":4,"code":7,"n":null}`, "null")),
			record(idKey(9), envelope("d", `{"id":9,"code":0,"n":1}`, "null")))
		expectRows(t, s, "5|1|1", "6|2|1", "7|3|1")
		expectLetters(t, s, "0 SINK MISSING_KEY code", "1 SINK MISSING_KEY code")
	})
}

func TestAFilterOnWhatNeverChangesDeletesNothing(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable, threeOpen)
	transform := `Metadata { metadata_fields { Table = origin } }
		Sql { query = "select id, status from t where origin = 't' and tenant = 1 and status = 'open'" }`
	change := func(op string, tenant, id int, status string) *kgo.Record {
		key := fmt.Sprintf(`{"tenant":%d,"id":%d}`, tenant, id)
		return record(key, envelope(op, "null", fmt.Sprintf(`{"tenant":%d,"id":%d,"status":%q}`, tenant, id, status)))
	}
	ofOtherTable := func(r *kgo.Record, key []byte) *kgo.Record {
		return &kgo.Record{Key: key, Value: []byte(strings.Replace(string(r.Value), `"table":"t"`, `"table":"other"`, 1))}
	}
	first := change("u", 1, 1, "open")
	runOn(s, e2e.Job{Source: events, Transform: transform},
		change("u", 2, 1, "open"), ofOtherTable(first, first.Key), ofOtherTable(first, nil),
		change("u", 1, 2, "closed"), change("r", 1, 3, "closed"))
	expectRows(t, s, "1|open")
	expectLetters(t, s)
}

func TestAFilteredRowDeletesNoOtherRowWithItsValues(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (email varchar(9) PRIMARY KEY, id int, status varchar(9))",
		"INSERT INTO t VALUES ('a', 1, 'open')")
	closed := func(id int) *kgo.Record {
		return record(idKey(id), envelope("u", "null", fmt.Sprintf(`{"id":%d,"email":"a","status":"closed"}`, id)))
	}
	runOn(s, e2e.Job{Source: events, Transform: `Sql { query = "select * from t where status = 'open'" }`}, closed(2),
		closed(1))
	expectRows(t, s, "a|1|open")
	expectLetters(t, s, "1 SINK MISSING_KEY email")
}

func TestAnUpdateThatLeavesAFilterDeletesItsRow(t *testing.T) {
	t.Parallel()
	const open, closed = `{"id":%d,"status":"open"}`, `{"id":%d,"status":"closed"}`
	for transform, want := range map[string][]string{
		`Sql { query = "select * from t where status = 'open'" }`:                                                                   {"3|open"},
		`Sql { query = "select * from t where status <> 'closed'" }, Sql { query = "select * from t where status = 'open'" }`:       {"3|open"},
		`DataValidator { row_error_handle_way = SKIP, field_rules = [{ field_name = status, rule_type = REGEX, pattern = open }] }`: {"3|open"},
		`FilterRowKind { include_kinds = [UPDATE_BEFORE, DELETE] }`:                                                                 {"1|open", "2|open"},
	} {
		s := sandbox(t, e2e.Embedded(t), statusTable, "INSERT INTO t VALUES (1, 'open'), (2, 'open')")
		runOn(s, e2e.Job{Source: events, Transform: transform},
			record("", envelope("u", fmt.Sprintf(open, 1), fmt.Sprintf(closed, 1))),
			record("", envelope("u", "null", fmt.Sprintf(closed, 2))),
			record("", envelope("u", fmt.Sprintf(closed, 3), fmt.Sprintf(open, 3))))
		e2e.EqualList(t, transform, s.Rows("SELECT * FROM t ORDER BY 1"), want...)
		expectLetters(t, s)
	}
}

func TestLargeValuesFollowAChangeOfKey(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		binary := "blob"
		asText := "hex(b)"
		if o.SQL.Name == "postgres" {
			binary = "bytea"
			asText = "upper(encode(b, 'hex'))"
		}
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, body text NOT NULL, b "+binary+", n int)")
		lacking := func(op string, id int) string {
			return envelope(op, "null",
				fmt.Sprintf(`{"id":%d,"body":%s,"b":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==","n":%[1]d}`, id, unavailable))
		}
		whole := func(id int) *kgo.Record {
			return record(idKey(id), envelope("c", "null", fmt.Sprintf(`{"id":%d,"body":"it's\\ é%[1]d","b":"AP8=","n":0}`, id)))
		}
		leaves := func(from, to int) *kgo.Record {
			return record(idKey(from), envelope("d", fmt.Sprintf(`{"id":%d,"body":""}`, from), "null"), "__debezium.newkey",
				idKey(to))
		}
		arrives := func(from, to int) *kgo.Record {
			return record(idKey(to), lacking("c", to), "__debezium.oldkey", idKey(from))
		}
		send := func(partition int32, records ...*kgo.Record) {
			for _, r := range records {
				r.Topic = s.Name
				r.Partition = partition
			}
			s.Send(records...)
			s.Run("run").Expect(0)
		}
		s.WriteJob(e2e.Job{Source: events + ", debezium_binary_mode = bytes"})
		// The old key is used again before the row arrives at its new one.
		send(0, whole(1), whole(3), whole(5), leaves(1, 2), arrives(1, 2), leaves(3, 4), whole(3),
			record(idKey(9), lacking("u", 9)))
		send(1, arrives(3, 4), arrives(5, 6))
		send(0, leaves(5, 6))
		expectLetters(t, s, "7 SINK BAD_VALUE body,b", "1 SINK BAD_VALUE body,b")
		e2e.Equal(t, "the replay", s.Act(3, "replay"), e2e.Outcome{Selected: 2, Done: 2, Replayed: 1, Failing: 1})
		e2e.EqualList(t, "the rows", s.Rows("SELECT id, body, "+asText+", n FROM t ORDER BY 1"),
			`2|it's\ é1|00FF|2`, `3|it's\ é3|00FF|0`, `4|it's\ é3|00FF|4`, `6|it's\ é5|00FF|6`)
		e2e.Equal(t, "the values that are left over", s.Count("spillway_moved_values"), 0)
	})
}

func TestATableWithNoKeyChangesOneRowForEachEvent(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o,
			"CREATE TABLE t (name varchar(9), n int, price decimal(6,2), share float, code char(4), j json, own int DEFAULT 7)")
		image := func(name, n string) string {
			return fmt.Sprintf(`{"name":%q,"n":%s,"price":1.50,"share":0.1,"code":"x  ","j":{"a": [1, 2]}}`, name, n)
		}
		var records []*kgo.Record
		for _, e := range [][3]string{
			{"c", "null", image("a", "null")}, {"c", "null", image("A", "null")}, {"c", "null", image("A", "null")},
			{"c", "null", image("b", "1")}, {"c", "null", image("b", "1")},
			{"u", image("A", "null"), image("A", "5")}, {"d", image("A", "null"), "null"}, {"d", image("b", "1"), "null"},
			{"u", image("b", "1"), image("b", "1")},
			// These have no row to change, or do not say which.
			{"d", image("A", "null"), "null"}, {"u", "null", image("b", "2")},
		} {
			records = append(records, record("", envelope(e[0], e[1], e[2])))
		}
		runOn(s, e2e.Job{Source: events}, records...)
		e2e.EqualList(t, "the rows", s.Rows("SELECT name, n, own FROM t ORDER BY COALESCE(n, 0)"), "a|NULL|7", "b|1|7",
			"A|5|7")
		expectLetters(t, s, "9 SINK MISSING_KEY", "10 SINK MISSING_KEY")
	})
}

func TestAFilterMovesRowsInAndOutOfATableWithNoKey(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (n int)", "INSERT INTO t VALUES (1), (1)")
	runOn(s, e2e.Job{Source: events, Transform: `Sql { query = "select * from t where n < 10" }`},
		record("", envelope("u", `{"n":1}`, `{"n":11}`)), record("", envelope("u", `{"n":12}`, `{"n":2}`)))
	expectRows(t, s, "1", "2")
	expectLetters(t, s)
}

func TestARenamedSourceColumnLeavesTheOldOneAsItIs(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable, "INSERT INTO t VALUES (1, 'open'), (2, 'open')")
	runOn(
		s,
		e2e.Job{Source: "format = debezium_json, schema { fields { id = int, status = string } }"},
		record("", envelope("u", "null", `{"id":1,"state":"open"}`)),
		record("", envelope("r", "null", `{"id":2,"state":"open"}`)),
	)
	expectRows(t, s, "1|open", "2|open")
}

func TestNamesakeTablesDoNotOverwriteEachOther(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, statusTable)
		from := func(schema string) *kgo.Record {
			return record("",
				fmt.Sprintf(`{"op":"c","after":{"id":1,"status":%q},"source":{"db":"shop","schema":%[1]q,"table":"t"}}`, schema))
		}
		j := e2e.Job{Source: events, Sink: `table = "${table_name}"`}
		runOn(s, j, from("public"), from("billing"))
		runOn(s, j, from("billing"), from("public"))
		expectRows(t, s, "1|public")
		letters := expectLetters(t, s, "1 SINK NO_ROUTE", "2 SINK NO_ROUTE")
		e2e.Contains(t, "the message", letters[0].Message, "shop.public.t", "merge_namesakes")
		e2e.EqualList(t, "the statuses", s.Statuses(), "pending", "pending")
		if o.SQL == e2e.SQLite {
			j.Sink += ", merge_namesakes = true"
			runOn(s, j, from("billing"))
			expectRows(t, s, "1|billing")
		}
	})
}

func TestAKeyColumnIsReadFromTheRecordsKey(t *testing.T) {
	t.Parallel()
	const wrapped = `{"schema":{"type":"struct","fields":[{"field":"ID","type":"int32"}]},"payload":{"ID":2}}`
	for _, source := range []string{"schema = auto", "schema { fields { id = bigint, status = string } }"} {
		s := sandbox(t, e2e.Embedded(t), statusTable)
		value := `{"status":"a"}`
		runOn(s, e2e.Job{Source: source, Sink: upsertByID + ", delete_on_tombstone = true"},
			record(idKey(1), value), record(wrapped, value), record("3", value), record(`"4"`, value),
			record("\x00\x00\x00\x05", value), record(strings.Repeat("\xff", 8), value),
			record("\x00\x00\x00\x00\x00\x00\x00\x07", value), record("\x00\x00\x00\x00\x00\x00\x00\x07", ""),
			record("8", `{"id":9,"status":"own"}`),
			record("", value), record("abcd", value), record("10", value+"\n"+`{"id":11,"status":"b"}`))
		expectRows(t, s, "-1|a", "1|a", "2|a", "3|a", "4|a", "5|a", "9|own", "11|b")
		letters := expectLetters(t, s, "9 SINK MISSING_KEY id", "10 SINK BAD_VALUE id", "11 SINK MISSING_KEY id")
		e2e.Contains(t, "the message", letters[1].Message, "key_format = binary")
		runOn(s, e2e.Job{Source: source + ", key_format = binary", Sink: upsertByID}, record("1234", value))
		e2e.EqualList(t, "the binary key", s.Rows("SELECT MAX(id) FROM t"), "825373492")
	}
}

func TestADoubtedKeyIsReplayedOnlyWithAKeyFormat(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable)
	const value = `{"status":"a"}`
	runOn(s, e2e.Job{Sink: upsertByID},
		record("\x00\x00\x00\x01", value), record("\x00\x00\x00\x02", value), record("1234", value))
	s.Act(3, "replay")
	expectRows(t, s, "1|a", "2|a")
	s.WriteJob(e2e.Job{Source: "schema = auto, key_format = binary", Sink: upsertByID})
	s.Act(0, "replay")
	expectRows(t, s, "1|a", "2|a", "825373492|a")
}

func TestKeysThatOneEventSwaps(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable, "INSERT INTO t VALUES (1, 'oak'), (2, 'elm'), (5, 'ash'), (6, 'fir')")
	const update = `{"type":"UPDATE","table":"t","pkNames":["id"],"data":[{"id":"%d","status":%q},{"id":"%d","status":%q}],"old":[{"id":"%d"},{"id":"%d"}]}`
	runOn(s, e2e.Job{Source: "format = canal_json, schema = auto"},
		record("", fmt.Sprintf(update, 2, "oak", 1, "elm", 1, 2)), record("", fmt.Sprintf(update, 6, "ash", 7, "fir", 5, 6)))
	expectRows(t, s, "1|elm", "2|oak", "6|ash", "7|fir")
}

func TestSwappedKeysUnderAFilter(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable,
		"INSERT INTO t VALUES (1, 'one'), (2, 'two'), (4, 'four'), (5, 'five'), (6, 'six')")
	swap := func(data, old string) *kgo.Record {
		return record("", `{"type":"UPDATE","table":"t","pkNames":["id"],"data":`+data+`,"old":`+old+`}`)
	}
	runOn(
		s,
		e2e.Job{
			Source:    "format = canal_json, schema = auto",
			Transform: `Sql { query = "select * from t where status <> 'gone'" }`,
		},
		// The first row leaves the filter, the first never passed it, and the second leaves it.
		swap(`[{"id":"2","status":"gone"},{"id":"1","status":"two"}]`, `[{"id":"1","status":"one"},{"id":"2"}]`),
		swap(`[{"id":"4","status":"gone"},{"id":"3","status":"four"}]`, `[{"id":"3"},{"id":"4"}]`),
		swap(`[{"id":"6","status":"five"},{"id":"5","status":"gone"}]`, `[{"id":"5"},{"id":"6","status":"six"}]`),
	)
	expectRows(t, s, "1|two", "3|four", "6|five")
	expectLetters(t, s)
}

func TestATableWithNoKeyTakesARedeliveredEventOnce(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (n int)")
	insert := func(n, position, sentAt int) *kgo.Record {
		const source = `{"connector":"mysql","table":"t","file":"log.000001","pos":%d,"row":0,"ts_ms":1000}`
		return record("", fmt.Sprintf(`{"op":"c","after":{"n":%d},"source":`+source+`,"ts_ms":%d}`, n, position, sentAt))
	}
	job := e2e.Job{Source: events}
	runOn(s, job, insert(1, 10, 2000), insert(1, 20, 2001), insert(2, 30, 2002))
	runOn(s, job, insert(1, 20, 9000), insert(2, 30, 9001), insert(3, 40, 9002))
	runOn(s, job, insert(3, 40, 20000))
	expectRows(t, s, "1", "1", "2", "3")
	letters := expectLetters(t, s, "6 SINK MISSING_KEY")
	e2e.Contains(t, "the message", letters[0].Message, "may have sent this event before")
}

func TestARedeliveredEventMakesNoLetter(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (id int PRIMARY KEY, status varchar(9) UNIQUE)")
	for _, sentAt := range []int{2000, 9000} {
		var records []*kgo.Record
		for i, after := range []string{`{"id":1,"status":"a"}`, `{"id":1,"status":"b"}`, `{"id":2,"status":"a"}`} {
			source := fmt.Sprintf(`{"connector":"mysql","table":"t","file":"log.000001","pos":%d,"ts_ms":1000}`, 10+i)
			records = append(records,
				record("", fmt.Sprintf(`{"op":"c","after":%s,"source":%s,"ts_ms":%d}`, after, source, sentAt)))
		}
		runOn(s, e2e.Job{Source: events}, records...)
	}
	expectRows(t, s, "1|b", "2|a")
	expectLetters(t, s)
}

func TestAFilterNeverDecidesOnAValueThatTheEventLacks(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable, "INSERT INTO t VALUES (1, 'open')")
	runOn(s, e2e.Job{Source: events, Transform: `Sql { query = "select * from t where status = 'open'" }`},
		record("", envelope("u", "null", `{"id":1,"status":`+unavailable+`}`)),
		record("", envelope("c", "null", `{"id":2,"status":`+unavailable+`}`)))
	expectRows(t, s, "1|open")
	expectLetters(t, s, "0 TRANSFORM RULE_ERROR", "1 TRANSFORM RULE_ERROR")
}

func TestATruncateThatIsReadLateKeepsARowWhoseKeyHasChanged(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 3
	s := sandbox(t, o, statusTable, "INSERT INTO t VALUES (9, 'old')")
	s.WriteJob(e2e.Job{Source: events})
	send := func(partition int32, lsn int, r *kgo.Record) {
		r.Topic = s.Name
		r.Partition = partition
		r.Value = []byte(strings.Replace(string(r.Value), `"table"`, fmt.Sprintf(`"lsn":%d,"table"`, lsn), 1))
		s.Send(r)
		s.Run("run").Expect(0)
	}
	send(2, 20, record(idKey(2), envelope("c", "null", `{"id":2,"status":"large"}`)))
	send(2, 30, record(idKey(2), envelope("d", `{"id":2}`, "null"), "__debezium.newkey", idKey(3)))
	send(1, 30,
		record(idKey(3), envelope("c", "null", `{"id":3,"status":`+unavailable+`}`), "__debezium.oldkey", idKey(2)))
	send(0, 10, record("", envelope("t", "null", "null")))
	expectRows(t, s, "3|large")
}

func TestAnExpressionOfAChangedValueAndAPlaceholderIsALetter(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), statusTable, threeOpen)
	update := record("", envelope("u", "null", `{"id":1,"a":"x","b":`+unavailable+`}`))
	runOn(s, e2e.Job{Source: events, Transform: `Sql { query = "select id, concat(a, b) as status from t" }`}, update)
	expectLetters(t, s, "0 TRANSFORM RULE_ERROR")
}

func TestADeleteWhoseVersionMayBeTheSourcesDefaultIsALetter(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 5)")
	runOn(s, e2e.Job{Source: events, Sink: "table = t, version_field = v"},
		record(idKey(1), envelope("d", `{"id":1,"v":1}`, "null")))
	expectLetters(t, s, "0 SINK BAD_VALUE v")
}
