package expr

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
)

type collector struct {
	width int
	rows  []row.Row
}

func (c *collector) Add() *row.Row {
	c.rows = append(c.rows, row.Row{Values: make([]row.Value, c.width)})
	return &c.rows[len(c.rows)-1]
}

// checkQuery fails if a query makes a value that is not what it declares, or quotes the row in a message.
func checkQuery(t interface{ Fatalf(string, ...any) }, text string) {
	q, err := ParseQuery(text)
	if err != nil {
		return
	}
	fields := make([]row.Field, sample.Schema.Len())
	for i := range fields {
		fields[i] = sample.Schema.Field(i)
	}
	for _, shape := range []*row.Schema{sample.Schema, row.NewOpenSchema(fields...)} {
		plan, err := q.Bind(shape, Options{Coercer: row.Coercer{Zone: berlin}, RejectUndecided: shape.Open()})
		if err != nil {
			continue
		}
		out := &collector{width: plan.Output.Len()}
		if rejection := plan.Run(row.Row{Schema: shape, Values: sample.Values}, out); rejection != nil {
			if strings.Contains(rejection.Message, "secret") && !strings.Contains(text, "secret") {
				t.Fatalf("%s: the message quotes the row: %v", text, rejection)
			}
			continue
		}
		for _, emitted := range out.rows {
			for i, value := range emitted.Values {
				declared := plan.Output.Field(i).Type
				if !value.IsMissing() && declared.Kind != row.Absent && declared.Kind != value.Kind() {
					t.Fatalf("%s: the %s %v is declared as %s", text, value.Kind(), value, declared)
				}
				if _, err := row.ParseJSON(string(value.AppendJSON(nil))); err != nil {
					t.Fatalf("%s: %v is not JSON: %v", text, value, err)
				}
			}
		}
	}
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{
		"select *, i / 2 as `a b`, -d * 1.5e3, o.a.b[1].c from t.u where s like 'h%' escape '#' and not n between 1 and 9;",
		"select x, case n when 1 then 'a' else cast(d as decimal(4,1)) end from dual lateral view outer explode(days) as x",
		"select extract(dow from at at time zone 'UTC+8'), to_char(ts, 'yy''T''[HH]'), date '2024-01-01' -- c",
		"select regexp_replace(s, '(l)', '$1', 'i'), split(word, 'e') p from dual lateral view explode(p) as q where i " +
			"in (7, null)",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkQuery(t, text)
		_, _ = ParseAssignments(text)
		if path, err := ParsePath(text); err == nil {
			scope := NewScope(sample.Schema, Options{})
			if term, err := scope.Compile(path.Expr); err == nil {
				scope.Load(sample)
				_, _ = scope.Eval(&term)
			}
		}
	})
}
