package avro

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

const mismatch = "the message does not match its Avro schema"

// A few bytes of Avro can stand for billions of values, since a null or an empty record takes no bytes at all. So each
// value is charged a nominal size in memory, and a message has an allowance that grows with its length.
const (
	// valueBytes is charged for any value, and wrapperBytes on top for a record, a map, a map's entry and a union
	// that is not null.
	valueBytes   = 32
	wrapperBytes = 336

	memoryPerExpansion = 16
	maxMemory          = 256 << 20
)

var null = &node{kind: nullKind}

// cursor reads Avro's binary encoding from a message. After its first failure it is at the end and reads only
// zeros, so its callers need not check after each read.
type cursor struct {
	message            string
	at                 int
	charged, allowance int
	failure            *row.Rejection
}

func newCursor(message string) cursor {
	expansion := int(logical.ExpansionOf(len(message)))
	return cursor{message: message, allowance: min(memoryPerExpansion*expansion, maxMemory)}
}

func (c *cursor) long() int64 {
	rest := c.message[c.at:]
	number, size := binary.Varint(unsafe.Slice(unsafe.StringData(rest), len(rest))) // Varint only reads it
	switch {
	case size == 0:
		c.fail("an unexpected end")
	case size < 0:
		c.fail("a number of more than 64 bits")
	default:
		c.at += size
	}
	return number
}

func (c *cursor) int() int64 {
	number := c.long()
	if number != int64(int32(number)) {
		c.fail("an int of more than 32 bits")
	}
	return number
}

// bytes returns the next bytes as a part of the message, without a copy.
func (c *cursor) bytes(size int64) string {
	if size < 0 || size > int64(len(c.message)-c.at) {
		c.fail("a value that is longer than the message")
		return ""
	}
	start := c.at
	c.at += int(size)
	return c.message[start:c.at]
}

// littleEndian reads an unsigned number of at most 8 bytes.
func (c *cursor) littleEndian(size int64) uint64 {
	var padded [8]byte
	copy(padded[:], c.bytes(size))
	return binary.LittleEndian.Uint64(padded[:])
}

// block returns the number of items in the next block of an array or a map, which is 0 at its end.
func (c *cursor) block() uint64 {
	count := c.long()
	if count < 0 {
		c.long() // its size in bytes
		count = -count
	}
	return uint64(count)
}

// branch reads which of a union's types the next value has. Any other type is returned as it is.
func (c *cursor) branch(n *node) *node {
	if n.kind != unionKind {
		return n
	}
	index := c.long()
	if index < 0 || index >= int64(len(n.branches)) {
		c.fail("a choice that the union does not have")
		return null
	}
	if n.branches[index].kind != nullKind {
		c.charge(wrapperBytes)
	}
	return n.branches[index]
}

// enter begins a value: it charges for it, resolves a union, and checks the level of nesting.
func (c *cursor) enter(n *node, depth int) *node {
	c.charge(valueBytes)
	n = c.branch(n)
	if n.isNested() && depth >= logical.MaxDepth {
		c.stop(logical.TooDeep())
	}
	return n
}

// affords reports whether the allowance could cover a number of values.
func (c *cursor) affords(values uint64) bool { return values <= uint64(c.allowance/valueBytes) }

func (c *cursor) charge(bytes int) {
	c.charged += bytes
	if c.charged > c.allowance && c.failure == nil {
		c.stop(c.overAllowance())
	}
}

func (c *cursor) overAllowance() *row.Rejection {
	return row.Reject(row.TooLarge, "",
		fmt.Sprintf("the message's values take more than %d bytes of memory", c.allowance))
}

func (c *cursor) fail(problem string) {
	if c.failure == nil {
		c.stop(row.Reject(row.Malformed, "", fmt.Sprintf("%s: %s at byte %d of the record", mismatch, problem, c.at)))
	}
}

func (c *cursor) stop(rejection *row.Rejection) {
	if c.failure == nil {
		c.failure = rejection
	}
	c.at = len(c.message)
}
