// Package row is Spillway's data model: values, their types, rows and rejections.
package row

// Row is one positional row on its way from a message to a table.
type Row struct {
	Schema *Schema
	// Values has one entry for each field of Schema.
	Values []Value
	// Table is the table that the row comes from: the source schema's, the change event's, else the topic.
	// Where dots would part it wrongly, as after a topic with dots is renamed, its three parts have U+001F between them.
	Table  string
	Change Change
}

// Change is what a row says has happened. Only change events and tombstones make any but an Insert.
type Change uint8

// The changes. An update is one source row of two rows: UpdateBefore, if the event has it, then UpdateAfter.
// An UpdateBefore or a Delete may hold nothing but its key.
const (
	Insert Change = iota
	UpdateBefore
	UpdateAfter
	Delete
)

// String returns SeaTunnel's short name, such as +I.
func (c Change) String() string { return [...]string{"+I", "-U", "+U", "-D"}[c] }

// Retracts reports whether the row is an image of what no longer is.
func (c Change) Retracts() bool { return c == UpdateBefore || c == Delete }

// At returns the value at a position that Schema.Find gave. Position -1 is Absent.
func (r Row) At(position int) Value {
	if position < 0 {
		return Value{}
	}
	return r.Values[position]
}
