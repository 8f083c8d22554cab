package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/internal/jsonquery"
)

var jsonPathSpec = transforms.Spec[jsonPathOptions]{
	Name:    "JsonPath",
	Summary: "Reads values from the JSON in a field, and puts them into new fields.",
	New:     newJSONPath,
	Examples: []transforms.Example{
		{
			Summary: "Numbers keep every digit",
			Options: `columns = [
			{ src_field = data, path = "$.user.id", dest_field = user_id }
			{ src_field = data, path = "$.amount", dest_field = amount, dest_type = "decimal(20,2)" }
		]`,
			Fields: `data = string`,
			Input:  `{"data":"{\"user\":{\"id\":7},\"amount\":90071992547409.90}"}`,
			Output: []string{
				`{"data":"{\"user\":{\"id\":7},\"amount\":90071992547409.90}","user_id":"7","amount":90071992547409.90}`,
			},
		},
		{
			Summary: "A path that can select several values gives an array",
			Options: `columns = [{ src_field = items, path = "$[?(@.qty > 1)].sku", dest_field = items, dest_type = "array<string>" }]`,
			Input:   `{"items":[{"sku":"a","qty":2},{"sku":"b","qty":1},{"sku":"c","qty":9}]}`,
			Output:  []string{`{"items":["a","c"]}`},
		},
		{
			Summary:   "A missing path rejects the row",
			Options:   `columns = [{ src_field = data, path = "$.user.id", dest_field = user_id }]`,
			Input:     `{"data":{"user":{}}}`,
			Rejection: "RULE_ERROR: data has nothing at $.user.id for user_id",
		},
		{
			Summary: "SKIP makes the column null instead",
			Options: `columns = [{ src_field = data, path = "$.coupon", dest_field = coupon, column_error_handle_way = SKIP }]`,
			Input:   `{"data":{}}`,
			Output:  []string{`{"data":{},"coupon":null}`},
		},
	},
}

type jsonPathOptions struct {
	Columns     []columnOptions `key:"columns" required:"true" help:"a list with one block for each column"`
	RowErrorWay errorWay        `key:"row_error_handle_way" default:"FAIL" enum:"FAIL,SKIP" help:"FAIL rejects a bad row, and SKIP filters it"`
}

type columnOptions struct {
	Source       string     `key:"src_field" required:"true" help:"the field to read. It may be a string or bytes with JSON in it, or an array, a map or a nested row. If it is null, the result is null"`
	Paths        []string   `key:"path" required:"true" split:"false" help:"a JSON path, or a list of them"`
	Destinations []string   `key:"dest_field" required:"true" split:"false" help:"the name of the new field, or a list with one name for each path"`
	Types        []row.Type `key:"dest_type" default:"string" split:"false" help:"the type of the new field. For several paths, give one type for all, or a list"`
	ErrorWay     errorWay   `key:"column_error_handle_way" enum:"FAIL,SKIP,SKIP_ROW" help:"what happens if this column fails. FAIL rejects the row, SKIP sets the field to null, and SKIP_ROW filters the row. By default, row_error_handle_way decides"`
}

func newJSONPath(options jsonPathOptions, env transforms.Env) (transforms.Transform, error) {
	e := &extractor{coercer: env.Coercer}
	var outputs []fieldName
	for i, entry := range options.Columns {
		key := fmt.Sprintf("columns[%d]", i)
		if entry.ErrorWay == "" && options.RowErrorWay == waySkip {
			entry.ErrorWay = waySkipRow
		}
		if err := e.addColumns(key, entry); err != nil {
			return nil, err
		}
		outputs = append(outputs, namesOf(key+".dest_field", entry.Destinations)...)
	}
	if len(outputs) == 0 {
		return nil, badOption("columns", "must have at least one path")
	}
	return e, checkOutputs(outputs)
}

type extractor struct {
	coercer row.Coercer
	// sources has each src_field once, so that it is parsed once.
	sources []fieldName
	columns []column
}

type column struct {
	output row.Field
	// source is an index into the sources.
	source   int
	path     *jsonquery.Path
	pathText string
	errorWay errorWay
}

