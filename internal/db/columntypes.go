package db

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/spillway/spillway/row"
)

// maxFraction is the most digits of a second that every server keeps.
const maxFraction = 6

// ColumnFor returns a column, which allows null, for the values of a field. The length limits text and bytes, unless
// it is zero. The fraction is how many digits of a second a time keeps, and nil for as many as possible.
func ColumnFor(field row.Field, length int, fraction *int) Column {
	column := columnOfType(field.Type)
	switch column.Class {
	case Text:
		column.MaxChars = int64(length)
	case Binary:
		column.MaxBytes = int64(length)
	case Time, DateTime, Instant:
		if fraction != nil {
			column.Scale = min(*fraction, maxFraction)
		}
	default:
	}
	column.Name = field.Name
	column.Type = field.SinkType
	column.Nullable = true
	return column
}

func columnOfType(t row.Type) Column {
	switch t.Kind {
	case row.Bool:
		return Column{Class: Boolean}
	case row.Int:
		return SignedInteger(cmp.Or(t.Bits, 64))
	case row.Float:
		return Column{Class: Float, Precision: cmp.Or(t.Bits, 64)}
	case row.Decimal:
		return Column{Class: Decimal, Precision: t.Precision, Scale: t.Scale}
	case row.Bytes:
		return Column{Class: Binary}
	case row.Date:
		return Column{Class: Date}
	case row.Time:
		return Column{Class: Time, Scale: maxFraction}
	case row.Timestamp:
		return Column{Class: DateTime, Scale: maxFraction}
	case row.Instant:
		return Column{Class: Instant, Scale: maxFraction}
	case row.Array:
		if t.Element == nil || t.Element.Kind == row.Array || t.Element.Kind == row.Object {
			return Column{Class: JSON}
		}
		element := columnOfType(*t.Element)
		return Column{Class: Array, Element: &element}
	case row.Object:
		return Column{Class: JSON}
	default:
		return Column{Class: Text}
	}
}

// SignedInteger returns an Integer of 8, 16, 32 or 64 bits.
func SignedInteger(width int) Column {
	return Column{Class: Integer, Min: math.MinInt64 >> (64 - width), Max: math.MaxInt64 >> (64 - width)}
}

// SignedBits returns the width of a signed Integer.
func (c *Column) SignedBits() int { return bits.Len64(c.Max) + 1 }

// As returns the column with another class, and with none of the limits of its own.
func (c Column) As(class Class) Column {
	return Column{Name: c.Name, Class: class, Nullable: c.Nullable, Hints: c.Hints}
}

// Named returns a copy of the column that has a name.
func (c Column) Named(name string) Column {
	c.Name = name
	return c
}

// OrNull returns a copy of the column that allows null.
func (c Column) OrNull() Column {
	c.Nullable = true
	return c
}

// The functions below return the columns of which Spillway's own tables are made, without names.

func own(c Column) Column {
	c.Hints.Own = true
	return c
}

// Int32 is an integer of 32 bits.
func Int32() Column { return own(SignedInteger(32)) }

// Int64 is an integer of 64 bits.
func Int64() Column { return own(SignedInteger(64)) }

// Varchar is text of at most some characters.
func Varchar(chars int) Column { return own(Column{Class: Text, MaxChars: int64(chars)}) }

// ExactVarchar is a Varchar that is compared exactly.
func ExactVarchar(chars int) Column {
	c := Varchar(chars)
	c.ExactText = true
	return c
}

// OpaqueVarchar is an ExactVarchar of ASCII that is only ever compared.
func OpaqueVarchar(chars int) Column {
	c := ExactVarchar(chars)
	c.Hints.Opaque = true
	return c
}

// LongText is text of less than 64 KiB.
func LongText() Column { return own(Column{Class: Text, MaxBytes: 1<<16 - 1}) }

// Blob is less than 16 MiB of bytes.
func Blob() Column { return own(Column{Class: Binary, MaxBytes: 1<<24 - 1}) }

// Timestamp is what the server calls TIMESTAMP, as in SeaTunnel's error table. On some it is a wall clock.
func Timestamp() Column { return own(Column{Class: Instant}) }

// DateTimeMillis is a time of any year, in UTC.
func DateTimeMillis() Column { return own(Column{Class: DateTime, Scale: 3}) }
