//go:build integration

package samples

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

func TestTheManualsJobPasses(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/test-jobs.md")
	must(t, err)
	text := regexp.MustCompile("(?s)```hocon\n(.*?)```").FindStringSubmatch(string(page))[1]
	job := writeJob(t, text)
	e2e.Run(t, "check", job).Expect(0, "FakeSource: fake (2 rows)")
	e2e.Run(t, "run", job).Expect(0, "consumed=2 written=1 filtered=1")
	e2e.Run(t, "dlq", "list", job).Expect(2, "keeps nothing between runs")
	e2e.Run(t, "run", writeJob(t, strings.Replace(text, "4.50", "4.51", 1))).
		Expect(3, "job.conf:14: sink.Assert.rules.field_rules[0].field_value[0]: pair breaks equals_to 9, "+
			"in row 1 of table fake", `"pair":9.02`)
	e2e.Run(t, "run", writeJob(t, strings.Replace(text, "19.99", "4.5", 1))).
		Expect(3, "row_rules[1]: the count of rows is 2 in table fake, above MAX_ROW 1")
}

func TestComputedNumbersMayBeWiderThanAsserted(t *testing.T) {
	t.Parallel()
	run := func(rules string) e2e.Result {
		return e2e.Run(t, "run", writeJob(t, `
			source { FakeSource { schema { fields { n = bigint, x = double } }, rows = [{ fields = [7, 2.5] }] } }
			transform { Sql { query = "select n, floor(x) as down, n * 1000000000 as huge, n * 0.5 as half, x from dual" } }
			sink { Assert { rules { field_rules = [`+rules+`] } } }`))
	}
	run(
		`{ field_name = down, field_type = int }, { field_name = half, field_type = double, field_value = [{ equals_to = 3.5 }] }
		{ field_name = x, field_value = [{ equals_to = 2.5000000000000004 }] }`,
	).Expect(0)
	run("{ field_name = x, field_value = [{ equals_to = 2.500000000000001 }] }").Expect(3, "x breaks equals_to")
	run("{ field_name = huge, field_type = int }").Expect(3, "so it is not of field_type int")
	run("{ field_name = n, field_type = int }").Expect(3, "n is of type bigint")
}

func TestListedRowsKeepTheirKindsAndNesting(t *testing.T) {
	t.Parallel()
	result := e2e.Run(t, "run", writeJob(t, `
		source { FakeSource {
			plugin_output = pets
			schema { fields { id = long, born = date, meals = "map<string, {grams = int}>", home { town = string, floors = "array<tinyint>" } } }
			rows = [
				{ kind = INSERT, fields = [9007199254740993, "2020/2/29", { noon = [40] }, [Bodø, [1, 2]]] }
				{ kind = UPDATE_BEFORE, fields = [2] }, { kind = update_after, fields { id = 3 } }, { kind = DELETE, fields = [4, null] }
			]
		} }
		sink { Console {} }`)).Expect(0)
	const rest = `,"born":null,"meals":null,"home":null}}`
	e2e.EqualList(
		t,
		"the rows",
		lines(result.Stdout),
		`{"table":"pets","kind":"+I","row":{"id":9007199254740993,"born":"2020-02-29","meals":{"noon":{"grams":40}},"home":{"town":"Bodø","floors":[1,2]}}}`,
		`{"table":"pets","kind":"-U","row":{"id":2`+rest,
		`{"table":"pets","kind":"+U","row":{"id":3`+rest,
		`{"table":"pets","kind":"-D","row":{"id":4`+rest,
	)
}

func TestAStreamingJobIdlesAndIsJudgedWhenStopped(t *testing.T) {
	t.Parallel()
	member := e2e.Start(t, e2e.Command{Args: []string{"run", writeJob(t, `
		env { job.mode = STREAMING, parallelism = 2 }
		source { FakeSource { row.num = 3, split.num = 3, split.read-interval = 20, schema { fields { id = int } } } }
		sink { Console {}, Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 7 }] } } }`)}})
	e2e.Eventually(t, "six rows", func() bool { return strings.Count(member.Stdout(), "\n") >= 6 || member.Exited() })
	member.Stop(syscall.SIGTERM).Expect(3, "the count of rows is 6 in table fake, below MIN_ROW 7")
}

