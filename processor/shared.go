package processor

import "sync/atomic"

const (
	// These estimate the memory of a process that has no message, and what each job adds to that.
	processBytes, idleJobBytes = 64 << 20, 2 << 20
	// busyWorkerBytes estimates what a worker takes with full queues and batches, garbage included.
	busyWorkerBytes = 64 << 20
	// leastShare keeps a batch large enough to be worth its transaction.
	leastShare = 1.0 / 32
)

// Shared is what the members in one process have in common. Its zero value has no memory limit.
type Shared struct {
	// MemoryLimit, unless zero, is the bytes that the process aims to stay under.
	MemoryLimit int64

	pollers pollers
	// A worker is busy while it has records that are not yet in a batch.
	members, busyWorkers atomic.Int64
}

// share returns the part of their usual sizes that fetches, queues and batches may have now. Nobody waits for memory, so
// a job that is stuck holds up no other.
func (s *Shared) share() float64 {
	if s.MemoryLimit == 0 {
		return 1
	}
	room := s.MemoryLimit - processBytes - s.members.Load()*idleJobBytes
	wanted := max(s.busyWorkers.Load(), 1) * busyWorkerBytes
	return min(max(float64(room)/float64(wanted), leastShare), 1)
}

// firstShare is for a member that has fetched nothing yet. All the others may be about to start too.
func (s *Shared) firstShare() float64 {
	if s.MemoryLimit == 0 {
		return 1
	}
	return leastShare
}

// scaled returns the share of a size.
func (s *Shared) scaled(size int) int { return max(int(float64(size)*s.share()), 1) }
