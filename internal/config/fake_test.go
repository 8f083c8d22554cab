package config

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/sink/assertion"
	"github.com/spillway/spillway/row"
)

const oneInt = "schema { fields { id = int } }"

func fakeJob(source, rules, top string) string {
	sink := "Console {}"
	if rules != "" {
		sink = "Assert { rules { " + rules + " } }"
	}
	return fmt.Sprintf("source { FakeSource { %s } }\nsink { %s }\n%s", source, sink, top)
}

// fakeRows returns a job and its decoded rows, having checked that they keep within their tables' bounds.
func fakeRows(t rapid.TB, text string, seed uint64) (j *Job, rows []row.Row) {
	j, err := parse(text)
	if err != nil || len(j.Warnings) > 0 {
		t.Fatalf("%s: %v %v", text, err, j)
	}
	for i, table := range j.Source.Fakes {
		largest, _ := table.Size()
		for message := range table.Messages(rand.New(rand.NewPCG(seed, 0))) {
			decoded := format.New(j.Source.Feeds[i].Format).Decode(message.JSON, nil)[0]
			if decoded.Rejection != nil || float64(len(message.JSON)) > largest {
				t.Fatalf("%s made %s, with a bound of %v bytes: %v", text, message.JSON, largest, decoded.Rejection)
			}
			decoded.Row.Table = j.Source.Feeds[i].Table
			rows = append(rows, decoded.Row)
		}
	}
	return j, rows
}

func TestRandomRowsFitAnySchema(t *testing.T) {
	scalar := rapid.SampledFrom(
		strings.Fields("string boolean tinyint smallint int bigint float double bytes date time timestamp timestamp_tz " +
			"decimal(30,8) decimal(3,3) decimal(1,0)"),
	)
	rapid.Check(t, func(t *rapid.T) {
		name := scalar.Draw(t, "type")
		for range rapid.IntRange(0, 2).Draw(t, "depth") {
			name = rapid.SampledFrom([]string{"array<", "map<" + scalar.Draw(t, "key") + ","}).Draw(t, "wrapper") + name + ">"
		}
		low := rapid.Int64().Draw(t, "low")
		high := rapid.Int64Min(low).Draw(t, "high")
		_, rows := fakeRows(
			t,
			fakeJob(fmt.Sprintf(`bigint.min = %d, bigint.max = %d, double.min = -1.7e308, array.size = 2, map.size = 3
			schema { fields { n = bigint, v = %q, inner { v = %[3]q, nothing = "null" } } }`, low, high, name), "", ""),
			rapid.Uint64().Draw(t, "seed"),
		)
		for _, r := range rows {
			if n := r.Values[0].Int(); len(rows) != 5 || n < low || n >= high && n != low || r.Values[1].IsMissing() {
				t.Fatalf("got %v among %d rows", r.Values, len(rows))
			}
		}
	})
}

