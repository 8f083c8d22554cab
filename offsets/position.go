// Package offsets knows how far a job has read. The truth is each partition's Position in SQL, which is committed with
// the rows, and whose epoch fences out a former owner. The consumer group's offsets only follow the positions. This
// package commits those, chooses where a new partition starts, and notices when Kafka and SQL no longer agree.
package offsets

import (
	"cmp"

	"github.com/spillway/spillway/internal/kafka"
)

// Cursor is the place of a source row: a message, and an index among that message's rows.
type Cursor struct {
	Offset int64
	Index  int32
}

// Before reports whether c comes before other.
func (c Cursor) Before(other Cursor) bool {
	return c.Offset < other.Offset || c.Offset == other.Offset && c.Index < other.Index
}

// Reached returns the offset after the last message that has a row before the cursor.
func (c Cursor) Reached() int64 {
	if c.Index > 0 {
		return c.Offset + 1
	}
	return c.Offset
}

// noTopicID is what brokers before Kafka 2.8 give for every topic.
const noTopicID = "00000000000000000000000000000000"

// SameTopic reports whether two ids may be those of one topic.
func SameTopic(a, b string) bool {
	return a == b || a == noTopicID && b != "" || b == noTopicID && a != ""
}

// Ledger counts source rows. Consumed is always the sum of the other three.
type Ledger struct {
	Consumed int64 `json:"consumed"`
	Written  int64 `json:"written"`
	Filtered int64 `json:"filtered"`
	Rejected int64 `json:"rejected"`
}

// Add adds another ledger's counts.
func (l *Ledger) Add(other Ledger) {
	l.Consumed += other.Consumed
	l.Written += other.Written
	l.Filtered += other.Filtered
	l.Rejected += other.Rejected
}

// Position is a job's progress in one partition.
type Position struct {
	kafka.Partition
	TopicID string
	// Next is the first row that has not been committed.
	Next Cursor
	// Epochs tells the log that was read from another with the same offsets. It is empty if that is unknown.
	Epochs Epochs
	Ledger Ledger
	// Totals counts the windows that have closed. Their totals are no source rows, and so not in the ledger.
	Totals int64
	// Epoch rises with every claim, and Owner is the member that made the last.
	Epoch int64
	Owner string
	// Stamped is set after our first commit of the group's offset. Before that, an offset without our stamp may be from
	// the consumer that we took over from. After it, such an offset means that another tool has moved the group.
	Stamped bool
	// AtEnd is set once the owner has done all that its BATCH run asks in this partition.
	AtEnd bool
}

// Rows counts all that the partition has committed, and so rises with each commit of any.
func (p Position) Rows() int64 { return p.Ledger.Consumed + p.Totals }

// ComparePartitions gives the order of the primary key, in which rows are always locked.
func ComparePartitions(a, b kafka.Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
}
