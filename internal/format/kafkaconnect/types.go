package kafkaconnect

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

func fieldOf(t row.Type) *row.Field { return &row.Field{Type: t} }

// Connect's own types.
var (
	booleanField   = fieldOf(row.Type{Kind: row.Bool})
	int8Field      = fieldOf(row.Type{Kind: row.Int, Bits: 8})
	int16Field     = fieldOf(row.Type{Kind: row.Int, Bits: 16})
	int32Field     = fieldOf(row.Type{Kind: row.Int, Bits: 32})
	int64Field     = fieldOf(row.Type{Kind: row.Int, Bits: 64})
	float32Field   = fieldOf(row.Type{Kind: row.Float, Bits: 32})
	float64Field   = fieldOf(row.Type{Kind: row.Float, Bits: 64})
	stringField    = fieldOf(row.Type{Kind: row.String})
	bytesField     = fieldOf(row.Type{Kind: row.Bytes})
	dateField      = fieldOf(row.Type{Kind: row.Date, Wire: row.Wire{Unit: logical.Day}})
	timeField      = fieldOf(row.Type{Kind: row.Time, Wire: row.Wire{Unit: time.Millisecond}})
	timestampField = fieldOf(row.Type{Kind: row.Instant, Wire: row.Wire{Unit: time.Millisecond}})
	// wallClockField is for a time that Confluent's sink makes of a number or a text.
	wallClockField = fieldOf(row.Type{Kind: row.Timestamp})
)

func stringDatum(name, text string) datum {
	return datum{Name: name, Field: stringField, Value: row.StringValue(text)}
}

func isTemporal(kind row.Kind) bool { return kind >= row.Date && kind <= row.Instant }

func isDebeziums(t row.Type) bool {
	return t.Source != nil && strings.HasPrefix(t.Source.Logical, "io.debezium.")
}

// carrierOf returns the plain type in which Connect carries a logical type that it does not know, or else nil. Those
// are Debezium's, and Avro's times other than days and milliseconds.
func carrierOf(t row.Type) *row.Field {
	unit := t.Wire.Unit
	isCoarse := unit == logical.Day || unit == time.Millisecond && t.Kind != row.Timestamp
	switch {
	case isCoarse && isDebeziums(t):
		return int32Field
	case unit != 0 && !isCoarse:
		return int64Field
	case isDebeziums(t) && (isTemporal(t.Kind) || t.Kind == row.String):
		return stringField
	default:
		return nil
	}
}

// asCarried turns a value back into the number or the text that Connect's transforms see.
func asCarried(d *datum) {
	carrier := carrierOf(d.Type())
	if carrier == nil {
		return
	}
	if carrier == stringField {
		d.Value, _ = row.Coercer{}.To(d.Value, carrier.Type) // only bytes can fail to be text
	} else {
		d.Value = logical.WireNumber(d.Value, d.Type())
	}
	d.Field = carrier
}
