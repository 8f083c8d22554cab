package row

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
}

// Reader reads a producer's values once it is known what they are for.
type Reader interface {
	// Read takes a value that is not missing and the type of its declared field or its column. It returns
	// what the value means there, which is then converted like any other. It rejects as Coercer.To does.
	Read(v Value, as Type) (Value, *Rejection)
}
