package avro

import (
	"fmt"

	"github.com/spillway/spillway/row"
)

// cursor is a position in a message. After the first failure it is at the end and reads only zeros.
type cursor struct {
	data    string
	at      int
	failure *row.Rejection
}

func (c *cursor) stop(failure *row.Rejection) {
	if c.failure == nil {
		c.failure = failure
	}
	c.at = len(c.data)
}

func (c *cursor) fail(problem string) {
	if c.failure == nil {
		c.stop(row.Reject(row.Malformed, "", fmt.Sprintf("the message does not match its Avro schema: %s at byte %d of the record", problem, c.at)))
	}
}

func (c *cursor) long() int64 {
	var zigzag uint64
	for shift := 0; c.at < len(c.data); shift += 7 {
		b := c.data[c.at]
		if shift == 63 && b > 1 {
			c.fail("a number of more than 64 bits")
			return 0
		}
		c.at++
		if zigzag |= uint64(b&0x7f) << shift; b < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1)
		}
	}
	c.fail("an unexpected end")
	return 0
}

func (c *cursor) take(size int64) string {
	if size < 0 || size > int64(len(c.data)-c.at) {
		c.fail("a value that is longer than the message")
		return ""
	}
	c.at += int(size)
	return c.data[c.at-int(size) : c.at]
}

func (c *cursor) littleEndian(size int64) uint64 {
	var bits uint64
	bytes := c.take(size)
	for i := range len(bytes) {
		bits |= uint64(bytes[i]) << (8 * i)
	}
	return bits
}

// index reads a choice among some symbols or branches.
func (c *cursor) index(choices int) (int, bool) {
	index := c.long()
	if index < 0 || index >= int64(choices) {
		c.fail("a choice that the enum or union does not have")
	}
	return int(index), c.failure == nil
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
