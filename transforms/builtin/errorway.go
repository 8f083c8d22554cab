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
