package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/builtin"
)

const (
	declared = `schema { fields { id = int } }`
	topics   = `topic = "a,b,c.d", ` + declared
	changes  = `topic = events, format = maxwell_json, ` + declared
	feeds    = `tables_configs = [{ topic = a, schema { table = "shop.a", fields { id = int } } }, { topic = b, schema { table = "shop.b", fields { id = int, x = int } } }]`
	byName   = `table = "${table_full_name}"`
)

func load(source, chain, sink string) (*config.Job, error) {
	registry := transforms.NewRegistry()
	if err := builtin.Register(registry); err != nil {
		return nil, err
	}
	return config.Parse("job.conf", fmt.Appendf(nil, `env { job.name = j, job.time_zone = "+01:00" }
		source { Kafka { bootstrap.servers = "localhost:9092", %s } }
		transform { %s }
		sink { Jdbc { url = "jdbc:mysql://localhost/home", %s } }`, source, chain, sink), nil, registry)
}

func mustLoad(t *testing.T, source, chain, sink string) *config.Job {
	t.Helper()
	j, err := load(source, chain, sink)
	if err != nil {
		t.Fatalf("%s: %v", chain, err)
	}
	return j
}

// describe shows a target as its schema/name, and the columns that it would be created with.
func describe(j *config.Job, target sqlsink.Target) string {
	var columns []string
	if def := j.Sinks[0].Jdbc.TableDef(&j.Source, target); def != nil {
		for _, column := range def.Columns {
			columns = append(columns, strings.TrimSpace(column.Name+" "+column.Type))
		}
	}
	return target.Query + strings.TrimPrefix(target.Table.Schema+"/"+target.Table.Name, "/") + "(" +
		strings.Join(columns, ",") + ")"
}

func outcomeOf(t *testing.T, j *config.Job, record *kgo.Record) pipeline.Outcome {
	t.Helper()
	reader := pipeline.New(j.Pipeline())
	feed := j.Source.FeedOf(record.Topic)
	decoded, err := reader.Decode(t.Context(), feed, record)
	if err != nil {
		t.Fatal(err)
	}
	outcome, _ := reader.Transform(t.Context(), pipeline.Source{Decoded: decoded[0], Feed: feed, Record: record}, nil)
	if outcome.Failure != nil {
		t.Fatalf("%s: %+v", record.Value, outcome.Failure)
	}
	return outcome
}

func destinations(t *testing.T, j *config.Job, record *kgo.Record) string {
	t.Helper()
	var found []string
	for _, out := range outcomeOf(t, j, record).Rows {
		target, err := j.Sinks[0].Jdbc.Resolve(&j.Source, record.Topic, out.Row, nil)
		if err != nil {
			return err.Error()
		}
		found = append(found, describe(j, target))
	}
	return strings.Join(found, " ")
}

