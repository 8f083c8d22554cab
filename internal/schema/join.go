package schema

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/spillway/spillway/internal/db"
)

// Join returns the narrowest column that holds the values of both a described column and a wanted one. Where they have
// no type in common, that is text or bytes. The result has yet to be fitted.
func Join(described *db.Column, wanted db.Column) db.Column {
	joined := join(plain(described), wanted)
	joined.Name = described.Name
	joined.Nullable = described.Nullable
	return joined
}

// plain returns a described column with the class that its values have.
func plain(described *db.Column) db.Column {
	column := *described
	switch {
	case column.HoldsJSON:
		column.Class = db.JSON
	case column.InUTC:
		column.Class = db.Instant
	case column.Class == db.Bits && column.Max > 0:
		column.Precision = bits.Len64(column.Max)
	case column.Class == db.BitString:
		column.Class = db.Bits
	}
	return column
}

func join(a, b db.Column) db.Column {
	is := func(classes ...db.Class) bool {
		return slices.Contains(classes, a.Class) && slices.Contains(classes, b.Class)
	}
	switch {
	case a.Class == b.Class:
		return joinLimits(a, b)
	case a.Class == db.Binary || b.Class == db.Binary:
		return db.Column{Class: db.Binary}
	case is(db.Boolean, db.Integer):
		return integerFor(min(a.Min, b.Min), max(a.Max, b.Max, 1))
	case is(db.Boolean, db.Integer, db.Decimal):
		return joinLimits(asDecimal(a), asDecimal(b))
	case is(db.Boolean, db.Integer, db.Float) && max(a.Max, b.Max) <= math.MaxUint32:
		return db.Column{Class: db.Float, Precision: 64}
	case is(db.Integer, db.Decimal, db.Float):
		return db.Column{Class: db.Decimal}
	case is(db.Date, db.DateTime):
		return db.Column{Class: db.DateTime, Scale: max(a.Scale, b.Scale)}
	case is(db.JSON, db.Array) && a.Class == db.JSON:
		return db.Column{Class: db.JSON}
	default:
		return db.Column{Class: db.Text}
	}
}

func asDecimal(column db.Column) db.Column {
	if column.Class == db.Decimal {
		return column
	}
	return db.Column{Class: db.Decimal, Precision: len(strconv.FormatUint(column.Max, 10))}
}

// joinLimits takes two columns of one class.
func joinLimits(a, b db.Column) db.Column {
	joined := db.Column{Class: a.Class, Precision: max(a.Precision, b.Precision), Scale: max(a.Scale, b.Scale)}
	switch a.Class {
	case db.Integer:
		return integerFor(min(a.Min, b.Min), max(a.Max, b.Max))
	case db.Decimal:
		joined.Precision = max(a.Precision-a.Scale, b.Precision-b.Scale) + joined.Scale
		if a.Precision == 0 || b.Precision == 0 {
			joined = db.Column{Class: db.Decimal}
			joined.Hints.Guessed = b.Hints.Guessed && a.Precision-a.Scale <= guessedWholeDigits && a.Precision > 0
		}
	case db.Text:
		joined.MaxChars = longer(a.MaxChars, b.MaxChars)
	case db.Binary:
		joined.MaxBytes = longer(a.MaxBytes, b.MaxBytes)
	case db.Time:
		joined.Hints.Elapsed = b.Hints.Elapsed
	case db.Array:
		joined.Element = new(join(plain(a.Element), *b.Element))
	case db.Other, db.Enum:
		joined.Class = db.Text
	default:
	}
	return joined
}

// guessedWholeDigits is the fewest that a guessed decimal has before its point.
const guessedWholeDigits = 35

// longer takes two lengths, of which 0 is no limit.
func longer(a, b int64) int64 {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

// Misreads reports whether a described column would take some values of a wanted one, and change them: the text 007
// in a number, say, or a time in a date. Columns that only the server reads are left to reject what they cannot hold.
func Misreads(described *db.Column, wanted db.Column) bool {
	column := plain(described)
	switch column.Class {
	case db.Other, db.Enum:
		return false
	case db.Array:
		return wanted.Class == db.Array && column.Element != nil && wanted.Element != nil &&
			wanted.Element.Class != db.Other && Misreads(column.Element, *wanted.Element)
	default:
	}
	joined := join(column, plain(&wanted))
	return joined.Class != column.Class || joined.Class == db.Float && joined.Precision > column.Precision
}

// IsWidening reports whether a column only gets more room for the kind of value that it has.
func IsWidening(described *db.Column, to db.Column) bool {
	from := plain(described)
	if from.Class == db.Integer {
		return to.Class == db.Integer || to.Class == db.Decimal
	}
	return from.Class == to.Class && from.Class != db.Other && !from.IsSet
}

// HasRoom reports whether a described column is at least as wide as a fitted one, and of its class.
func HasRoom(described *db.Column, to db.Column) bool {
	from := plain(described)
	to = plain(&to)
	covers := func(have, want int64) bool { return have == 0 || want > 0 && have >= want }
	if from.Class != to.Class {
		return false
	}
	switch from.Class {
	case db.Integer:
		return from.Min <= to.Min && from.Max >= to.Max
	case db.Decimal:
		return from.Precision == 0 ||
			to.Precision > 0 && from.Scale >= to.Scale && from.Precision-from.Scale >= to.Precision-to.Scale
	case db.Text, db.Binary:
		const largest = math.MaxUint32
		if from.MaxBytes >= largest {
			return true
		}
		return covers(cmp.Or(from.MaxChars, from.MaxBytes), cmp.Or(to.MaxChars, to.MaxBytes))
	case db.Array:
		return HasRoom(from.Element, *to.Element)
	default:
		return from.Precision >= to.Precision && from.Scale >= to.Scale
	}
}
