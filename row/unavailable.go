package row

// UnavailableValue returns an Absent value that the source has, but that its change event does not carry.
func UnavailableValue() Value { return Value{kind: Absent, bits: 1} }

// IsUnavailable reports whether v is an UnavailableValue.
func (v Value) IsUnavailable() bool { return v == UnavailableValue() }
