package sqlsink

import (
	"hash/maphash"
	"math"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

var hashSeed = maphash.MakeSeed()

// hashKey hashes some columns of a row as a key of a table. If two keys are both sure, and the server
// finds them equal, their hashes are equal. Different keys may share one, which costs only speed.
func hashKey(t *target, columns []int, table string, names []string, values []row.Value) (hash uint64, sure bool) {
	hash = maphash.String(hashSeed, strings.ToLower(table))
	for i, column := range columns {
		if column < 0 {
			return 0, false
		}
		part, sure := hashValue(values[column], &t.table.Columns[column])
		if !sure {
			return 0, false
		}
		hash += maphash.Comparable(hashSeed, part^maphash.String(hashSeed, strings.ToLower(names[i])))
	}
	return hash, true
}

// refineHash narrows a key's hash for use within its own table. hashKey must also match a foreign key of another type
// or collation, so it merges keys that this table tells apart, such as "a" and "A". A key that is mistaken for a repeat
// would go in a later statement, and so its row would be locked out of order.
func (t *target) refineHash(hash uint64, values []row.Value) uint64 {
	for _, position := range t.key {
		column := &t.table.Columns[position]
		switch v := values[position]; {
		case column.Class == db.Integer:
			hash = maphash.Comparable(hashSeed, hash+uint64(v.Int()))
		case column.Class == db.Text && column.Canonical == "":
			hash = maphash.Comparable(hashSeed, hash+maphash.String(hashSeed, strings.TrimRight(v.Text(), " ")))
		case column.RoundsTime:
			hash = maphash.Comparable(hashSeed, hash+uint64(v.Time().Nanosecond()))
		}
	}
	return hash
}

func hashValue(v row.Value, column *db.Column) (hash uint64, sure bool) {
	switch {
	case v.IsMissing():
		return 0, false
	case column.Class == db.Integer, column.Class == db.Decimal, column.Class == db.Boolean:
		if v.Kind() == row.Int || v.Kind() == row.Bool {
			return math.Float64bits(float64(v.Int())), true
		}
		number, rejection := row.Coercer{}.To(v, row.Type{Kind: row.Float, Bits: 64})
		return math.Float64bits(number.Float() + 0), rejection == nil // adding zero makes -0 positive
	case column.Class == db.Date, column.Class == db.DateTime, column.Class == db.Instant:
		// The server may round a finer time into the next second, so its hash is not sure.
		return uint64(v.Time().Unix()), v.Time().Nanosecond()%int(math.Pow10(9-min(column.Scale, 9))) == 0
	case column.Class == db.Binary:
		return maphash.String(hashSeed, strings.TrimRight(v.Text(), "\x00")), true
	case column.Class == db.Text, column.Class == db.UUID:
		text := strings.TrimRight(v.Text(), " ")
		isPlain := column.Class == db.UUID || column.PlainASCII && db.IsPrintableASCII(text)
		return maphash.String(hashSeed, strings.ToLower(text)), !column.IsSet && (column.ExactText || isPlain)
	default:
		return 0, false
	}
}
