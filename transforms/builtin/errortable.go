package builtin

import (
	"context"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
	"github.com/spillway/spillway/transforms"
)

// errorTableShape has SeaTunnel's columns.
var errorTableShape = row.NewSchema(
	row.Field{Name: "source_table_id", Type: stringType},
	row.Field{Name: "source_table_path", Type: stringType},
	row.Field{Name: "original_data", Type: stringType},
	row.Field{Name: "validation_errors", Type: stringType},
	row.Field{Name: "create_time", Type: row.Type{Kind: row.Timestamp}},
)

// errorRows makes a row of DataValidator's error table for each row that breaks a rule.
type errorRows struct{ validator *validator }

// Diversion implements transforms.Diverter.
func (v *validator) Diversion() (transforms.Transform, row.TablePath) {
	if v.errorTable.Name == "" {
		return nil, v.errorTable
	}
	return errorRows{v}, v.errorTable
}

func (e errorRows) Bind(schema *row.Schema) (transforms.Step, error) {
	judge, err := e.validator.judge(schema)
	return transforms.Step{
		Output: errorTableShape,
		Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
			if rejections := judge(in); len(rejections) > 0 {
				added := out.Add()
				table := row.StringValue(row.ReadableTable(in.Table))
				added.Change = row.Insert
				copy(added.Values, []row.Value{
					table, table, row.StringValue(string(in.AppendJSON(nil))), faultsAsJSON(rejections),
					row.TimestampValue(time.Now().Truncate(time.Second).In(e.validator.zone)),
				})
			}
			return nil
		},
	}, err
}

func faultsAsJSON(rejections []*row.Rejection) row.Value {
	list := []byte{'['}
	for i, rejection := range rejections {
		if i > 0 {
			list = append(list, ',')
		}
		list = jsonscan.AppendQuoted(append(list, `{"field_name":`...), rejection.Fields[0])
		list = append(jsonscan.AppendQuoted(append(list, `,"error_message":`...), rejection.Message), '}')
	}
	return row.StringValue(string(append(list, ']')))
}