func TestRowsGoWhereThePlanSays(t *testing.T) {
	for _, c := range []struct {
		name, source, chain, sink string
		// known are the targets at start, and routes those of a row of each topic, or with changes of each table.
		known  string
		routes map[string]string
	}{{
		"an entry wins over the pattern, and the rest pass", topics,
		`Copy { table_match_regex = "a|b", fields { p = id }, table_transform = [{ table_path = b, fields { q = id } }] }`,
		byName,
		"a(id,p) b(id,q) c.d(id)", map[string]string{"a": "a(id,p)", "b": "b(id,q)", "c.d": "c.d(id)"},
	}, {
		"entries alone, each checked against its own table", feeds, `Copy { table_transform = [{ table_path = "shop.b", fields { y = x } }] }`, byName,
		"shop/a(id) shop/b(id,x,y)", map[string]string{"a": "shop/a(id)", "b": "shop/b(id,x,y)"},
	}, {
		"one transform renames a table once, and the next sees its new name", topics,
		`TableRename { prefix = x_, table_transform = [{ table_path = a, replacements_with_regex = [{ replace_from = a, replace_to = b }] }] }
		 Copy { table_match_regex = "x_c\\.d", fields { p = id } }`, byName,
		"b(id) x_b(id) x_c.d(id,p)", map[string]string{"a": "b(id)", "b": "x_b(id)", "c.d": "x_c.d(id,p)"},
	}, {
		"a merged table that is spelt like a topic", topics, `TableMerge { table_match_regex = "[^a]+", database = c, table = d }`, byName,
		"a(id) c/d(id)", map[string]string{"a": "a(id)", "b": "c/d(id)", "c.d": "c/d(id)"},
	}, {
		"a declared table that is spelt like its topic", `topic = "c.d", schema { table = "c.d", fields { id = int } }`, `TableRename { suffix = 2 }`, byName,
		"c/d2(id)", map[string]string{"c.d": "c/d2(id)"},
	}, {
		"a schema stays one", `topic = a, schema { table = "s.t", schema_first = true, fields { id = int } }`, `TableRename { convert_case = UPPER }`,
		`table = "${schema_name}_${table_name}"`, "S_T(id)", map[string]string{"a": "S_T(id)"},
	}, {
		"a filtered table is neither checked nor created", feeds, `TableFilter { table_pattern = b }, Copy { fields { y = x } }`, byName,
		"shop/b(id,x,y)", map[string]string{"a": "", "b": "shop/b(id,x,y)"},
	}, {
		"a list of tables", feeds, `TableRename { prefix = x_ }`, `table = "${table_name}", tables = [x_b]`,
		"x_b(id,x)", map[string]string{"a": "is not among the sink's tables", "b": "x_b(id,x)"},
	}, {
		"a query for each table", topics, `Copy { table_match_regex = b, fields { p = id } }, TableRename { suffix = 2 }`, `query = "${table_name}:${field_names}"`,
		"a2:id() b2:id,p() c.d2:id()", map[string]string{"b": "b2:id,p()", "c.d": "c.d2:id()"},
	}, {
		"tables that messages name", changes, `Copy { table_match_regex = "shop\\.a", fields { p = id } }, Copy { table_match_regex = ".*a", fields { q = p } }`,
		byName, "", map[string]string{"a": "shop/a(id,p,q)", "b": "shop/b(id)"},
	}, {
		"merging them makes the table known", changes, `TableMerge { table = all }`, byName + ", data_save_mode = DROP_DATA",
		"all(id)", map[string]string{"a": "all(id)"},
	}, {
		"a column's type follows its field", topics,
		`DefineSinkType { table_match_regex = a, columns = [{ column = id, type = "char(9)" }] }
		 Copy { fields { p = id } }, FieldRename { prefix = f }, FieldMapper { field_mapper { fp = g } }, Sql { query = "select g as h, g + 1 as i from t" }`,
		byName, "a(h char(9),i) b(h,i) c.d(h,i)", map[string]string{"a": "a(h char(9),i)"},
	}} {
		t.Run(c.name, func(t *testing.T) {
			j := mustLoad(t, c.source, c.chain, c.sink)
			var known []string
			for _, target := range j.Sinks[0].Jdbc.Targets {
				known = append(known, describe(j, target))
			}
			slices.Sort(known)
			if strings.Join(known, " ") != c.known || len(j.Warnings) > 0 {
				t.Errorf("at start: got %s, want %s; warnings: %v", known, c.known, j.Warnings)
			}
			for from, want := range c.routes {
				record := &kgo.Record{Topic: from, Value: []byte(`{"id":1}`)}
				if c.source == changes {
					record = &kgo.Record{
						Topic: "events",
						Value: fmt.Appendf(nil, `{"type":"insert","database":"shop","table":%q,"data":{"id":1}}`, from),
					}
				}
				if got := destinations(t, j, record); got != want {
					t.Errorf("a row of %s: got %s, want %s", from, got, want)
				}
			}
		})
	}
}

func TestABareKeyFollowsItsTable(t *testing.T) {
	j := mustLoad(t, topics, `TableFilter { table_pattern = "a|b" }, TableRename { table_match_regex = a, prefix = x_ }`,
		byName+", primary_keys = [id], delete_on_tombstone = true")
	for topic, want := range map[string]string{"a": "x_a(id)", "b": "b(id)", "c.d": ""} {
		if got := destinations(t, j, &kgo.Record{Topic: topic, Key: []byte("7")}); got != want {
			t.Errorf("a tombstone of %s: got %s, want %s", topic, got, want)
		}
	}
}

func TestABareKeyKnowsWhatTableToCreate(t *testing.T) {
	j := mustLoad(t, `topic = ".+", pattern = true, `+declared,
		`Copy { table_match_regex = a, fields { p = id } }, TableRename { prefix = x_ }`,
		byName+", primary_keys = [id], delete_on_tombstone = true")
	for topic, want := range map[string]string{"a": "x_a(id,p)", "b": "x_b(id)"} {
		if got := destinations(t, j, &kgo.Record{Topic: topic, Key: []byte("7")}); got != want {
			t.Errorf("a tombstone of %s: got %s, want %s", topic, got, want)
		}
	}
}

