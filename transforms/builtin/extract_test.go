package builtin

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

func TestExtract(t *testing.T) {
	transformtest.Examples(t, extractSpec, []transforms.Example{
		{
			Summary: "JSON in text, and odd names",
			Fields:  "content = string",
			Options: "columns = [{ path = \"$.content.unit-price\" }, { path = \"content.`a.b`[-1]\" }, " +
				"{ path = content.day, type = date, date_format = \"dd/MM/yyyy\" }]",
			Input:  `{"content":"{\"UnitPrice\":1.10,\"a.b\":[1,2],\"day\":\"03/04/2024\"}"}`,
			Output: []string{`{"unit_price":1.10,"a_b_1":2,"day":"2024-04-03"}`},
		},
		{
			Summary: "what is missing",
			Options: `columns = [{ path = a.w }, { path = n.x }, { path = b.y, default = 0 }, { path = n.z, type = string, default = "007" }]
			flags { low = "y < 1", high = "not low", unknown = "x > 0" }`,
			Input:  `{"a":{},"n":null}`,
			Output: []string{`{"x":null,"y":0,"z":"007","low":true,"high":false,"unknown":null}`},
		},
		{
			Summary: "a flag reads the input too", Options: `keep_other_fields = true, flags { total = "unit_price * Total" }`,
			Input: `{"unitPrice":2,"Total":3,"_id":1,"id":2}`, Output: []string{`{"unit_price":2,"_id":1,"id":2,"total":6}`},
		},
		{
			Summary: "a broken object", Options: `columns = [{ path = a.x }, { path = a.y }]`,
			Input: `{"a":5}`, Rejection: "BAD_VALUE: a is not an object",
		},
		{
			Summary: "two spellings", Options: `columns = [{ path = a.user_id }]`,
			Input: `{"a":{"userId":1,"UserID":2}}`, Rejection: "BAD_VALUE: a.user_id could be either of two members",
		},
		{
			Summary: "two fields with one new name", Options: `keep_other_fields = true`,
			Input: `{"userId":1,"user_id":2}`, Rejection: "BAD_VALUE: both userId and user_id would become user_id",
		},
	}...)
	testMistakes(t, extractSpec, []mistake{
		{`columns = []`, "at least one column"},
		{`columns = [{ path = "a..b" }]`, "columns[0].path: \"a..b\" is not a path"},
		{`columns = [{ path = nope.a }]`, `there is no field "nope"`},
		{`columns = [{ path = id.a }]`, "has no members"},
		{`columns = [{ path = name.id }, { path = id }]`, "made twice"},
		{`columns = [{ path = id, type = int, default = x }]`, "columns[0].default: is not a whole number"},
		{`columns = [{ path = id, epoch_unit = ms }]`, "need a type of date"},
		{`columns = [{ path = id }], flags { big = "idd > 1" }`, `flags.big: there is no field "idd"`},
	})
}

func TestSnakeCaseIsStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-cA-CéÉ1_ .-]{1,9}`).Draw(t, "name")
		if once := snakeCase(name); once == "" || snakeCase(once) != once {
			t.Fatalf("%q becomes %q, and then %q", name, once, snakeCase(once))
		}
	})
}

func extractThenSQL(t testing.TB, extract, sql string) *chain.Runner {
	registry := transforms.NewRegistry()
	if err := Register(registry); err != nil {
		t.Fatal(err)
	}
	var links []chain.Link
	for _, block := range [][2]string{{"Extract", extract}, {"Sql", query(sql)}} {
		transform, err := registry.Build(block[0], func(options any) error {
			node, err := hocon.Parse(block[0], []byte(block[1]), nil)
			if err == nil {
				_, err = hocon.Decode(node, options)
			}
			return err
		}, transforms.Env{})
		if err != nil {
			t.Fatal(err)
		}
		links = append(links, chain.Link{Name: block[0], Transform: transform})
	}
	return chain.New(links)
}

func TestChangeEventsKeepWhatTheyLeaveOut(t *testing.T) {
	runner := extractThenSQL(t, `columns = [{ path = id }, { path = qty }, { path = o.a, default = 1 }, { path = o.b }]`,
		"select id, a, b, coalesce(b, 2) as c from dual where qty > 0")
	shape := row.NewOpenSchema(row.Field{Name: "id"}, row.Field{Name: "qty"}, row.Field{Name: "o"})
	var absent row.Value
	one := row.IntValue(1)
	two := row.IntValue(2)
	for _, c := range []struct {
		change   row.Change
		in, want []row.Value
	}{
		{row.Insert, []row.Value{one, one, absent}, []row.Value{one, one, absent, two}},
		{row.UpdateAfter, []row.Value{one, one, absent}, []row.Value{one, absent, absent, absent}},
		{row.UpdateAfter, []row.Value{one, one, row.ObjectValue("{}")}, []row.Value{one, one, row.NullValue(), two}},
		{row.Delete, []row.Value{one, absent, absent}, []row.Value{one, absent, absent, absent}},
		{row.Delete, []row.Value{one, row.IntValue(0), absent}, nil},
	} {
		out, failure := runner.Run(t.Context(), row.Row{Schema: shape, Values: c.in, Change: c.change}, nil)
		var got []row.Value
		for _, emitted := range out {
			got = append(got, emitted.Values...)
		}
		if failure != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s %v: got %v, %+v; want %v", c.change, c.in, got, failure, c.want)
		}
	}
}

func nestedOrderChain(t testing.TB) (*chain.Runner, row.Row) {
	runner := extractThenSQL(t, `columns = [
		{ path = id, type = bigint }, { path = data.user.userName, type = string }, { path = data.qty, type = int, default = 1 }
		{ path = data.price, type = "decimal(8,2)" }, { path = data.paidAt, type = timestamp, epoch_unit = ms }
	], flags { cheap = "price < 10" }`, "select id, upper(user_name) as who, round(price * qty, 1) as total, paid_at, cheap from dual where qty > 0")
	return runner, row.Row{
		Schema: row.NewOpenSchema(row.Field{Name: "id"}, row.Field{Name: "data"}),
		Values: []row.Value{
			row.IntValue(1001),
			row.ObjectValue(`{"user":{"userName":"Ann Lee","tier":2},"qty":3,"price":9.99,"paidAt":1709211909123}`),
		},
	}
}

func TestExtractAndSqlAllocateNextToNothing(t *testing.T) {
	runner, in := nestedOrderChain(t)
	var out []row.Row
	allocations := testing.AllocsPerRun(1000, func() { out, _ = runner.Run(t.Context(), in, out[:0]) })
	if len(out) != 1 || out[0].Values[2].Text() != "30.0" || allocations >= 1 {
		t.Errorf("got %v with %v allocations", out, allocations)
	}
}

func BenchmarkExtractAndSql(b *testing.B) {
	runner, in := nestedOrderChain(b)
	var out []row.Row
	b.ReportAllocs()
	for b.Loop() {
		out, _ = runner.Run(b.Context(), in, out[:0])
	}
}

func TestAColumnSkipsOnlyAConversionThatChangesNothing(t *testing.T) {
	values := []row.Value{
		{},
		row.NullValue(),
		row.BoolValue(true),
		row.IntValue(1),
		row.IntValue(math.MinInt64),
		row.FloatValue(1e300),
		row.DecimalValue("1.50"),
		row.StringValue("1"),
		row.BytesValue([]byte{0xff}),
		row.ArrayValue(`[ "1" ]`),
		row.ObjectValue(`{ }`),
	}
	for _, name := range []string{"", "boolean", "tinyint", "int", "bigint", "float", "decimal(3,1)", "string", "bytes",
		"date", "array<int>"} {
		var c pathColumn
		c.Type, _ = row.ParseType(name)
		for _, value := range values {
			if converted, rejection := c.coercer.To(value, c.Type); c.takesAsItIs(value.Kind()) &&
				(value.IsMissing() || converted != value) {
				t.Errorf("%s is taken as a %s, but converts to %s, %v", value, name, converted, rejection)
			}
		}
	}
}
