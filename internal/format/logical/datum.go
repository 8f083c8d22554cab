package logical

import (
	"slices"

	"github.com/spillway/spillway/row"
)

// Datum is a value with its type, and for a struct with its members. Unlike an Image, it keeps the types of
// nested values.
type Datum struct {
	Name string
	// Field has the type, and is nil if there is none. Values of one type share it, so that its address names the type.
	Field *row.Field
	// Value is null or an Object with no text if IsStruct is set. The Members of a null struct are null.
	Value    row.Value
	IsStruct bool
	Members  []Datum
	// Fault is a predicate that says why the value could not be read. It counts only if the value is used.
	Fault *row.Rejection
}

// StructOf returns a struct that is not null.
func StructOf(members ...Datum) Datum {
	return Datum{Value: row.ObjectValue(""), IsStruct: true, Members: members}
}

// Type returns the zero Type for a value that has none.
func (d *Datum) Type() row.Type {
	if d.Field == nil {
		return row.Type{}
	}
	return d.Field.Type
}

// IsNull is false for a value that is unavailable or at fault.
func (d *Datum) IsNull() bool { return d.Value.Kind() == row.Null }

// Open makes a struct of an object that came as JSON text, and reports whether d is a struct that is not null.
func (d *Datum) Open() bool {
	if !d.IsStruct && d.Value.Kind() == row.Object {
		for name, value := range Members(d.Value) {
			d.Members = append(d.Members, Datum{Name: name, Value: value})
		}
		d.Value = row.ObjectValue("")
		d.IsStruct = true
	}
	return d.IsStruct && !d.IsNull()
}

// Member returns nil if d has no member of exactly that name.
func (d *Datum) Member(name string) *Datum {
	if d == nil {
		return nil
	}
	d.Open()
	found := slices.IndexFunc(d.Members, func(member Datum) bool { return member.Name == name })
	if found < 0 {
		return nil
	}
	return &d.Members[found]
}

// Clone returns a copy under another name, which shares no members with d.
func (d *Datum) Clone(name string) Datum {
	clone := *d
	clone.Name = name
	clone.Members = slices.Clone(d.Members)
	for i := range clone.Members {
		clone.Members[i] = d.Members[i].Clone(d.Members[i].Name)
	}
	return clone
}

// Whole returns d as one value, in which a struct is JSON text.
func (d *Datum) Whole() (row.Value, *row.Rejection) {
	if !d.IsStruct || d.IsNull() {
		return d.Value, d.Fault
	}
	json := []byte{'{'}
	for i := range d.Members {
		value, fault := d.Members[i].Whole()
		if fault != nil {
			return row.Value{}, Within("a part", fault)
		}
		if value.IsUnavailable() {
			return value, nil
		}
		if i > 0 {
			json = append(json, ',')
		}
		json = row.StringValue(d.Members[i].Name).AppendJSON(json)
		json = value.AppendJSON(append(json, ':'))
	}
	return row.ObjectValue(string(append(json, '}'))), nil
}
