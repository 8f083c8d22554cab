package builtin

import (
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

func query(text string) string { return `query = """` + text + ` """` }

func TestSql(t *testing.T) {
	transformtest.Examples(t, sqlSpec, []transforms.Example{
		{
			Summary: "names", Options: query("SELECT id + 1, o.a, `my name` n, t.id FROM db.t;"),
			Fields: `id = int, o = "map<string,int>", "my name" = string`,
			Input:  `{"id":1,"o":{"a":2},"my name":"x"}`, Output: []string{`{"id + 1":2,"a":2,"n":"x","id":1}`},
		},
		{
			Summary: "what a message lacks stays absent",
			Options: query("select ID, upper(note) as note, coalesce(qty, 1) as qty from dual"),
			Input:   `{"id":1}`,
			Output:  []string{`{"ID":1,"qty":1}`},
		},
		{
			Summary: "a named column before the star", Options: query("select b + 1 as b, * from dual"),
			Input: `{"a":1,"B":2}`, Output: []string{`{"b":3,"a":1}`},
		},
		{
			Summary: "two near names", Options: query("select id from dual"),
			Input: `{"Id":1,"ID":2}`, Rejection: "BAD_VALUE: both Id and ID could be id",
		},
		{
			Summary: "views after the columns",
			Fields:  `id = int, names = string, ages = "array<int>"`,
			Options: query(`select upper(names) as names, ages from dual lateral view explode(split(names, ',')) as names
			lateral view outer explode(ages) as age where id = 1`),
			Input:  `{"id":1,"names":"a,b","ages":[]}`,
			Output: []string{`{"names":"A","ages":[],"age":null}`, `{"names":"B","ages":[],"age":null}`},
		},
		{
			Summary: "an array that is not selected, and its null",
			Options: query("select id from dual lateral view explode(tags) as tag"),
			Input:   `{"id":1,"tags":["a",null]}`,
			Output:  []string{`{"id":1,"tag":"a"}`},
		},
		{
			Summary: "an element under its array's name",
			Options: query("select *, items.sku from dual lateral view explode(items) as items"),
			Input:   `{"items":[{"sku":1},{}]}`,
			Output:  []string{`{"items":{"sku":1},"sku":1}`, `{"items":{}}`},
		},
		{
			Summary: "an array in an element",
			Options: query(
				"select a.id, b from dual lateral view explode(o.list) v as a lateral view explode(a.parts) as b where b > 1",
			),
			Input:  `{"o":{"list":[{"id":1,"parts":[1,2]},{"id":2},{"id":3,"parts":[3]}]}}`,
			Output: []string{`{"id":1,"b":2}`, `{"id":3,"b":3}`},
		},
		{
			Summary: "no array", Options: query("select item.sku from dual lateral view explode(items) as item"),
			Input: `{"items":5}`, Rejection: "BAD_VALUE: items is not an array",
		},
		{
			Summary:   "views that multiply",
			Options:   query("select x from dual lateral view explode(a) as x lateral view explode(a) as y where x > y"),
			Input:     `{"a":[0` + strings.Repeat(",0", 1000) + `]}`,
			Rejection: "TOO_LARGE: the row explodes to more than 1000000 elements",
		},
	}...)
}

func TestSqlMistakes(t *testing.T) {
	testMistakes(t, sqlSpec, []mistake{
		{query("select nope from dual"), `query: there is no field "nope"`},
		{query("select id, name as id from dual"), "made twice"},
		{query("select id name day from dual"), "expected a comma or FROM"},
		{query("select id from a join b"), "JOIN is not supported"},
		{query("select id from dual d"), "table aliases"},
		{query("select id from dual where id > 1 group by id"), "GROUP BY is not supported"},
		{query("select id from dual limit 1"), "LIMIT is not supported"},
		{query("select id from dual where day"), "where a condition is needed"},
		{query("select * from dual lateral view explode(id) as x"), "where an array is needed"},
		{
			query("select split(name, ',') as parts, upper(p) from dual lateral view explode(parts) as p"),
			"cannot use the column parts",
		},
	})
	for text, says := range map[string]string{`regexp_like(a, '(a)\1')`: "backreference",
		"t.id": "could be the table or a field"} {
		if _, err := transformtest.Start(sqlSpec, query("select "+text+" from t"), "", transforms.Env{}); err == nil ||
			!strings.Contains(err.Error(), says) {
			t.Errorf("%s under schema = auto: got %v, want %q", text, err, says)
		}
	}
}

func TestSqlRejectionsNameFieldsAndQuoteOnlyInTheDetail(t *testing.T) {
	got := rejectionOf(t, start(t, sqlSpec, query("select o.qty * price as total from dual"), ""),
		`{"o":{"qty":"secret"},"price":1}`)
	if got.Code != row.BadValue || got.Message != "o.qty is not a number" || got.Detail != `got "secret"` ||
		!slices.Equal(got.Fields, []string{"o"}) {
		t.Errorf("got %+v", *got)
	}
}
