package db

import "github.com/spillway/spillway/row"

// Matcher finds a row of a table that has no key.
type Matcher interface {
	// Holds returns the condition that a column has exactly what writing a value would leave in it, whatever its
	// collation takes for equal. The value is converted, and not missing.
	Holds(column *Column, v row.Value) string
	// UpdateOne and DeleteOne render a statement that changes only one of the rows that meet a condition. The
	// assignments are what follows SET.
	UpdateOne(table row.TableName, assignments, condition string) string
	DeleteOne(table row.TableName, condition string) string
	// FindOne renders a query that gives a true row if those two would find a row.
	FindOne(table row.TableName, condition string) string
}
