// Package logical holds what formats with a schema of their own share: rows in the writer's shape, and
// the logical types that give raw numbers and bytes their meaning.
//
// As with row.Coercer, a rejection of one value is a predicate that names no field.
package logical

import (
	"fmt"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/spillway/spillway/row"
)

// Image is a row as its writer shaped it.
type Image struct {
	Shape  *row.Schema
	Values []row.Value
	// Rejections are kept by field, because one in a field that nobody reads does not spoil the row.
	Rejections []FieldRejection
}

// FieldRejection is what is wrong with the value at a position.
type FieldRejection struct {
	Position  int
	Rejection *row.Rejection
}

// Set stores a value, or leaves it Absent and notes its problem.
func (m *Image) Set(position int, value row.Value, rejection *row.Rejection) {
	if rejection != nil {
		value = row.Value{}
		m.Rejections = append(m.Rejections, FieldRejection{position, rejection})
	}
	m.Values[position] = value
}

// Text returns a String, which must be UTF-8.
func Text(text string) (row.Value, *row.Rejection) {
	if !utf8.ValidString(text) {
		return refuse(row.BadValue, "is not UTF-8 text")
	}
	return row.StringValue(text), nil
}

// Float32 widens f by its shortest digits, so that 0.1 does not become 0.10000000149011612.
func Float32(f float32) row.Value {
	var buf [24]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(buf[:0], float64(f), 'g', -1, 32)), 64)
	return row.FloatValue(wide)
}

// Expansion bounds the JSON text that a binary message's nested values become. A few bytes can
// stand for any number of nulls, defaults and field names.
type Expansion int

// ExpansionOf returns the bound for a message of a size.
func ExpansionOf(messageBytes int) Expansion { return Expansion(min(1<<20+256*messageBytes, 64<<20)) }

// Exceeded is the rejection of a message that passes the bound.
func (e Expansion) Exceeded() *row.Rejection {
	return row.Reject(row.TooLarge, "", fmt.Sprintf("the message's nested values take more than %d bytes as JSON", e))
}

// MaxDepth bounds the nesting of a binary message.
const MaxDepth = 100

func refuse(code row.Code, predicate string) (row.Value, *row.Rejection) {
	return row.Value{}, row.Reject(code, "", predicate)
}

// TooDeep is the rejection of a message that passes MaxDepth.
func TooDeep() *row.Rejection {
	return row.Reject(row.TooLarge, "", fmt.Sprintf("the message has more than %d levels of nesting", MaxDepth))
}

// Bytes returns the Bytes of a part of a message, in one copy.
func Bytes(part string) row.Value {
	return row.BytesValue(unsafe.Slice(unsafe.StringData(part), len(part)))
}
