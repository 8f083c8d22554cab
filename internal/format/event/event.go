// Package event holds what a message says about its row besides the row's values.
package event

import (
	"strings"

	"github.com/spillway/spillway/row"
)

// DeletedField is the marker that Debezium's ExtractNewRecordState adds to a flattened row.
const DeletedField = "__deleted"

// IsAddedField goes by the prefix that ExtractNewRecordState gives its fields.
func IsAddedField(name string) bool { return strings.HasPrefix(name, "__") }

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
	// HasPosition is set if KeyChange is a place in the source's log, which no other change has.
	HasPosition bool
	// Doubtful is a Delete of which only the fields of Key are sure to be the row's.
	Doubtful bool
	// FromPostgres is set beside it if the message names that connector, which is known to make values up.
	FromPostgres bool
	// Retraction is a Delete that the source never made: the row no longer passes the transforms.
	Retraction bool
	// Key is the record's key, where a sink may need a column from it. KeyFault says why it could not be read.
	Key      *row.Row
	KeyFault *row.Rejection
}

// Delivery says whether the connector has sent an event before. Its numbers are stored.
type Delivery uint8

// The deliveries.
const (
	FirstDelivery Delivery = iota
	Redelivery
	// PossibleRedelivery may also be a new event that equals an earlier one.
	PossibleRedelivery
)

// Origin is what a change event says about itself. Its texts point into the message.
type Origin struct {
	// Table is the source's table, whatever the transforms call it.
	Table string
	// Connector is the name of Debezium's, such as mysql, and Server its topic.prefix.
	Connector, Server string
	// Time is when the change was made, in milliseconds, or 0.
	Time  int64
	Place Place
	// HasDDLAmongRows is set for the formats that have no topic of schema changes.
	HasDDLAmongRows bool
	// Renames are those of an ALTER TABLE, and Effect is that of other DDL.
	Renames []Rename
	Effect  Effect
}

// MayBeMySQL reports whether the event is from MySQL or MariaDB, or does not say. The Origin may be nil.
func (o *Origin) MayBeMySQL() bool { return o != nil && (o.Connector == "" || o.IsMySQL()) }

// IsMySQL reports whether the event says that it is from MySQL or MariaDB. The Origin may be nil.
func (o *Origin) IsMySQL() bool {
	return o != nil && (o.Connector == "mysql" || o.Connector == "mariadb")
}

// Alter is what one ALTER TABLE has done to the names of a source table's columns. It is stored as JSON.
type Alter struct {
	Table string `json:"-"`
	// Server is empty unless Debezium has sent the statement.
	Server string `json:"server,omitempty"`
	Place  Place  `json:"place"`
	// Renames take effect together, so each From is a name from before the statement.
	Renames []Rename `json:"renames"`
	// Effect is set instead for a statement about the table as a whole.
	Effect Effect `json:"effect,omitempty"`
}

// Effect is what a statement does to a table as a whole. Its texts are stored.
type Effect string

// The effects. MayCreate is CREATE TABLE IF NOT EXISTS.
const (
	Create    Effect = "create"
	MayCreate Effect = "may create"
	Drop      Effect = "drop"
)

// HasAlter reports whether the event is such a statement. The Origin may be nil.
func (o *Origin) HasAlter() bool { return o != nil && (o.Renames != nil || o.Effect != "") }

// Alter returns the statement that the event reports. It does not point into the message.
func (o *Origin) Alter() Alter {
	return Alter{
		Table: strings.Clone(o.Table), Server: strings.Clone(o.Server), Place: o.Place.Clone(),
		Renames: o.Renames, Effect: o.Effect,
	}
}

// Rename is a source column's change of name. From is empty if the column was added, and To if it was dropped.
type Rename struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Default, with HasDefault, is the constant that an added column has got in the stored rows.
	Default    string `json:"default,omitempty"`
	HasDefault bool   `json:"has_default,omitempty"`
}

// Cascade is a source's foreign key by which a change of the parent changes the child. Parent is a bare name.
type Cascade struct{ Child, Parent string }
