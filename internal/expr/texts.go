package expr

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/row"
)

const (
	// maxMadeBytes bounds the text that is made for one row.
	maxMadeBytes = 64 << 20
	blockBytes   = 4 << 10
)

// texts makes strings without an allocation for each.
type texts struct {
	// scratch is where a function builds its result, once it has evaluated its arguments.
	scratch []byte
	// block is only ever appended to, so the strings cut from it stay valid.
	block strings.Builder
	made  int
}

// hasRoom rejects the row unless that many more bytes may be made for it.
func (c *call) hasRoom(bytes int) bool {
	if bytes > maxMadeBytes-c.made {
		c.fail(c.expr, row.TooLarge, fmt.Sprintf("takes the text made for the row past %d MiB", maxMadeBytes>>20))
		return false
	}
	return true
}

// keep turns what was appended to scratch[:0] into a value.
func (c *call) keep(built []byte, as func(string) row.Value) row.Value {
	c.scratch = built
	if !c.hasRoom(len(built)) {
		return null
	}
	c.made += len(built)
	if len(built) > blockBytes/4 {
		return as(string(built))
	}
	if c.block.Cap()-c.block.Len() < len(built) {
		c.block.Reset()
		c.block.Grow(blockBytes)
	}
	start := c.block.Len()
	c.block.Write(built)
	return as(c.block.String()[start:])
}

func (c *call) keepString(built []byte) row.Value { return c.keep(built, row.StringValue) }

// opening starts an array or an object in scratch.
func (c *call) opening(bracket byte) []byte { return append(c.scratch[:0], bracket) }
