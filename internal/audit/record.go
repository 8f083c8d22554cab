package audit

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/spillway/spillway/internal/audit/spool"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Changes from the topic and rows from the tables are spooled as records, which sort by table and key. So all that is
// known of one key comes together: first its stored rows, then its changes, partition by partition.

// cell is what a change gives to a column, or what a stored row has there.
type cell struct {
	// value is absent if the change leaves the column alone. A stored row has only nulls and texts.
	value row.Value
	// stored, if hasStored, is the server's own text for the value.
	stored    string
	hasStored bool
	// isImplied is an absent value that leaves a null if the change makes the row.
	isImplied bool
	// isAnyTime is the mark of a truncate, which any time agrees with.
	isAnyTime bool
}

func (c *cell) isKnown() bool { return c.value.Kind() != row.Absent }

// flag says more about a change.
type flag uint16

const (
	// mayBeUnapplied is a change that may have been committed after its table was read.
	mayBeUnapplied flag = 1 << iota
	// isOutOfOrder is one that may have been applied after later ones.
	isOutOfOrder
	// isReplayed is from a letter. Its version decides against others, as does that of one that isUnrecorded.
	isReplayed
	// isUnrecorded is from format 1, which did not record the rows that the sink had skipped.
	isUnrecorded
	// isInexact is one of which only the key is known.
	isInexact
	// hasSiblings is one of several of its source row, which counts as written if any of them is.
	hasSiblings
	precedesTruncate
	// isWhole and isPartial are those of sqlsink.Change.
	isWhole
	isPartial
	// leavesKey is the Remove of a key that its row has moved from.
	leavesKey
	isTraced
	// isUnwritten is a traced one that was rejected, and has not been written since.
	isUnwritten
	// onlyLocates changes nothing. It is there so that a trace finds the row of a message that was not written.
	onlyLocates
)

// record is a change or a stored row.
type record struct {
	// stream is 0 for a stored row, and otherwise counts the job's partitions from 1.
	stream int
	at     offsets.Cursor
	action sqlsink.Action
	flags  flag
	cells  []cell
}

func (r *record) is(f flag) bool { return r.flags&f != 0 }

func (r *record) key(t *table, hash uint64) spool.Key {
	// An offset has 48 bits, as in a letter's id.
	return spool.Key{uint64(t.number), hash, uint64(r.stream)<<48 | uint64(r.at.Offset), uint64(r.at.Index)}
}

func streamOf(key spool.Key) int { return int(key[2] >> 48) }

// The bits beside a value's kind.
const (
	storedBit  = 0x40
	impliedBit = 0x80
	anyTimeBit = 0x20
	kindBits   = 0x1F
)

func (r *record) appendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint16(append(dst, byte(r.action)), uint16(r.flags))
	for i := range r.cells {
		dst = r.cells[i].appendTo(dst)
	}
	return dst
}

func (c *cell) appendTo(dst []byte) []byte {
	v := c.value
	head := byte(v.Kind())
	if c.hasStored {
		head |= storedBit
	}
	if c.isImplied {
		head |= impliedBit
	}
	if c.isAnyTime {
		head |= anyTimeBit
	}
	dst = append(dst, head)
	switch v.Kind() {
	case row.Absent, row.Null:
	case row.Bool, row.Int, row.Float:
		dst = binary.AppendVarint(dst, v.Int())
	case row.Date, row.Time, row.Timestamp, row.Instant:
		dst = binary.AppendVarint(binary.AppendVarint(dst, v.Time().Unix()), int64(v.Time().Nanosecond()))
	default:
		dst = appendText(dst, v.Text())
	}
	if c.hasStored {
		dst = appendText(dst, c.stored)
	}
	return dst
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// read fills a record in from what the spool gives back. Its cells' texts stay good.
func (r *record) read(key spool.Key, value []byte) {
	r.stream = streamOf(key)
	r.at = offsets.Cursor{Offset: int64(key[2] & (1<<48 - 1)), Index: int32(key[3])}
	r.action = sqlsink.Action(value[0])
	r.flags = flag(binary.LittleEndian.Uint16(value[1:]))
	r.cells = r.cells[:0]
	from := cellReader{bytes: value, text: string(value), at: 3}
	for from.at < len(value) {
		var c *cell
		r.cells, c = grown(r.cells)
		from.fill(c)
	}
}

// cellReader has its input as text too, so that all of a record's texts share one copy.
type cellReader struct {
	bytes []byte
	text  string
	at    int
}

func (r *cellReader) number() int64 {
	number, length := binary.Varint(r.bytes[r.at:])
	r.at += length
	return number
}

func (r *cellReader) string() string {
	length := int(r.number())
	r.at += length
	return r.text[r.at-length : r.at]
}

// fill sets each field, which is much quicker than copying a cell in.
func (r *cellReader) fill(c *cell) {
	head := r.bytes[r.at]
	r.at++
	c.hasStored = head&storedBit != 0
	c.isImplied = head&impliedBit != 0
	c.isAnyTime = head&anyTimeBit != 0
	c.value = r.value(row.Kind(head & kindBits))
	c.stored = ""
	if c.hasStored {
		c.stored = r.string()
	}
}

func (r *cellReader) value(kind row.Kind) row.Value {
	switch kind {
	case row.Absent:
		return row.Value{}
	case row.Null:
		return row.NullValue()
	case row.Bool:
		return row.BoolValue(r.number() != 0)
	case row.Int:
		return row.IntValue(r.number())
	case row.Float:
		return row.FloatValue(math.Float64frombits(uint64(r.number())))
	case row.Date:
		return row.DateValue(r.time())
	case row.Time:
		return row.TimeValue(r.time())
	case row.Timestamp:
		return row.TimestampValue(r.time())
	case row.Instant:
		return row.InstantValue(r.time())
	case row.Decimal:
		return row.DecimalValue(r.string())
	case row.Bytes:
		return row.BytesValue([]byte(r.string()))
	case row.Array:
		return row.ArrayValue(r.string())
	case row.Object:
		return row.ObjectValue(r.string())
	default:
		return row.StringValue(r.string())
	}
}

func (r *cellReader) time() time.Time {
	seconds := r.number()
	return time.Unix(seconds, r.number()).UTC()
}

// textOf returns the canonical text of a cell that has a value.
func (c *column) textOf(of *cell) string {
	if of.hasStored {
		return c.canonicalText(of.stored)
	}
	return c.canonical(of.value)
}

// agrees reports whether a stored cell is what a known one leaves.
func (c *column) agrees(expected, stored *cell) bool {
	if expected.value.IsMissing() || stored.value.IsMissing() || expected.isAnyTime {
		return expected.value.IsMissing() == stored.value.IsMissing()
	}
	text := stored.value.Text()
	switch expected.value.Kind() {
	case row.Int:
		var digits [20]byte
		if string(strconv.AppendInt(digits[:0], expected.value.Int(), 10)) == text {
			return true
		}
	case row.String, row.Decimal, row.Bytes:
		if expected.value.Text() == text {
			return true
		}
	default:
	}
	own := c.textOf(expected)
	return own == text || own == c.canonicalText(text) || c.wasRetyped && c.formerText(own) == c.formerText(text)
}