func (e *extractor) addColumns(key string, entry columnOptions) error {
	if len(entry.Destinations) != len(entry.Paths) {
		return badOption(key+".dest_field", "has %d names for %d paths", len(entry.Destinations), len(entry.Paths))
	}
	if len(entry.Types) != 1 && len(entry.Types) != len(entry.Paths) {
		return badOption(key+".dest_type", "has %d types for %d paths", len(entry.Types), len(entry.Paths))
	}
	source := slices.IndexFunc(e.sources, func(known fieldName) bool { return known.name == entry.Source })
	if source < 0 {
		source = len(e.sources)
		e.sources = append(e.sources, fieldName{key + ".src_field", entry.Source})
	}
	for i, text := range entry.Paths {
		path, err := jsonquery.Compile(text)
		if err != nil {
			return badOption(key+".path", "%q %v", text, err)
		}
		output := row.Field{Name: entry.Destinations[i], Type: entry.Types[min(i, len(entry.Types)-1)]}
		e.columns = append(e.columns,
			column{output: output, source: source, path: path, pathText: text, errorWay: entry.ErrorWay})
	}
	return nil
}

func (e *extractor) Bind(in *row.Schema) (transforms.Step, error) {
	step := &extraction{coercer: e.coercer, columns: slices.Clone(e.columns), extracted: make([]row.Value, len(e.columns))}
	for _, name := range e.sources {
		field, err := name.find(in)
		if err != nil {
			return transforms.Step{}, err
		}
		if !mayBe(field, row.String, row.Bytes, row.Array, row.Object) {
			return transforms.Step{}, badOption(name.key, "%s is of type %s, which cannot hold JSON", name.name, field.Type)
		}
		field.Name = name.name
		step.sources = append(step.sources, jsonSource{input: field})
	}
	outputs := make([]row.Field, len(e.columns))
	for i, c := range e.columns {
		outputs[i] = c.output
		step.columns[i].path = c.path.InRow(step.sources[c.source].Type.Fields)
	}
	output, positions := extend(in, outputs)
	step.positions = positions
	return transforms.Step{Output: output, Apply: step.apply}, nil
}

// extraction is an extractor bound to one shape.
type extraction struct {
	coercer   row.Coercer
	sources   []jsonSource
	columns   []column
	positions []int
	// extracted holds the columns' values until it is known that the row comes out.
	extracted []row.Value
}

// jsonSource is a src_field and its content in the current row.
type jsonSource struct {
	input
	value    row.Value
	document jsonquery.Document
	// fault is set if the value is not JSON, and reported once the row's rejection has it.
	fault    *row.Rejection
	reported bool
}

func (s *jsonSource) load(in row.Row) {
	s.value = in.At(s.position)
	s.fault = nil
	s.reported = false
	if s.value.IsMissing() {
		return
	}
	switch err := s.document.Load(s.value.Text()); {
	case err == nil:
	case err.OverLimit:
		s.fault = row.Reject(row.TooLarge, s.Name, fmt.Sprintf("%s has %v", s.Name, err))
	default:
		s.fault = row.Reject(row.RuleError, s.Name, fmt.Sprintf("%s is not valid JSON: %v", s.Name, err))
	}
}

func (x *extraction) apply(_ context.Context, in row.Row, out transforms.Emitter) error {
	defer x.forgetRow()
	for i := range x.sources {
		x.sources[i].load(in)
	}
	var rejections *row.Rejection
	for i := range x.columns {
		c := &x.columns[i]
		source := &x.sources[c.source]
		value, rejection := x.extract(c, source)
		switch {
		case rejection == nil:
			x.extracted[i] = value
		case c.errorWay == waySkip:
			x.extracted[i] = row.NullValue()
		case c.errorWay == waySkipRow:
			if rejections == nil { // As in SeaTunnel, the first column that fails decides.
				return nil
			}
		case !source.reported:
			rejections = rejections.And(rejection)
			source.reported = rejection == source.fault
		}
	}
	if rejections != nil {
		return rejections
	}
	values := addCopy(in, out)
	for i, position := range x.positions {
		values[position] = x.extracted[i]
	}
	return nil
}

// forgetRow keeps the step of each shape from holding on to the last message that had it.
func (x *extraction) forgetRow() {
	clear(x.extracted)
	for i := range x.sources {
		x.sources[i].value = row.Value{}
		x.sources[i].document.Reset()
	}
}

func (x *extraction) extract(c *column, source *jsonSource) (row.Value, *row.Rejection) {
	if source.value.IsMissing() || source.fault != nil {
		return source.value, source.fault
	}
	name := c.output.Name
	value, err := c.path.Select(&source.document)
	if errors.Is(err, jsonquery.ErrTooLarge) {
		return value, row.Reject(row.TooLarge, name,
			fmt.Sprintf("%s has too much at %s for %s", source.Name, c.pathText, name))
	}
	if err != nil {
		return value, row.Reject(row.RuleError, name,
			fmt.Sprintf("%s has nothing at %s for %s", source.Name, c.pathText, name))
	}
	value, rejection := x.coercer.To(value, c.output.Type)
	return value, rejection.About(name)
}
