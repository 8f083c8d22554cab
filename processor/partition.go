package processor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// partition is one assignment of a partition to this member. A later assignment is a new value.
type partition struct {
	id     kafka.Partition
	worker *worker
	// feed is a position in the source's feeds.
	feed int
	// revoked is set when the assignment ends. What is queued for it is then dropped.
	revoked atomic.Bool
	// hold is nil unless the partition waits for a busy table. Its worker then only decodes it.
	hold atomic.Pointer[hold]
	// fetched is the offset after the last record that was given to the worker.
	fetched atomic.Int64
	// committedOffset is the offset that the group is known to hold, or -1.
	committedOffset atomic.Int64
	// activeAt is when the partition was claimed, or last had a message. It is for whoever has the worker's turn.
	activeAt time.Time
	// windowsClosed is set once a BATCH run has written all its totals.
	windowsClosed atomic.Bool

	// leaderEpoch is the log's when the partition was assigned.
	leaderEpoch int32
	// epochs is the history of the offsets before decoded. Both are for the worker's decoder.
	epochs  offsets.Epochs
	decoded int64
	// checkedEpoch is the last leader epoch in which the position was found sound. It is for run.
	checkedEpoch int32

	mu    sync.Mutex
	state progress
}

// begin sets where a new assignment reads from.
func (p *partition) begin(position offsets.Position, log offsets.Log) {
	p.leaderEpoch = log.LeaderEpoch
	p.checkedEpoch = log.LeaderEpoch
	p.epochs = position.Epochs
	p.decoded = position.Next.Reached()
	p.fetched.Store(position.Next.Offset)
}

// progress is what SQL holds for a partition, as of our last claim or commit.
type progress struct {
	offsets.Position
	// counts are read and changed only by whoever has the worker's turn.
	counts budget.Counts
	// countsFor is the budget generation of counts.
	countsFor int64
	// passBegun is set once this claim has committed, and so is in the log of passes.
	passBegun bool
}

func (p progress) partitionCounts() budget.PartitionCounts {
	return budget.PartitionCounts{Partition: p.Partition, Epoch: p.Epoch, Consumed: p.Rows(), Counts: p.counts}
}

func (p *partition) progress() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

func (p *partition) update(edit func(*progress)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.state)
}

func idsOf(partitions []*partition) []kafka.Partition {
	ids := make([]kafka.Partition, len(partitions))
	for i, p := range partitions {
		ids[i] = p.id
	}
	return ids
}

func byTopic(partitions []kafka.Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Number)
	}
	return topics
}

func flatten(topics map[string][]int32) []kafka.Partition {
	var partitions []kafka.Partition
	for topic, numbers := range topics {
		for _, number := range numbers {
			partitions = append(partitions, kafka.Partition{Topic: topic, Number: number})
		}
	}
	return partitions
}