func TestStateNeedsNoKeysOrDatabase(t *testing.T) {
	t.Parallel()
	result := e2e.Run(t, "run", writeJob(t, `
		source { FakeSource { row.num = 40, string.template = [u1], int.min = 3, int.max = 3, time.hour.template = [7], date.year.template = [2024]
			date.month.template = [2], date.day.template = [31], schema { fields { who = string, n = int, at = timestamp } } } }
		transform { Window { key_field = who, time_field = at, size = 1d, group_by = [who], aggregates = [{ function = SUM, field = n, as = total }] } }
		sink { Console {} }`)).Expect(0)
	e2e.Equal(t, "the totals", len(lines(result.Stdout)), 1)
	e2e.Contains(t, "the total", result.Stdout, `"window_start":"2024-02-29`, `"total":120`)
}

func TestEachRunWritesToSQLAfresh(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		db := e2e.NewDatabase(t, o.SQL)
		job := writeJob(t, fmt.Sprintf(`
			env { error_handler { mode = ROUTE, sink { plugin_name = Jdbc, error_table = errors, %[1]s } } }
			source { FakeSource { tables_configs = [
				{ row.num = 20, schema { table = made_up, fields {
					a = string, b = boolean, c = tinyint, d = bigint, e = float, f = double, g = "decimal(30,8)", h = bytes, i = date, j = time, k = timestamp
				} } }
				{
					schema { table = listed, fields { id = int, name = string }, primaryKey { columnNames = [id] } }
					rows = [{ fields = [1, a] }, { fields = [2, b] }, { fields = [three, c] }, { kind = UPDATE_BEFORE, fields = [1, a] }
						{ kind = UPDATE_AFTER, fields = [1, z] }, { kind = DELETE, fields = [2, b] }]
				}
			] } }
			sink { Jdbc { generate_sink_sql = true, %[1]s }, Assert { rules { table-names = [made_up, listed] } } }`, db.Connection("")))
		e2e.Run(t, "check", job).Expect(0, "made_up (20 rows), listed (6 rows)")
		for run := 1; run <= 2; run++ {
			e2e.Run(t, "run", job).Expect(0, "consumed=26")
			e2e.Equal(t, "the random rows", db.Count("made_up"), 20*run)
			e2e.EqualList(t, "the listed rows", db.Rows("SELECT id, name FROM listed"), "1|z")
			e2e.EqualList(t, "the letters", db.Rows("SELECT plugin_name, error_code, count(*) FROM errors GROUP BY 1, 2"),
				fmt.Sprint("FakeSource|BAD_VALUE|", run))
		}
		e2e.EqualList(t, "the tables", db.Tables(), "errors", "listed", "made_up")
	})
}

func TestAssertOnKafkaStopsWhateverTheHandlerAndKeepsValuesOut(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec("CREATE TABLE t (id int PRIMARY KEY, pin text)")
	s.Produce(`{"id":"bad for SQL","pin":"far too long"}`, `{"id":1,"pin":"1234"}`, `{"id":2,"pin":"hunter2"}`)
	job := s.JobText(e2e.Job{Env: "error_handler.include_original_data = false"}) +
		"\nsink { Assert { rules { field_rules = [{ field_name = pin, field_value = [{ rule_type = MAX_LENGTH, " +
		"rule_value = 4 }] }] } } }"
	result := e2e.Run(t, "run", writeJob(t, job)).Expect(3, "pin breaks MAX_LENGTH 4, in row 2 of table "+s.Name)
	e2e.Equal(t, "the value shows", strings.Contains(result.Output(), "hunter2"), false)
	e2e.EqualList(t, "the row that broke the rule", s.Rows("SELECT id FROM t WHERE id = 2"))
}
