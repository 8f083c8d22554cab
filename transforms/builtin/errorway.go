package builtin

// errorWay is what a transform does with a row or a column that it cannot handle. FAIL rejects
// the row, which leaves it to the stage's error handler.
type errorWay string

const (
	// waySkip filters the row or, said of a column, makes the column null.
	waySkip         errorWay = "SKIP"
	waySkipRow      errorWay = "SKIP_ROW"
	wayRouteToTable errorWay = "ROUTE_TO_TABLE"
)

type rowErrorOptions struct {
	RowErrorWay errorWay `key:"row_error_handle_way" default:"FAIL" enum:"FAIL,SKIP,ROUTE_TO_TABLE" help:"FAIL rejects a bad row, and SKIP filters it"`
}

func (o rowErrorOptions) check() error {
	if o.RowErrorWay == wayRouteToTable {
		return badOption("row_error_handle_way", "ROUTE_TO_TABLE is not supported: remove this option, and give "+
			"env.transform_error_handler mode = ROUTE and a sink with an error_table")
	}
	return nil
}
