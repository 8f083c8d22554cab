package avro

import (
	"encoding/binary"
	"fmt"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

const mismatch = "the message does not match its Avro schema"

const (
	// valueBytes and wrapperBytes are roughly what goavro allocates for any value, and for the Go map
	// that it makes of a record or a union.
	valueBytes   = 32
	wrapperBytes = 336

	memoryPerExpansion = 16
	maxMemory          = 256 << 20
)

// guard skips through a message ahead of goavro, which allocates on the word of a count, recurses without
// a bound and lets numbers overflow. After the first failure it is at the end and reads only zeros.
type guard struct {
	message       []byte
	at            int
	spent, memory int
	failure       *row.Rejection
}

// screen returns why goavro must not be given a message, or nil.
func screen(root *node, message []byte, inParts bool) *row.Rejection {
	g := guard{message: message, memory: min(memoryPerExpansion*int(logical.ExpansionOf(len(message))), maxMemory)}
	// Records that become rows are no levels of nesting.
	depth := 0
	root = g.branch(root)
	if root.kind == recordKind {
		depth--
		if inParts {
			depth--
		}
	}
	g.skip(root, depth)
	if g.at < len(message) {
		g.fail("more bytes after the last field")
	}
	return g.failure
}

func (g *guard) skip(n *node, depth int) {
	g.spend(valueBytes)
	n = g.branch(n)
	if n.isNested() && depth >= logical.MaxDepth {
		g.stop(logical.TooDeep())
	}
	switch n.kind {
	case booleanKind:
		g.skipBytes(1)
	case intKind:
		if number := g.long(); number != int64(int32(number)) {
			g.fail("an int of more than 32 bits")
		}
	case longKind, enumKind:
		g.long()
	case floatKind:
		g.skipBytes(4)
	case doubleKind:
		g.skipBytes(8)
	case bytesKind, stringKind:
		g.skipBytes(g.long())
	case fixedKind:
		g.skipBytes(int64(n.size))
	case recordKind:
		g.spend(wrapperBytes + valueBytes*len(n.fields))
		for i := 0; i < len(n.fields) && g.failure == nil; i++ {
			g.skip(n.fields[i].node, depth+1)
		}
	case arrayKind:
		g.skipItems(n, depth)
	case mapKind:
		g.spend(wrapperBytes)
		g.skipItems(n, depth)
	}
}

func (g *guard) skipItems(n *node, depth int) {
	entries := 0
	for count := g.block(); count > 0; count = g.block() {
		for ; count > 0 && g.failure == nil; count-- {
			if n.kind == mapKind {
				entries++
				if entries > jsonscan.MaxMembers {
					g.stop(row.Reject(row.TooLarge, "", fmt.Sprintf("the message has a map of more than %d entries", jsonscan.MaxMembers)))
				}
				g.spend(wrapperBytes + valueBytes)
				g.skipBytes(g.long())
			}
			g.skip(n.element, depth+1)
		}
	}
}

// block returns the number of items in the next block of an array or a map, which is 0 at its end.
func (g *guard) block() uint64 {
	count := g.long()
	if count < 0 {
		g.long() // its size in bytes
		count = -count
	}
	return uint64(count)
}

func (g *guard) branch(n *node) *node {
	if n.kind != unionKind {
		return n
	}
	index := g.long()
	if index < 0 || index >= int64(len(n.branches)) {
		g.fail("a choice that the union does not have")
		return null
	}
	if n.branches[index].kind != nullKind {
		g.spend(wrapperBytes)
	}
	return n.branches[index]
}

func (g *guard) long() int64 {
	number, size := binary.Varint(g.message[g.at:])
	switch {
	case size == 0:
		g.fail("an unexpected end")
	case size < 0:
		g.fail("a number of more than 64 bits")
	default:
		g.at += size
	}
	return number
}

func (g *guard) skipBytes(size int64) {
	if size < 0 || size > int64(len(g.message)-g.at) {
		g.fail("a value that is longer than the message")
		return
	}
	g.at += int(size)
}

func (g *guard) spend(bytes int) {
	g.spent += bytes
	if g.spent > g.memory && g.failure == nil {
		g.stop(row.Reject(row.TooLarge, "", fmt.Sprintf("the message's values take more than %d bytes of memory", g.memory)))
	}
}

func (g *guard) fail(problem string) {
	if g.failure == nil {
		g.stop(row.Reject(row.Malformed, "", fmt.Sprintf("%s: %s at byte %d of the record", mismatch, problem, g.at)))
	}
}

func (g *guard) stop(rejection *row.Rejection) {
	if g.failure == nil {
		g.failure = rejection
	}
	g.at = len(g.message)
}