func TestFakeOptions(t *testing.T) {
	const numbered = "auto.increment.enabled = true, schema { fields { id = int }, primaryKey { columnNames = [id] } }"
	for _, c := range []struct{ source, top, want string }{
		{"row.num = 2, auto.increment.start = 7, " + numbered, "env { parallelism = 2 }", "7 8 9 10"},
		{"row.num = 3, parallelism = 1, " + numbered, "env { parallelism = 2 }", "1 2 3"},
		{"parallelism = 2, rows = [{ fields = [1] }, { fields = [] }], " + oneInt, "", "1 null 1 null"},
		{"rows = [], " + oneInt, "", ""},
		{"row.num = 1, int { template = [4], fake.mode = TEMPLATE }, " + oneInt, "", "4"},
		{"row.num = 1, double.min = 1.26, double.max = 1.34, schema { columns = [{ name = a, type = double, " +
			"columnScale = 1 }] }", "", "1.3"},
		{"row.num = 1, time.hour.template = [1], time.minute.template = [2], time.second.template = [3], " +
			"schema { fields { a = time } }", "", "01:02:03"},
		{"rows = [{ fields = [CURRENT_DATE] }], schema { fields { a = string } }", "", `"CURRENT_DATE"`},
	} {
		_, rows := fakeRows(t, fakeJob(c.source, "", c.top), 1)
		var got []string
		for _, r := range rows {
			got = append(got, r.Values[0].String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %s", c.source, got, c.want)
		}
	}
}

func TestAssertRules(t *testing.T) {
	const source = `rows = [{ fields = [5, "né", null, 2.50, 0.1, { a = [1], b = [2] }, ["2024-01-02"], CURRENT_TIMESTAMP] }], schema {
		table = db.t, primaryKey { columnNames = [id] }, constraintKeys = [{ constraintType = UNIQUE_KEY, constraintColumns = [{ columnName = s }] }]
		fields { id = int, s = string, none = int, d = "decimal(4,2)", f = float, m = "map<string,array<int>>", r { day = date }, now = timestamp } }`
	field := func(name, rule string) string {
		return fmt.Sprintf("field_rules = [{ field_name = %s, field_value = [{ %s }] }]", name, rule)
	}
	typed := func(name, kind string) string {
		return fmt.Sprintf("field_rules = [{ field_name = %s, field_type = %s }]", name, kind)
	}
	catalog := func(rule string) string { return "catalog_table_rule { " + rule + " }" }
	const index = "constraint_key_rule = [{ constraint_key_type = %s, constraint_key_columns = [{ " +
		"constraint_key_column_name = s }] }]"
	const columns = `column_rule = [{ name = id, type = %s }, { name = s, type = string }, { name = none, type = int }, { name = d, type = "decimal(4,2)" }
		{ name = f, type = float }, { name = m, type = "map<string,array<int>>" }, { name = r, type { day = date } }, { name = now, type = timestamp }]`
	const count = "tables_configs = [{ table_path = %s, row_rules = [{ rule_type = MIN_ROW, rule_value = 1 }] }]"
	for _, c := range []struct{ holds, breaks, says string }{
		{field("id", "rule_type = MIN, rule_value = 5"), field("id", "rule_type = MIN, rule_value = 5.00000000000000000001"),
			"id breaks MIN"},
		{field("d", "rule_type = MAX, rule_value = 2.5"), field("d", "rule_type = max, rule_value = 2.49"),
			"d breaks MAX 2.49"},
		{field("none", "rule_type = NULL"), field("none", "rule_type = MAX, rule_value = 1"), "none is not a number"},
		{field("now", "rule_type = NOT_NULL"), field("none", "rule_type = NOT_NULL"), "none breaks NOT_NULL"},
		{field("none", "equals_to = 1"), field("id", "rule_type = NULL"), "id breaks NULL"},
		{field("s", "rule_type = MAX_LENGTH, rule_value = 2"), field("s", "rule_type = MIN_LENGTH, rule_value = 3"),
			"MIN_LENGTH 3"},
		{field("d", "equals_to = 2.5"), field("id", "equals_to = five"), `equals_to "five"`},
		{field("f", "equals_to = 0.1"), field("f", "rule_type = NOT_NULL, equals_to = 0.11"), "equals_to 0.11"},
		{field("m", "equals_to { b = [2], a = [1] }"), field("m", "equals_to { a = [1], b = [2, 3] }"), "m breaks equals_to"},
		{field("r", `equals_to = ["2024/1/2"]`), field("r", `equals_to { day = "2024-01-03" }`), "r breaks equals_to"},
		{typed("none", "string"), typed("id", "bigint"), "id is of type int, not of field_type bigint"},
		{typed("r", "{ day = date }"), typed("m", `"map<string,array<string>>"`), "not of field_type"},
		{typed("d", `"decimal(9,3)"`), typed("ID", "int"), `there is no field "ID"`},
		{"table-names = [db.t]", "table-names = [db.t, db.u]", "rows came from the tables [db.t]"},
		{fmt.Sprintf(count, "db.t"), fmt.Sprintf(count, "db.u"), "is 0 in table db.u, below MIN_ROW 1"},
		{"tables_configs = [{ table_path = db.u, " + typed("id", "date") + " }]",
			"tables_configs = [{ table_path = db.t, " + typed("id", "date") + " }]", "date"},
		{catalog("table_identifier_rule { table = db.t }"), catalog("table_identifier_rule { table = t }"),
			"the table is not t"},
		{catalog("primary_key_rule { primary_key_columns = [id] }"), catalog("primary_key_rule { " +
			"primary_key_columns = [s] }"), "is [id], not [s]"},
		{catalog(fmt.Sprintf(index, "UNIQUE_KEY")), catalog(fmt.Sprintf(index, "INDEX_KEY")), "not [INDEX_KEY(s)]"},
		{catalog(fmt.Sprintf(columns, "int")), catalog(fmt.Sprintf(columns, "long")), "not row<id bigint"},
	} {
		for rules, says := range map[string]string{c.holds: "", c.breaks: c.says} {
			j, rows := fakeRows(t, fakeJob(source, rules, ""), 1)
			broken := j.Sinks[0].Assert.CheckRow(rows[0], assertion.DeclaredOf(&j.Source.Feeds[0]), j.Coercer)
			if broken == nil {
				broken = j.Sinks[0].Assert.CheckCounts(map[string]int64{"db.t": 1})
			}
			if (broken == nil) != (says == "") || broken != nil && !strings.Contains(broken.Error(), says) {
				t.Errorf("%s\ngot  %v\nwant %q", rules, broken, says)
			}
		}
	}
}

func TestAssertComparesWhatIsDeclaredOfAColumn(t *testing.T) {
	const source = "row.num = 1, schema { columns = [{ name = s, type = string, columnLength = 9, nullable = false, " +
		"defaultValue = x, comment = note }] }"
	for details, says := range map[string]string{
		"column_length = 9, nullable = false, default_value = x, comment = note": "",
		"column_length = 8": `s has column_length "9", not "8"`, "nullable = true": "nullable", "default_value = y": "default_value", "comment = other": "comment",
	} {
		j, rows := fakeRows(t,
			fakeJob(source, "catalog_table_rule { column_rule = [{ name = s, type = string, "+details+" }] }", ""), 1)
		broken := j.Sinks[0].Assert.CheckRow(rows[0], assertion.DeclaredOf(&j.Source.Feeds[0]), j.Coercer)
		if (broken == nil) != (says == "") || broken != nil && !strings.Contains(broken.Error(), says) {
			t.Errorf("%s: got %v, want %q", details, broken, says)
		}
	}
}

func TestMistakesInTestJobs(t *testing.T) {
	for _, c := range []struct{ source, rules, top, want string }{
		{source: "schema = auto", want: "schema: is required"},
		{source: "row.num = 1000001, " + oneInt, want: "at most 1000000"},
		{source: "row.num = 600000, parallelism = 2, " + oneInt, want: "at most 1000000 rows"},
		{source: "row.num = 1000, string.length = 400000, schema { fields { a = string } }", want: "256 MiB"},
		{source: `array.size = 100000, schema { fields { a = "array<array<array<array<int>>>>" } }`,
			want: "a row of more than 512 KiB"},
		{source: "int.min = 2, int.max = 1, " + oneInt, want: "is below int.min"},
		{source: "tinyint.max = 128, " + oneInt, want: "tinyint.max"},
		{source: "date.month.template = [13], " + oneInt, want: "at most 12"},
		{source: "rows = [{ kind = UPSERT, fields = [1] }], " + oneInt, want: "must be one of INSERT"},
		{source: "rows = [{ fields = 1 }], " + oneInt, want: "must list the row's values"},
		{source: `schema { fields { a = "array<{b = nat}>" } }`, want: `fields.a: there is no type "nat"`},
		{source: `schema { fields { a = "array<{b}>" } }`, want: "not a block of fields"},
		{source: "tables_configs = [{ " + oneInt + " }, { " + oneInt + " }]", want: "the same table"},
		{source: oneInt, top: "env { error_handler { mode = ROUTE, dlq.topic = x } }", want: "no Kafka for a " +
			"dead-letter topic"},
		{source: oneInt, top: "env { error_handler { mode = LOG, max_error_records = 1, " +
			"on_exceed = PAUSE } }", want: "cannot be resumed"},
		{source: oneInt, rules: " ", want: "has no rule"},
		{source: oneInt, rules: "row_rules = [{ rule_type = MIN_ROW }]", want: "rule_value: is required"},
		{source: oneInt, rules: "row_rules = [{ rule_type = MIN_ROW, rule_value = 1.5 }]", want: "must be a whole number"},
		{source: oneInt, rules: "field_rules = [{ field_name = id, field_value = [{ rule_type = MAX, " +
			"rule_value = few }] }]", want: "must be a number"},
	} {
		expectOneMistake(t, fakeJob(c.source, c.rules, c.top), c.want)
	}
}
