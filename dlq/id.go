package dlq

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// A letter's id is PARTITION-GENERATION-OFFSET-INDEX, in hex of fixed widths. So a partition's letters lie
// together in the primary key, oldest first, and comparing two ids tells which row is newer. A topic that is
// made again needs a reset, and so has a generation of its own. A window's total has its number after the offset.

func letterID(owner store.Job, record *kgo.Record, index int32) string {
	prefix := idPrefix(owner, kafka.Partition{Topic: record.Topic, Number: record.Partition})
	if index < 0 {
		return fmt.Sprintf("%s%04x-%012x.%08x-00000", prefix, owner.Generation, record.Offset, -index)
	}
	return fmt.Sprintf("%s%04x-%012x-%05x", prefix, owner.Generation, record.Offset, index)
}

// idPrefix starts the id of every letter of a partition.
func idPrefix(owner store.Job, partition kafka.Partition) string {
	return digest(fmt.Sprintf("%q %s %s %d", owner.Name, owner.UID, partition.Topic, partition.Number))[:14] + "-"
}

// messageID is the same for all the letters of a message.
func messageID(id string) string { return id[:strings.LastIndexByte(id, '-')] }

// idsBetween is the condition for the ids that have a prefix and come after another.
func idsBetween(d db.Dialect, after, prefix string) string {
	return "error_id > " + db.Literal(d, after) + " AND error_id < " + db.Literal(d, prefix+"~")
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// offsetID starts the id of every letter of one message.
func offsetID(prefix string, generation, offset int64) string {
	return fmt.Sprintf("%s%04x-%012x", prefix, generation, offset)
}

// rowOf is an id's offset and index, which order the rows of one topic whatever their generation.
func rowOf(id string) string { return strings.SplitN(id, "-", 3)[2] }

// isLost reports whether a letter's message was in a part of the log that Kafka has lost. Its offset then
// stands for another message, which may even have the same timestamp.
func isLost(truncations offsets.Truncations, partition kafka.Partition, id string) bool {
	return truncations.Lost(partition, generationOf(id), offsetOf(id))
}

func offsetOf(id string) int64 {
	offset, _, _ := strings.Cut(strings.Split(id, "-")[2], ".")
	return fromHex(offset)
}

func generationOf(id string) int64 { return fromHex(strings.Split(id, "-")[1]) }

func fromHex(digits string) int64 {
	number, _ := strconv.ParseInt(digits, 16, 64) // letterID wrote them
	return number
}
