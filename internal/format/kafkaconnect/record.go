// Package kafkaconnect treats a record as Kafka Connect does on its way to a JDBC sink: it runs Connect's transforms
// on the key, the value, the headers and the topic, and then makes a row of them.
//
// That happens before a job's own transforms, which see only rows, and have neither keys nor topics to change.
package kafkaconnect

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

type datum = logical.Datum

// Record is a Kafka record whose parts have been converted. Transforms change it in place.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64
	// Timestamp is zero if the record has none.
	Timestamp  time.Time
	Key, Value logical.Datum
	Headers    []logical.Datum
}

// Null is a missing key, or the value of a tombstone.
var Null = logical.Datum{Value: row.NullValue()}

// header returns the last header of a name, or nil.
func (r *Record) header(name string) (last *datum) {
	for i := range r.Headers {
		if r.Headers[i].Name == name {
			last = &r.Headers[i]
		}
	}
	return last
}

// side is the part of a record that a transform works on.
type side string

const (
	keySide   side = "Key"
	valueSide side = "Value"
)

func (s side) of(r *Record) *datum {
	if s == keySide {
		return &r.Key
	}
	return &r.Value
}

// structIn returns the side if it is a struct. For a null it returns neither that nor a rejection.
func (s side) structIn(r *Record) (*datum, *row.Rejection) {
	switch d := s.of(r); {
	case d.IsNull():
		return nil, nil
	case !d.Open():
		return nil, refuse("", "the record's "+s.String()+" is not a struct")
	default:
		return d, nil
	}
}

func (s side) String() string { return strings.ToLower(string(s)) }

func refuse(field, message string) *row.Rejection { return row.Reject(row.RuleError, field, message) }

// IsChangeEvent reports whether a value is one of Debezium's envelopes. Not every converter keeps a schema's
// name, so this goes by the members.
func IsChangeEvent(value *logical.Datum) bool {
	if !value.Open() || textOf(value.Member("op")) == "" {
		return false
	}
	isImage := func(d *datum) bool {
		return d != nil && (d.IsStruct || d.Value.Kind() == row.Object || d.Field == nil && d.IsNull())
	}
	return isImage(value.Member("after")) || isImage(value.Member("before")) || isImage(value.Member("source"))
}

// textOf returns the text of a member, and nothing for one that is missing or null.
func textOf(d *datum) string {
	if d == nil {
		return ""
	}
	return d.Value.Text()
}

// FillDefaults gives each null in d the default of its type, if that has one.
func FillDefaults(d *logical.Datum) {
	if !d.IsNull() {
		for i := range d.Members {
			FillDefaults(&d.Members[i])
		}
	}
	fillDefault(d)
}

func fillDefault(d *datum) {
	if source := d.Type().Source; d.IsNull() && !d.IsStruct && source != nil && !source.Default.IsMissing() {
		d.Value = source.Default
	}
}
