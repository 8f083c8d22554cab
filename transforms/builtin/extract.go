package builtin

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/spillway/spillway/internal/expr"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var extractSpec = transforms.Spec[extractOptions]{
	Name:    "Extract",
	Summary: "Turns nested JSON into typed columns with snake_case names, defaults and computed flags.",
	New:     newExtract,
	Examples: []transforms.Example{
		{
			Summary: "A path matches in any naming style, and a flag reads the columns",
			Options: `columns = [
			{ path = "vehicle.vehicleId", type = string }
			{ path = "data.gps.speed_kmh", type = "decimal(5,1)" }
			{ path = "data.fuel", name = fuel_percent, type = int, default = 100 }
			{ path = "data.sentAt", type = timestamp, epoch_unit = ms }
		]
		flags { speeding = "speed_kmh > 120" }`,
			Input: `{"Vehicle":{"vehicle_id":17},"data":{"GPS":{"speedKmh":"130.5"},"fuel":null,"sentAt":1709211909123}}`,
			Output: []string{
				`{"vehicle_id":"17","speed_kmh":130.5,"fuel_percent":100,"sent_at":"2024-02-29 13:05:09.123","speeding":true}`,
			},
		},
		{
			Summary: "Fields that no path leads into may be kept, in snake_case",
			Options: `keep_other_fields = true, columns = [{ path = "items[0].sku", name = first_sku }]`,
			Input:   `{"orderID":1,"items":[{"sku":"a"}],"HTTPStatus":200}`,
			Output:  []string{`{"order_id":1,"http_status":200,"first_sku":"a"}`},
		},
		{
			Summary:   "A value that does not fit its type rejects the row",
			Options:   `columns = [{ path = "a.qty", type = int }, { path = "a.paidAt", type = timestamp_tz }]`,
			Input:     `{"a":{"qty":1.5,"paidAt":"2024-02-30T10:00:00Z"}}`,
			Rejection: "BAD_VALUE: qty is not a whole number; paid_at is not a real date or time",
		},
	},
}

type extractOptions struct {
	Columns    []extractColumnOptions              `key:"columns" help:"a list with one block for each column"`
	Flags      []struct{ Name, Expression string } `key:"flags" entries:"true" help:"computed fields, each as name = \"expression\" in a block. The expression is SQL, and can read the columns, earlier flags and the input's fields"`
	KeepOthers bool                                `key:"keep_other_fields" help:"whether to keep the input's fields that no path reads. Their names are changed to snake case"`
}

type extractColumnOptions struct {
	Path       string    `key:"path" required:"true" help:"where the value is, such as \"items[0].sku\". If a name has a dot, put it in backticks"`
	Name       string    `key:"name" help:"the column's name. The default is the last name of the path, in snake case"`
	Type       *row.Type `key:"type" help:"the column's type. By default the value is not converted"`
	Default    *string   `key:"default" help:"the value to use if the field is null or absent. It is not used for a field that a change event leaves out"`
	EpochUnit  string    `key:"epoch_unit" enum:"s,ms,us,ns" help:"the unit of a Unix time, if it differs from the source's epoch_unit"`
	DateFormat string    `key:"date_format" help:"a Java pattern for dates and times, if it differs from the source's date_format. ISO 8601 needs no pattern"`
}

var extractEpochUnits = map[string]time.Duration{
	"s":  time.Second,
	"ms": time.Millisecond,
	"us": time.Microsecond,
	"ns": time.Nanosecond,
}

// flattener is the Extract transform.
type flattener struct {
	coercer    row.Coercer
	columns    []pathColumn
	flags      []expr.Item
	keepOthers bool
}

type pathColumn struct {
	row.Field
	path    expr.Path
	coercer row.Coercer
	// fallback is absent if there is no default.
	fallback row.Value
}

// takesAsItIs reports whether every value of a kind is already of the column's type.
func (c *pathColumn) takesAsItIs(kind row.Kind) bool {
	switch c.Type.Kind {
	case row.Absent:
		return kind > row.Null
	case row.String, row.Decimal, row.Bool:
		return kind == c.Type.Kind
	default:
		return kind == row.Int && c.Type.Kind == row.Int && c.Type.Bits == 64
	}
}

func newExtract(options extractOptions, env transforms.Env) (transforms.Transform, error) {
	if len(options.Columns) == 0 && !options.KeepOthers {
		return nil, badOption("columns", "must have at least one column, unless keep_other_fields is set")
	}
	f := &flattener{coercer: env.Coercer, keepOthers: options.KeepOthers}
	var outputs []fieldName
	for i, entry := range options.Columns {
		key := fmt.Sprintf("columns[%d]", i)
		c, err := entry.compile(key, env.Coercer)
		if err != nil {
			return nil, err
		}
		f.columns = append(f.columns, c)
		outputs = append(outputs, fieldName{key, c.Name})
	}
	for _, flag := range options.Flags {
		key := "flags." + flag.Name
		e, err := expr.ParseExpression(flag.Expression)
		if err != nil {
			return nil, blameSQL(key, err)
		}
		f.flags = append(f.flags, expr.Item{Name: flag.Name, Expr: e})
		outputs = append(outputs, fieldName{key, flag.Name})
	}
	return f, checkOutputs(outputs)
}

func (o extractColumnOptions) compile(key string, coercer row.Coercer) (c pathColumn, err error) {
	c.path, err = expr.ParsePath(o.Path)
	if err != nil {
		return c, badOption(key+".path", "%v", err)
	}
	c.Field = row.Field{Name: cmp.Or(o.Name, snakeCase(c.path.Leaf)), Type: valueOr(o.Type, row.Type{})}
	isTemporal := c.Type.Kind >= row.Date && c.Type.Kind <= row.Instant
	if (o.EpochUnit != "" || o.DateFormat != "") && !isTemporal {
		return c, badOption(key, "epoch_unit and date_format need a type of date, time, timestamp or timestamp_tz")
	}
	c.coercer = coercer
	c.coercer.EpochUnit = cmp.Or(extractEpochUnits[o.EpochUnit], coercer.EpochUnit)
	if o.DateFormat != "" {
		c.coercer.DateFormat, err = row.ParseDateFormat(o.DateFormat)
		if err != nil {
			return c, badOption(key+".date_format", "%v", err)
		}
	}
	if o.Default == nil {
		return c, nil
	}
	c.fallback = row.StringValue(*o.Default)
	if parsed, notJSON := row.ParseJSON(*o.Default); notJSON == nil && o.Type == nil {
		c.fallback = parsed
	}
	var rejection *row.Rejection
	c.fallback, rejection = c.coercer.To(c.fallback, c.Type)
	if rejection != nil {
		return c, badOption(key+".default", "%s", rejection.Message)
	}
	return c, nil
}

// snakeCase turns vehicleID, HTTPStatus and unit-price into vehicle_id, http_status and unit_price.
// Leading underscores stay, since _id and id are often two fields.
func snakeCase(name string) string {
	rest := strings.TrimLeft(name, "_")
	letters := []rune(rest)
	snake := []rune(nil)
	parted := false
	for i, r := range letters {
		if !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number) {
			parted = true
			continue
		}
		if len(snake) > 0 {
			endsAcronym := i+1 < len(letters) && unicode.IsLower(letters[i+1])
			startsWord := unicode.IsUpper(r) && (!unicode.IsUpper(letters[i-1]) || endsAcronym)
			if parted || startsWord {
				snake = append(snake, '_')
			}
		}
		snake = append(snake, unicode.ToLower(r))
		parted = false
	}
	return cmp.Or(name[:len(name)-len(rest)]+string(snake), name)
}