func TestMistakesAboutTables(t *testing.T) {
	for _, c := range []struct{ source, chain, want string }{
		{feeds, `TableMerge { table = t }`, "one has (id int) where another has (id int, x int)"},
		{feeds, `Copy { table_transform = [{ table_path = "shop.a", fields { y = x } }] }`,
			`table_transform[0].fields.y: there is no field "x"`},
		{changes, `Copy { table_match_regex = a, fields { y = x } }`, `there is no field "x"`},
		{topics, `Copy { table_transform = [{ fields { y = id } }] }`, "table_path: is required"},
		{topics, `Replace { table_transform = [{ table_path = a }] }`, "table_transform[0].pattern: is required"},
		{topics, `Replace { table_match_regex = a }`, "Replace.pattern: is required"},
		{topics, `TableRename { table_transform = [{ table_path = a }, { table_path = a }] }`, "an earlier entry"},
		{topics, `TableRename { table_match_regex = "(?=a)" }`, "table_match_regex: "},
		{topics, `Deduplicate { key_field = id, table_transform = [{ table_path = a, key_field = id }] }`,
			"give each its own name"},
	} {
		if _, err := load(c.source, c.chain, byName); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\n got %v\nwant %s", c.chain, err, c.want)
		}
	}
	for _, chain := range []string{`TableRename { table_match_regex = a }`,
		`TableRename { table_transform = [{ table_path = a }] }`} {
		if j := mustLoad(t, feeds, chain, byName); len(j.Warnings) != 1 || !strings.Contains(j.Warnings[0], "shop.a") {
			t.Errorf("%s: got the warnings %v, want one that names the tables", chain, j.Warnings)
		}
	}
}

func TestAChangeEventHasItsOwnTime(t *testing.T) {
	const own, none = "1700000000000 2500", "1700000002500 null"
	for _, c := range []struct{ format, message, want string }{
		{"debezium_json", `{"op":"u","before":{"id":0},"after":{"id":1},"source":{"ts_ms":1700000000000},"ts_ms":1700000001000}`, own},
		{"debezium_json", `{"schema":null,"payload":{"op":"r","after":{"id":1},"source":{"ts_ms":0},"ts_ms":1700000000000}}`,
			own},
		{"canal_json", `{"type":"INSERT","data":[{"id":1}],"es":1700000000000,"ts":1700000001000}`, own},
		{"maxwell_json", `{"type":"delete","data":{"id":1},"ts":1700000000}`, own},
		{"maxwell_json", `{"type":"insert","data":{"id":1},"ts":1e300}`, none},
		{"ogg_json", `{"op_type":"I","after":{"id":1},"op_ts":"2023-11-14 23:13:20.000123"}`, own},
		{"ogg_json", `{"op_type":"I","after":{"id":1},"op_ts":"soon"}`, none},
		{"json", `{"id":1,"ts":1700000000}`, none},
	} {
		j := mustLoad(t, "topic = a, format = "+c.format+", "+declared,
			`Metadata { metadata_fields { EventTime = at, Delay = delay } }`, "table = t")
		rows := outcomeOf(t, j,
			&kgo.Record{Topic: "a", Value: []byte(c.message), Timestamp: time.UnixMilli(1700000002500)}).Rows
		if len(rows) == 0 {
			t.Errorf("%s: no row", c.message)
		}
		for _, out := range rows {
			if got := fmt.Sprintf("%s %s", out.Values[1].AppendJSON(nil), out.Values[2].AppendJSON(nil)); got != c.want {
				t.Errorf("%s: got %s, want %s", c.message, got, c.want)
			}
		}
	}
}

func TestAValidatorsErrorTableIsOneApart(t *testing.T) {
	const validator = `DataValidator { field_rules = [{ field_name = id, rule_type = NOT_NULL }], error_handle_way = ROUTE_TO_TABLE, error_table = %s }`
	const bad = "bad(source_table_id,source_table_path,original_data,validation_errors,create_time)"
	for _, sink := range []string{byName, "table = a"} {
		j := mustLoad(t, "topic = a, "+declared, fmt.Sprintf(validator, "bad"),
			sink+", primary_keys = [id], delete_on_tombstone = true")
		for want, record := range map[string]*kgo.Record{"a(id)": {Key: []byte("7")}, bad: {Value: []byte("{}")}} {
			record.Topic = "a"
			if got := destinations(t, j, record); got != want {
				t.Errorf("%s: got %s, want %s", sink, got, want)
			}
		}
	}
	for _, c := range []struct{ table, sink, want string }{
		{"a", byName, "cannot take the bad ones"},
		{"bad", `query = "insert into t values (:id)"`, "cannot apply to the table of ROUTE_TO_TABLE"},
	} {
		if _, err := load(topics, fmt.Sprintf(validator, c.table), c.sink); err == nil ||
			!strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.sink, err, c.want)
		}
	}
}
