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

// A parcel is small beside a page, which never splits one.
const (
	outboxBatchLetters = PageLetters / 4
	outboxBatchBytes   = pageBytes / 4
)

// OutboxBatch is letters of one stage, partition and transaction that are published together. Its row lasts until
// they are, which spares the database a second write of each letter.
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

// pack puts new letters in parcels, but for those whose stage has no destination.
// Among a stage's tickets, those of one parcel lie together.
func pack(letters []*Letter, unsent [row.Stages]Destinations) (outboxBatches []*OutboxBatch, refs []OutboxRef) {
	var open [row.Stages]*OutboxBatch
	for _, l := range letters {
		if unsent[l.Stage] == 0 {
			continue
		}
		p := open[l.Stage]
		size := l.publishedSize()
		if p == nil || p.Partition != l.Partition || p.Letters == outboxBatchLetters || p.bytes+size > outboxBatchBytes {
			p = &OutboxBatch{Number: 1 + rand.Int64N(math.MaxInt64), Stage: l.Stage, Partition: l.Partition, Unsent: unsent[l.Stage], FirstID: l.ID}
			open[l.Stage] = p
			outboxBatches = append(outboxBatches, p)
		}
		p.FirstID = min(p.FirstID, l.ID)
		p.LastID = max(p.LastID, l.ID)
		p.Letters = p.Letters + 1
		p.bytes = p.bytes + size
		l.OutboxBatch = p.Number
		refs = append(refs, OutboxRef{
			ID: l.ID, Batch: p.Number, Stage: l.Stage, Partition: l.Partition, Offset: l.Offset, Size: size, Unsent: p.Unsent, letter: l.detached(),
		})
	}
	return outboxBatches, refs
}

// restOfOutboxBatch returns how many tickets after the first few are of the same parcel as the last of those.
func restOfOutboxBatch(refs []OutboxRef, few int) (rest int) {
	for few > 0 && few+rest < len(refs) && refs[few+rest].Batch == refs[few-1].Batch {
		rest++
	}
	return rest
}
