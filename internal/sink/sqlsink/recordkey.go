package sqlsink

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

type shapePair struct{ value, key *row.Schema }

// keyedShape is a row's shape with the key columns that a record's key has.
type keyedShape struct {
	shape *row.Schema
	parts []keyedPart
}

// keyedPart has a key column, and its positions in the record's key and in the keyedShape.
type keyedPart struct {
	column     *db.Column
	from, into int
}

// withRecordKey returns the row with the key columns that it lacks read from its record's key.
func (t *target) withRecordKey(out *chain.Output) row.Row {
	r := out.Row
	if r.Schema == format.BareKey && len(t.rowKey) == 1 {
		r.Values = []row.Value{bareKeyFor(&t.table.Columns[t.rowKey[0]], r.Values[0])}
		return r
	}
	if out.Details == nil || out.Details.Key == nil || t.rowKey == nil || r.Change == row.UpdateBefore {
		return r
	}
	key := out.Details.Key
	keyed := t.keyedShape(shapePair{value: r.Schema, key: key.Schema})
	values := make([]row.Value, keyed.shape.Len())
	copy(values, r.Values)
	for _, part := range keyed.parts {
		// A declared schema makes a null of a field that the value lacks.
		if own := values[part.into]; own.Kind() != row.Absent && (r.Schema.Open() || own.Kind() != row.Null) {
			continue
		}
		values[part.into] = key.Values[part.from]
		if key.Schema == format.BareKey {
			values[part.into] = bareKeyFor(part.column, key.Values[0])
		}
	}
	r.Schema = keyed.shape
	r.Values = values
	return r
}

func (t *target) keyedShape(of shapePair) keyedShape {
	if keyed, known := t.keyedShapes[of]; known {
		return keyed
	}
	keyed := keyedShape{shape: of.value}
	for _, position := range t.rowKey {
		part := keyedPart{column: &t.table.Columns[position]}
		if of.key != format.BareKey {
			part.from, _ = of.key.Find(part.column.Name)
		}
		if part.from < 0 || of.key == format.BareKey && len(t.rowKey) > 1 {
			continue
		}
		part.into, _ = openCopy(keyed.shape).Find(part.column.Name)
		if part.into < 0 {
			field := of.key.Field(part.from)
			field.Name = part.column.Name
			keyed.shape, part.into = keyed.shape.With(field)
		}
		keyed.parts = append(keyed.parts, part)
	}
	if t.keyedShapes == nil || len(t.keyedShapes) >= maxBindings {
		t.keyedShapes = map[shapePair]keyedShape{}
	}
	t.keyedShapes[of] = keyed
	return keyed
}

// bareKeyFor reads a key that is not text as Kafka's own serializers write a number: big-endian.
func bareKeyFor(column *db.Column, key row.Value) row.Value {
	if key.Kind() != row.Bytes {
		return key
	}
	bytes := []byte(key.Text())
	isWhole := column.Class == db.Integer || column.Class == db.Decimal
	switch size := len(bytes); {
	case isWhole && size == 2:
		return row.IntValue(int64(int16(binary.BigEndian.Uint16(bytes))))
	case isWhole && size == 4:
		return row.IntValue(int64(int32(binary.BigEndian.Uint32(bytes))))
	case isWhole && size == 8:
		return row.IntValue(int64(binary.BigEndian.Uint64(bytes)))
	case column.Class == db.Float && size == 4:
		return row.FloatValue(float64(math.Float32frombits(binary.BigEndian.Uint32(bytes))))
	case column.Class == db.Float && size == 8:
		return row.FloatValue(math.Float64frombits(binary.BigEndian.Uint64(bytes)))
	default:
		return key
	}
}

// explainKeyRejection adds what the record's key has to do with a rejection for a key column.
func (t *target) explainKeyRejection(out *chain.Output, rejection *row.Rejection) *row.Rejection {
	key := &out.Row
	if out.Details != nil && out.Details.Key != nil {
		key = out.Details.Key
	}
	explained := *rejection
	switch {
	case rejection.Code == row.MissingKey && out.Details != nil && out.Details.KeyFault != nil:
		explained.Message += "; " + out.Details.KeyFault.Message
	case rejection.Code == row.BadValue && key.Schema == format.BareKey && len(t.key) == 1 &&
		t.mayBeBinaryKey(key.Values[0], rejection):
		explained.Message += "; set key_format = binary if keys are big-endian numbers"
	}
	return &explained
}

func (t *target) mayBeBinaryKey(key row.Value, rejection *row.Rejection) bool {
	size := len(key.Text())
	isIntegerSized := size == 2 || size == 4 || size == 8
	isKeyRejected := slices.Contains(rejection.Fields, t.table.Columns[t.key[0]].Name)
	return key.Kind() == row.String && isIntegerSized && isKeyRejected
}
