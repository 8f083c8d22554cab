package dlq

import (
	"math"
	"math/rand/v2"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

// Destinations is a set of places that a letter has still to be published to.
type Destinations uint8

const (
	ToTopic Destinations = 1 << iota
	// ToErrorSink is the error table or the error file.
	ToErrorSink

	Everywhere = ToTopic | ToErrorSink
)

// A page of letters is always made of whole batches, so a batch is kept much smaller than a page.
const (
	outboxBatchLetters = PageLetters / 4
	outboxBatchBytes   = pageBytes / 4
)

// OutboxBatch is letters of one stage, partition and transaction that are published together. It has a row until they
// are published. Deleting that one row is much cheaper than updating each letter.
type OutboxBatch struct {
	Number    int64
	Stage     row.Stage
	Partition kafka.Partition
	Unsent    Destinations
	// FirstID and LastID bound its letters' ids, so that they are found with no index of their own.
	FirstID, LastID string
	Letters, bytes  int
}

// OutboxRef stands for a stored letter that has yet to be published.
type OutboxRef struct {
	ID        string
	Batch     int64
	Stage     row.Stage
	Partition kafka.Partition
	Offset    int64
	Size      int
	Unsent    Destinations
	// letter, if set, spares reading it back.
	letter *Letter
}

// pack puts new letters in batches, except those whose stage has no destination. Among a stage's refs, those of one
// batch are next to each other.
func pack(letters []*Letter, unsent [row.Stages]Destinations) (batches []*OutboxBatch, refs []OutboxRef) {
	var open [row.Stages]*OutboxBatch
	for _, l := range letters {
		if unsent[l.Stage] == 0 {
			continue
		}
		batch := open[l.Stage]
		size := l.publishedSize()
		isFull := batch != nil && (batch.Letters == outboxBatchLetters || batch.bytes+size > outboxBatchBytes)
		if batch == nil || batch.Partition != l.Partition || isFull {
			batch = &OutboxBatch{
				Number:    1 + rand.Int64N(math.MaxInt64),
				Stage:     l.Stage,
				Partition: l.Partition,
				Unsent:    unsent[l.Stage],
				FirstID:   l.ID,
			}
			open[l.Stage] = batch
			batches = append(batches, batch)
		}
		batch.FirstID = min(batch.FirstID, l.ID)
		batch.LastID = max(batch.LastID, l.ID)
		batch.Letters++
		batch.bytes += size
		l.OutboxBatch = batch.Number
		refs = append(refs, OutboxRef{
			ID:        l.ID,
			Batch:     batch.Number,
			Stage:     l.Stage,
			Partition: l.Partition,
			Offset:    l.Offset,
			Size:      size,
			Unsent:    batch.Unsent,
			letter:    l.detached(),
		})
	}
	return batches, refs
}

// restOfBatch returns how many refs after the first few are in the same batch as the last of those.
func restOfBatch(refs []OutboxRef, few int) (rest int) {
	for few > 0 && few+rest < len(refs) && refs[few+rest].Batch == refs[few-1].Batch {
		rest++
	}
	return rest
}
