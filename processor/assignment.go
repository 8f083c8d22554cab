package processor

import (
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

// assignment is the partitions that the group has given this member.
type assignment struct {
	mu sync.Mutex
	// joined is set by the session's first assignment, even an empty one.
	joined bool
	// unclaimed are assigned by Kafka and not yet claimed in SQL. After that they are owned.
	unclaimed map[kafka.Partition]bool
	owned     map[kafka.Partition]*partition
}

func newAssignment() *assignment {
	return &assignment{owned: map[kafka.Partition]*partition{}, unclaimed: map[kafka.Partition]bool{}}
}

func (a *assignment) reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.owned)
	clear(a.unclaimed)
	a.joined = false
}

func (a *assignment) assign(ids []kafka.Partition) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.joined = true
	for _, id := range ids {
		a.unclaimed[id] = true
	}
}

func (a *assignment) dropUnclaimed(ids []kafka.Partition) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range ids {
		delete(a.unclaimed, id)
	}
}

func (a *assignment) hasJoined() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.joined
}

// isSettled reports whether the member has joined, and has claimed all that it was assigned.
func (a *assignment) isSettled() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.joined && len(a.unclaimed) == 0
}

// find returns nil for a partition that is not owned.
func (a *assignment) find(id kafka.Partition) *partition {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.owned[id]
}

// isHeld reports whether a partition waits for a busy table. Its hold resumes the fetching when it ends.
func (a *assignment) isHeld(id kafka.Partition) bool {
	p := a.find(id)
	return p != nil && p.isHeld()
}

// fetchOffset returns the next offset to fetch in a partition, or -1 if it is not owned.
func (a *assignment) fetchOffset(id kafka.Partition) int64 {
	if p := a.find(id); p != nil {
		return p.fetched.Load()
	}
	return -1
}

// addUnclaimed puts back what the client leaves out: a partition whose group offset it could not read.
func (a *assignment) addUnclaimed(starts map[string]map[int32]kgo.Offset) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for id := range a.unclaimed {
		if starts[id.Topic] == nil {
			starts[id.Topic] = map[int32]kgo.Offset{}
		}
		starts[id.Topic][id.Number] = kgo.NewOffset()
	}
}

// own gives each partition to the worker that has fewest.
func (a *assignment) own(partitions []*partition, workers []*worker) {
	a.mu.Lock()
	defer a.mu.Unlock()
	load := map[*worker]int{}
	for _, p := range a.owned {
		load[p.worker]++
	}
	for _, p := range partitions {
		p.worker = slices.MinFunc(workers, func(a, b *worker) int { return load[a] - load[b] })
		load[p.worker]++
		a.owned[p.id] = p
		delete(a.unclaimed, p.id)
	}
}

func (a *assignment) partitions() []*partition {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.owned))
}

// sumOfOffsets changes with each commit.
func (a *assignment) sumOfOffsets() (sum int64) {
	for _, p := range a.partitions() {
		next := p.progress().Next
		sum += next.Offset + int64(next.Index)
	}
	return sum
}

// disown stops new work on partitions, and returns those that were ours.
func (a *assignment) disown(ids []kafka.Partition) []*partition {
	a.mu.Lock()
	defer a.mu.Unlock()
	var gone []*partition
	for _, id := range ids {
		if p := a.owned[id]; p != nil {
			p.revoked.Store(true)
			gone = append(gone, p)
			delete(a.owned, id)
		}
	}
	return gone
}
