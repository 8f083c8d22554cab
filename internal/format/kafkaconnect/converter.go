package kafkaconnect

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// Converter says how a key, a value or a header is written. A part that has none is not read.
type Converter string

// The converters that are more than one primitive value.
const (
	JSON           Converter = "json"
	SchemalessJSON Converter = "schemaless_json"
	Avro           Converter = "avro"
	Protobuf       Converter = "protobuf"
	JSONSchema     Converter = "json_schema"
	// Simple is for headers. It guesses a type from the text.
	Simple Converter = "simple"
)

// NeedsRegistry reports whether messages name their schema by an id.
func (c Converter) NeedsRegistry() bool { return c == Avro || c == Protobuf || c == JSONSchema }

var primitives = map[Converter]*row.Field{
	"string": stringField, "bytes": bytesField, "boolean": booleanField, "short": int16Field, "integer": int32Field,
	"long": int64Field, "float": float32Field, "double": float64Field,
}

// ReadPrimitive reads what Simple, or a converter of one primitive value, has written.
func (c Converter) ReadPrimitive(data string) (logical.Datum, *row.Rejection) {
	if c == Simple {
		return guess(data), nil
	}
	d := datum{Field: primitives[c]}
	t := d.Type()
	switch t.Kind {
	case row.String:
		d.Value, d.Fault = logical.Text(data)
		return d, nil
	case row.Bytes:
		d.Value = logical.Bytes(data)
		return d, nil
	}
	size := max(t.Bits/8, 1)
	if len(data) != size {
		return d, row.Reject(row.Malformed, "", fmt.Sprintf("it has %d bytes, and a %s has %d", len(data), c, size))
	}
	var padded [8]byte
	copy(padded[:], data)
	bits := binary.BigEndian.Uint64(padded[:])
	switch {
	case t.Kind == row.Bool:
		d.Value = row.BoolValue(bits != 0)
	case t.Kind == row.Int:
		d.Value = row.IntValue(int64(bits) >> (64 - t.Bits))
	case t.Bits == 32:
		d.Value = logical.Float32(math.Float32frombits(uint32(bits >> 32)))
	default:
		d.Value = row.FloatValue(math.Float64frombits(bits))
	}
	return d, nil
}

func guess(text string) datum {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return datum{Field: int64Field, Value: row.IntValue(number)}
	}
	if isTrue := strings.EqualFold(text, "true"); isTrue || strings.EqualFold(text, "false") {
		return datum{Field: booleanField, Value: row.BoolValue(isTrue)}
	}
	d := datum{Field: stringField}
	d.Value, d.Fault = logical.Text(text)
	return d
}
