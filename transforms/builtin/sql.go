package builtin

import (
	"context"
	"errors"

	"github.com/spillway/spillway/internal/expr"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var sqlSpec = transforms.Spec[sqlOptions]{
	Name:    "Sql",
	Summary: "Computes fields, filters rows and explodes arrays with a SELECT over one row at a time.",
	New:     newSQL,
	Examples: []transforms.Example{{
		Summary: "Decimals are exact",
		Options: `query = "select id, upper(name) as who, price * qty as total from dual where qty between 1 and 99"`,
		Fields:  `id = int, name = string, price = "decimal(8,2)", qty = int`,
		Input:   `{"id":1,"name":"Ann","price":0.10,"qty":3}`,
		Output:  []string{`{"id":1,"who":"ANN","total":0.30}`},
	}, {
		Summary: "Each element of an array makes a row, and its members are read with a dot",
		Options: `query = """select id, item.sku, item.price < 10 as cheap
			from dual lateral view explode(items) as item where item.qty > 0"""`,
		Input:  `{"id":7,"items":[{"sku":"a","qty":1,"price":9.99},{"sku":"b","qty":0},{"sku":"c","qty":2,"price":25}]}`,
		Output: []string{`{"id":7,"sku":"a","cheap":true}`, `{"id":7,"sku":"c","cheap":false}`},
	}, {
		Summary: "A named column replaces the one that the star brings",
		Options: `query = "select *, to_date(day, 'dd/MM/yyyy') as day from dual"`,
		Input:   `{"day":"03/04/2024","id":1}`,
		Output:  []string{`{"day":"2024-04-03","id":1}`},
	}, {
		Summary: "A condition that a null leaves undecided filters the row",
		Options: `query = "select * from dual where qty > 0"`,
		Input:   `{"qty":null}`,
	}, {
		Summary:   "With on_null = REJECT, a row is rejected if a null makes its condition unknown",
		Options:   `query = "select * from dual where qty > 0", on_null = REJECT`,
		Input:     `{"qty":null}`,
		Rejection: "RULE_ERROR: qty is null, which leaves qty > 0 undecided",
	}},
}

// onNullReject is the value of on_null that rejects a row whose condition or rule a null leaves undecided.
const onNullReject = "REJECT"

type sqlOptions struct {
	Query  string `key:"query" required:"true" help:"one SELECT statement, which may have LATERAL VIEW and WHERE clauses. The name after FROM does not matter"`
	OnNull string `key:"on_null" default:"FILTER" enum:"FILTER,REJECT" help:"what happens if a null makes the result of a WHERE or a WHEN unknown. FILTER treats the result as false, as SQL does. REJECT rejects the row as a RULE_ERROR"`
	Engine string `key:"engine" default:"ZETA" enum:"ZETA,INTERNAL" help:"accepted for SeaTunnel's job files, and has no effect. It may be ZETA or INTERNAL"`
}

func newSQL(options sqlOptions, env transforms.Env) (transforms.Transform, error) {
	query, err := expr.ParseQuery(options.Query)
	if err != nil {
		return nil, blameSQL("query", err)
	}
	return sqlQuery{query, expr.Options{Coercer: env.Coercer, RejectUndecided: options.OnNull == onNullReject}}, nil
}

type sqlQuery struct {
	query   *expr.Query
	options expr.Options
}

func (q sqlQuery) Bind(in *row.Schema) (transforms.Step, error) {
	plan, err := q.query.Bind(in, q.options)
	if err != nil {
		return transforms.Step{}, blameSQL("query", err)
	}
	return transforms.Step{Output: plan.Output, Apply: applying(plan.Run), Retract: applying(plan.Retract)}, nil
}

func applying(run func(row.Row, expr.Emitter) *row.Rejection) func(context.Context, row.Row, transforms.Emitter) error {
	return func(_ context.Context, in row.Row, out transforms.Emitter) error {
		if rejection := run(in, out); rejection != nil {
			return rejection
		}
		return nil
	}
}

// blameSQL points at the option that holds the SQL, unless it is the row's shape that is at fault.
func blameSQL(key string, err error) error {
	if rejection, ok := errors.AsType[*row.Rejection](err); ok {
		return rejection
	}
	return badOption(key, "%v", err)
}
