// Package event holds what a message says about its row besides the row's values.
package event

import "github.com/spillway/spillway/row"

// DeletedField is the marker that Debezium's ExtractNewRecordState adds to a flattened row.
const DeletedField = "__deleted"

// Details go with a source row from the decoder to the sinks, past the transforms. Most rows have none.
type Details struct {
	// Tombstone is a Delete that was made of the record's key.
	Tombstone bool
	// Marked is a Delete that was made of a row whose DeletedField is true, and Fields are that row's.
	Marked bool
	Fields []string
	// MayBeUpdate is an Insert from a flattened topic, which does not say whether it was one.
	MayBeUpdate bool
	// EntersFilter is an update whose old image the transforms have filtered.
	EntersFilter bool
	// Incomplete is a row in which the producer has put a placeholder for some value.
	Incomplete bool
	// KeyChange is the same for the delete and the insert into which Debezium splits a change of a row's key.
	KeyChange string
	// Key is the record's key, where a sink may need a column from it. KeyFault says why it could not be read.
	Key      *row.Row
	KeyFault *row.Rejection
}
