//go:build integration

package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// valueCase is one field of a message, and either what its column then holds or the code of its letter.
type valueCase struct{ column, json, stored, code string }

// valuesOfEveryDatabase use only what SQLite enforces too.
var valuesOfEveryDatabase = []valueCase{
	{column: "big", json: `18014398509481985`, stored: "18014398509481985"}, // a float would round it
	{column: "big", json: `-9223372036854775808`, stored: "-9223372036854775808"},
	{column: "big", json: `"42"`, stored: "42"},
	{column: "big", json: `-9223372036854775809`, code: "OUT_OF_RANGE"},
	{column: "big", json: `2.25`, code: "BAD_VALUE"},
	{column: "flag", json: `true`, stored: "1"},
	{column: "flag", json: `"false"`, stored: "0"},
	{column: "note", json: `"it's \"?\"; -- %d :id"`, stored: `it's "?"; -- %d :id`},
	{column: "note", json: `"\ttab\r\nline\\"`, stored: "\ttab\r\nline\\"},
	{column: "note", json: `"\\N"`, stored: `\N`},
	{column: "note", json: `""`, stored: ""},
	{column: "note", json: `null`, stored: "NULL"},
	{column: "note", stored: "unsaid"},
	{column: "level", stored: "3"},
	{column: "level", json: `null`, code: "NULL_NOT_ALLOWED"},
}

const columnsOfEveryDatabase = "id int PRIMARY KEY, big bigint, flag boolean, note varchar(30) DEFAULT 'unsaid', " +
	"level int NOT NULL DEFAULT 3"

var valuesOfMySQL = []valueCase{
	{column: "price", json: `2.5e3`, stored: "2500.000"},
	{column: "price", json: `987654321098765432109.876`, stored: "987654321098765432109.876"},
	{column: "price", json: `0.0125`, stored: "0.013"},
	{column: "price", json: `1E21`, code: "OUT_OF_RANGE"},
	// The first is a time that the machine's zone skips.
	{column: "seen", json: `"2025/03/09 02:15:00"`, stored: "2025-03-09 02:15:00.000000"},
	{column: "seen", json: `"2025-03-09T02:15:00Z"`, stored: "2025-03-09 02:15:00.000000"},
	{column: "seen", json: `"2025-01-01T03:00:00.000042+05:30"`, stored: "2024-12-31 21:30:00.000042"},
	{column: "seen", json: `1735689600250`, stored: "2025-01-01 00:00:00.250000"},
	{column: "seen", json: `"2025-02-29 12:00:00"`, code: "BAD_VALUE"},
	{column: "seen", json: `"05/06/2025"`, code: "BAD_VALUE"},
	{column: "seen", json: `"0000-00-00 00:00:00"`, code: "BAD_VALUE"},
	{column: "wide", json: `"🍵🍵🍵"`, stored: "🍵🍵🍵"},
	{column: "wide", json: `"teas"`, code: "TOO_LONG"},
	{column: "narrow", json: `"お茶"`, stored: "お茶"},
	{column: "narrow", json: `"🍵"`, code: "BAD_VALUE"},
	{column: "size", json: `"large"`, stored: "large"},
	{column: "size", json: `"huge"`, code: "BAD_VALUE"},
}

const columnsOfMySQL = `price decimal(24,3), seen datetime(6), wide varchar(3) CHARACTER SET utf8mb4,
	narrow varchar(8) CHARACTER SET utf8mb3, size enum('small','large')`

func TestValuesAreStoredExactlyOrRejected(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		cases := valuesOfEveryDatabase
		columns := columnsOfEveryDatabase
		if o.SQL != e2e.SQLite && !o.SQL.IsPostgres() {
			cases = append(valuesOfMySQL[:len(valuesOfMySQL):len(valuesOfMySQL)], cases...)
			columns = columns + ", " + columnsOfMySQL
		}
		s := sandbox(t, o, "CREATE TABLE t ("+columns+")")
		var messages, letters []string
		for id, c := range cases {
			messages = append(messages, fmt.Sprintf(`{"id":%d,%q:%s}`, id, c.column, c.json))
			if c.json == "" {
				messages[id] = ids(id)[0]
			}
			if c.code != "" {
				letters = append(letters, fmt.Sprintf("%d SINK %s %s", id, c.code, c.column))
			}
		}
		s.Produce(messages...)
		s.WriteJob(e2e.Job{})
		s.Run("run").Expect(0)

		for id, c := range cases {
			var want []string
			if c.code == "" {
				want = []string{c.stored}
			}
			e2e.EqualList(t, messages[id], s.Rows(fmt.Sprintf("SELECT %s FROM t WHERE id = %d", c.column, id)), want...)
		}
		for _, letter := range expectLetters(t, s, letters...) {
			if strings.Contains(string(letter.Value), "05/06/2025") {
				e2e.Contains(t, "the letter of an ambiguous date", letter.Message, "date_format")
			}
		}
	})
}

func TestRowsThatOnlyTheServerCanRefuse(t *testing.T) {
	t.Parallel()
	onMySQLFamily(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(
			t,
			o,
			"CREATE TABLE shelves (id int PRIMARY KEY)",
			"INSERT INTO shelves VALUES (1), (2)",
			"CREATE TABLE t (id int PRIMARY KEY, shelf int NOT NULL, kind enum('tea','mug'), FOREIGN KEY (shelf) REFERENCES "+
				"shelves (id))",
			"CREATE TRIGGER full_shelf BEFORE INSERT ON t FOR EACH ROW IF NEW.shelf = 2 THEN SIGNAL SQLSTATE '45000' SET "+
				"MESSAGE_TEXT = 'full'; END IF",
		)
		s.Produce(`{"id":1,"shelf":2}`, `{"id":2}`, `{"id":3,"shelf":1,"kind":"pot"}`, `{"id":4,"shelf":9}`,
			`{"id":5,"shelf":1,"kind":"tea"}`)
		s.WriteJob(e2e.Job{})
		s.Run("run").Expect(0)
		expectRows(t, s, "5|1|tea")
		letters := expectLetters(t, s, "0 SINK CHECK_FAILED", "1 SINK NULL_NOT_ALLOWED shelf", "2 SINK BAD_VALUE kind",
			"3 SINK FOREIGN_KEY")
		e2e.Equal(t, "the code of a trigger's signal", letters[0].NativeCode, "1644")
	})
}

func TestNamesMayBeReservedWordsAndDifferInCase(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		quote := "`"
		if o.SQL.IsPostgres() {
			quote = `"`
		}
		s := sandbox(
			t,
			o,
			strings.ReplaceAll("CREATE TABLE `select` (id int PRIMARY KEY, `from` text, `postCode` int)", "`", quote),
		)
		s.Produce(`{"id":1,"from":"Oslo","postCode":150}`, `{"Id":2,"POSTCODE":5003,"mood":"fine"}`)
		s.WriteJob(e2e.Job{Source: "schema = auto, unknown_fields = ignore", Sink: `table = "select"`})
		s.Run("run").Expect(0, "field=mood")
		e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM "+quote+"select"+quote+" ORDER BY 1"), "1|Oslo|150", "2|NULL|5003")
		expectLetters(t, s)
	})
}
