package convert

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// bitString takes a number, a boolean or big-endian bytes by its value, and leaves text to the server.
func bitString(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	if v.Kind() == row.Bool {
		v = db.Flag(v.Bool())
	}
	if v.Kind() != row.Int && v.Kind() != row.Decimal && v.Kind() != row.Bytes {
		return v, nil
	}
	number, ok := bitsOf(v)
	if !ok {
		return refuse(row.BadValue, v, "is neither a string of bits nor a number of up to 64 bits")
	}
	if column.Padded {
		return digitsOf(number, column.Precision), nil
	}
	return digitsOf(number, 0), nil
}

func bitsOf(v row.Value) (*big.Int, bool) {
	if v.Kind() == row.Bytes {
		return new(big.Int).SetBytes([]byte(v.Text())), true
	}
	number, err := strconv.ParseUint(v.Text(), 10, 64)
	return new(big.Int).SetUint64(number), err == nil
}

func digitsOf(number *big.Int, width int) row.Value {
	digits := number.Text(2)
	return row.StringValue(strings.Repeat("0", max(width-len(digits), 0)) + digits)
}

// bitsInPlaceOf gives a field of bits the form that a column of text or of bytes can hold.
func bitsInPlaceOf(v row.Value, length int, column *db.Column) row.Value {
	const longestPadded = math.MaxUint16 // a longer one stands for no limit
	number, ok := bitsOf(v)
	if length > longestPadded {
		length = 0
	}
	switch {
	case ok && column.Class == db.Text && v.Kind() == row.Bytes:
		return digitsOf(number, length)
	case ok && column.Class == db.Binary:
		return row.BytesValue(number.FillBytes(make([]byte, (max(length, number.BitLen())+7)/8)))
	default:
		return v
	}
}
