package dlq

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// A letter's id is PARTITION-GENERATION-OFFSET-INDEX, in hex of fixed widths. So a partition's letters lie
// together in the primary key, oldest first, and comparing two ids tells which row is newer. A topic that is
// made again needs a reset, and so has a generation of its own. A window's total has its number after the offset.

// LetterID returns the id of a source row's letter: PARTITION-GENERATION-OFFSET-INDEX, in hex of fixed widths.
//
// So a partition's letters lie together in the primary key, oldest first, and comparing two ids tells which row is
// newer. A topic that is made again needs a reset, and so has a generation of its own. A window's total has its number
// after the offset.
func LetterID(owner offsets.Job, record *kgo.Record, index int32) string {
	prefix := IDPrefix(owner, kafka.Partition{Topic: record.Topic, Number: record.Partition})
	if index < 0 {
		return fmt.Sprintf("%s%04x-%012x.%08x-00000", prefix, owner.Generation, record.Offset, -index)
	}
	return fmt.Sprintf("%s%04x-%012x-%05x", prefix, owner.Generation, record.Offset, index)
}

// IDPrefix starts the id of every letter of a partition.
func IDPrefix(owner offsets.Job, partition kafka.Partition) string {
	return digest(fmt.Sprintf("%q %s %s %d", owner.Name, owner.UID, partition.Topic, partition.Number))[:14] + "-"
}

// idForm matches what LetterID returns, and shortestID is the length of any but a total's.
const (
	idForm     = `[0-9a-f]{14}-[0-9a-f]{4,}-[0-9a-f]{12,}(?:\.[0-9a-f]{8})?-[0-9a-f]{5,}`
	shortestID = 38
)

// IsLetterID checks text from outside the bookkeeping, before the functions here take it apart.
func IsLetterID(text string) bool { return wholeID.MatchString(text) }

var wholeID = regexp.MustCompile("^" + idForm + "$")

// prefixOf returns the IDPrefix of a letter's or a message's id.
func prefixOf(id string) string { return id[:strings.IndexByte(id, '-')+1] }

// MessageID is the same for all the letters of a message.
func MessageID(id string) string { return id[:strings.LastIndexByte(id, '-')] }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// OffsetID starts the id of every letter of one message.
func OffsetID(prefix string, generation, offset int64) string {
	return fmt.Sprintf("%s%04x-%012x", prefix, generation, offset)
}

// RowOf is an id's offset and index, which order the rows of one topic whatever their generation.
func RowOf(id string) string { return strings.SplitN(id, "-", 3)[2] }

// IsLost reports whether a letter's message was in a part of the log that Kafka has lost. Its offset then
// stands for another message, which may even have the same timestamp.
func IsLost(truncations offsets.Truncations, partition kafka.Partition, id string) bool {
	return truncations.Lost(partition, GenerationOf(id), OffsetOf(id))
}

// OffsetOf returns the offset in a letter's id.
func OffsetOf(id string) int64 {
	offset, _, _ := strings.Cut(strings.Split(id, "-")[2], ".")
	return fromHex(offset)
}

// GenerationOf returns the generation in a letter's id.
func GenerationOf(id string) int64 { return fromHex(strings.Split(id, "-")[1]) }

func fromHex(digits string) int64 {
	number, _ := strconv.ParseInt(digits, 16, 64) // LetterID wrote them
	return number
}
