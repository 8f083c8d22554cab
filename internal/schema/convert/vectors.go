package convert

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// maxDenseVector is pgvector's limit.
const maxDenseVector = 16000

// vector is a list of numbers, of which it holds only some. The others are zero.
type vector struct {
	dimensions int64
	entries    []vectorEntry
}

type vectorEntry struct {
	// index counts from 1, in pgvector and in Debezium.
	index  int64
	number string
}

// vector takes an array of numbers or Debezium's sparse vector, for either kind of column.
func (c Converter) vector(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	nested, isNested := asNested(v)
	if !isNested {
		return c.serverText(v)
	}
	read := readSparseVector
	if nested.Kind() == row.Array {
		read = readDenseVector
	}
	switch numbers, ok := read(nested); {
	case !ok:
		return refuse(row.BadValue, v, "is not a vector of numbers")
	case column.Structure == db.SparseVector:
		return row.StringValue(numbers.sparse()), nil
	case numbers.dimensions > maxDenseVector:
		return refuse(row.TooLong, v, "has more than the %d dimensions that a %s holds", maxDenseVector, column.Type)
	default:
		return row.StringValue(numbers.dense()), nil
	}
}

func readDenseVector(array row.Value) (numbers vector, ok bool) {
	for _, element := range logical.Elements(array) {
		numbers.dimensions++
		if !numbers.add(numbers.dimensions, element) {
			return numbers, false
		}
	}
	return numbers, true
}

func readSparseVector(object row.Value) (numbers vector, ok bool) {
	numbers.dimensions = logical.Member(object, "dimensions").Int()
	pairs, isMap := pairsOf(logical.Member(object, "vector"))
	seen := map[int64]bool{}
	for _, pair := range pairs {
		index, err := strconv.ParseInt(pair.key, 10, 32)
		if err != nil || seen[index] || !numbers.add(index, pair.value) {
			return numbers, false
		}
		seen[index] = true
	}
	return numbers, isMap && numbers.dimensions > 0
}

func (v *vector) add(index int64, number row.Value) bool {
	v.entries = append(v.entries, vectorEntry{index: index, number: number.Text()})
	return index >= 1 && index <= v.dimensions && (number.Kind() == row.Int || number.Kind() == row.Decimal)
}

func (v *vector) dense() string {
	numbers := slices.Repeat([]string{"0"}, int(v.dimensions))
	for _, entry := range v.entries {
		numbers[entry.index-1] = entry.number
	}
	return "[" + strings.Join(numbers, ",") + "]"
}

func (v *vector) sparse() string {
	var entries []string
	for _, entry := range v.entries {
		if strings.Trim(entry.number, "-0.") != "" { // zeros would count against the server's limit on entries
			entries = append(entries, fmt.Sprintf("%d:%s", entry.index, entry.number))
		}
	}
	return fmt.Sprintf("{%s}/%d", strings.Join(entries, ","), v.dimensions)
}
