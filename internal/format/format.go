// Package format decodes messages into source rows.
package format

import (
	"cmp"
	"context"
	"fmt"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row"
)

// Name is a message format.
type Name string

// The formats.
const (
	JSON Name = "json"
	// Raw is the whole message as one column.
	Raw Name = "raw"
)

const (
	defaultMaxMessageBytes = 16 << 20
	maxRowsPerMessage      = 100_000
	// maxValuesPerMessage bounds a message of empty objects, each of which takes a whole declared row.
	maxValuesPerMessage = 5_000_000

	byteOrderMark = "\uFEFF"
)

// Config says how to read a source's messages.
type Config struct {
	Name Name
	// Schema is the declared schema. With JSON, nil is schema = auto.
	Schema  *row.Schema
	Coercer row.Coercer
	// MaxMessageBytes is the size above which a message is TOO_LARGE. Zero is 16 MiB.
	MaxMessageBytes int
	// Tombstones makes a Delete of each tombstone's key. Otherwise a tombstone is filtered.
	Tombstones bool
}

var autoShape = row.NewOpenSchema()

// Shape returns what is known of the rows before any message is read. With schema = auto that is an
// empty open schema.
func (c Config) Shape() *row.Schema {
	if c.Name == Raw {
		return rawShape
	}
	return cmp.Or(c.Schema, autoShape)
}

// HasChanges reports whether the messages are change events, which update and delete rows and name their tables.
func (Config) HasChanges() bool { return false }

// Decoded is one source row: rejected, filtered, or else a Row.
type Decoded struct {
	// Row has a Table only if the message names one.
	Row row.Row
	// Before is the old image of an update, if the message has one.
	Before *row.Row
	// Tombstone is a Delete that was made of the message's key.
	Tombstone bool
	Rejection *row.Rejection
	Filtered  bool
}

// Decoder reads messages. One goroutine uses it at a time.
type Decoder interface {
	// Decode appends the source rows of a message to out, always at least one. A nil value is a
	// tombstone. The rows share memory with value, which must never change afterwards; they stay good
	// through later calls.
	Decode(value []byte, out []Decoded) []Decoded
	// DecodeRecord is Decode with all that a record holds. Its error is an outage, never a bad message.
	DecodeRecord(ctx context.Context, record *kgo.Record, out []Decoded) ([]Decoded, error)
}

// New returns a Decoder. It panics on a Name that is not one of this package's.
func New(c Config) Decoder {
	d := &decoder{maxBytes: cmp.Or(c.MaxMessageBytes, defaultMaxMessageBytes)}
	switch {
	case c.Name == Raw:
		d.format = rawFormat{slab: &d.slab}
	case c.Name == JSON && c.Schema == nil:
		d.format = &jsonFormat{objects: newAutoReader(&d.slab), maxRows: maxRowsPerMessage}
	case c.Name == JSON:
		declared := newDeclaredReader(c.Schema, c.Coercer, &d.slab)
		d.format = &jsonFormat{objects: declared, positional: declared, maxRows: min(maxRowsPerMessage, maxValuesPerMessage/max(c.Schema.Len(), 1))}
	default:
		panic(fmt.Sprintf("format: there is no format %q", c.Name))
	}
	if c.Tombstones {
		d.keys = &jsonFormat{objects: newAutoReader(&d.slab), maxRows: 1}
		if c.Schema != nil {
			d.keys = d.format
		}
	}
	return d
}

// messageFormat reads a message that is neither empty nor too large.
type messageFormat interface {
	decode(message string, out []Decoded) []Decoded
}

// decoder does what all formats have in common.
type decoder struct {
	format messageFormat
	// keys is nil unless tombstones delete.
	keys     messageFormat
	maxBytes int
	slab     slab
}

func (d *decoder) DecodeRecord(_ context.Context, record *kgo.Record, out []Decoded) ([]Decoded, error) {
	if record.Value == nil && d.keys != nil {
		return append(out, d.tombstone(record.Key)), nil
	}
	return d.Decode(record.Value, out), nil
}

func (d *decoder) Decode(value []byte, out []Decoded) []Decoded {
	if len(value) == 0 {
		return append(out, Decoded{Filtered: true})
	}
	if len(value) > d.maxBytes {
		return append(out, rejected(row.TooLarge, fmt.Sprintf("the message has %d bytes; max_message_bytes is %d", len(value), d.maxBytes)))
	}
	out = d.format.decode(unsafe.String(unsafe.SliceData(value), len(value)), out)
	d.slab.pin(len(value))
	return out
}

func rejected(code row.Code, message string) Decoded {
	return Decoded{Rejection: row.Reject(code, "", message)}
}
