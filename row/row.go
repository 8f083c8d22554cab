// Package row is Spillway's data model: values, their types, rows and rejections.
package row

// Row is one positional row on its way from a message to a table.
type Row struct {
	Schema *Schema
	// Values has one entry for each field of Schema.
	Values []Value
	// Table is the table that the row comes from: the source schema's, else the topic.
	Table string
}

// At returns the value at a position that Schema.Find gave. Position -1 is Absent.
func (r Row) At(position int) Value {
	if position < 0 {
		return Value{}
	}
	return r.Values[position]
}
