package row

import "time"

// Type is a field's declared type. The zero Type is "any": each value keeps the kind that it came with.
type Type struct {
	// Kind is the kind of the type's values.
	Kind Kind
	// Bits is the width of an Int (8, 16, 32 or 64) or of a Float (32 or 64).
	Bits int
	// Precision and Scale describe a Decimal. The database enforces them, not the decoder.
	Precision, Scale int
	// Key is the type of the keys of an Object that is a map.
	Key *Type
	// Element is the type of an Array's elements or of a map's values.
	Element *Type
	// Fields are those of an Object that is a nested row.
	Fields []Field
	// Reader is set where a message does not say what a field's values mean, and only the producer's habits do.
	Reader Reader
	// Wire is what a message's own schema says of the field besides.
	Wire Wire
	// Source is nil unless the field comes from a message that has a schema, or is a change event.
	Source *SourceColumn
}

// SourceColumn is what a message says about the column behind a field. Tables are made and widened by it.
type SourceColumn struct {
	// Name is the field's name in the message. It stays when a transform renames the field.
	Name string
	// Type is the source database's name for the column's type, in lower case and without sizes. It may be empty.
	Type string
	// Length and Scale are the sizes in that type, or 0.
	Length, Scale int
	Unsigned      bool
	// Optional and Required are both false if the message does not say whether the column allows null.
	Optional, Required bool
	// InRecordKey is set for the columns on which Kafka Connect's sink would match the row.
	InRecordKey bool
	// Default is Absent if the column has none.
	Default Value
	// FirstMember is that of an ENUM.
	FirstMember string
	// Logical is the name of the field's schema in Kafka Connect, such as io.debezium.time.Date. It may be empty.
	Logical string
}

// Wire says how a producer sends a field's values. A column of another type may call for that form.
type Wire struct {
	// Unit is what a date, a time or a duration is sent as a count of.
	Unit time.Duration
	// Bits is the declared length of a string of bits.
	Bits int
	// Document is text that holds JSON.
	Document bool
	// JSONValue is any value of JSON's, so that text is a string and never a document.
	JSONValue bool
	// Set is text that lists members, with commas between them.
	Set bool
	// Numbers has the number that is sent for each name of an enum.
	Numbers map[string]int64
}

// Reader reads a producer's values once it is known what they are for.
type Reader interface {
	// Read takes a value that is not missing and the type of its declared field or its column. It returns
	// what the value means there, which is then converted like any other. It rejects as Coercer.To does.
	Read(v Value, as Type) (Value, *Rejection)
}
