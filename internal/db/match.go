package db

import "github.com/spillway/spillway/row"

// Matcher finds a row of a table that has no key.
type Matcher interface {
	// Holds returns the condition that a column has exactly what writing a value would leave in it, whatever its
	// collation takes for equal. The value is converted, and not missing.
	Holds(column *Column, v row.Value) string
	// OneRow returns what follows the WHERE of an UPDATE or a DELETE that changes only one of the rows that meet
	// a condition. The table's name is quoted.
	OneRow(table, condition string) string
}
