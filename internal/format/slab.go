package format

import "github.com/spillway/spillway/row"

const (
	// slabValues keeps a chunk under 32 KiB, the largest size that Go allocates cheaply.
	slabValues     = 1000
	maxPinnedBytes = 1 << 20
)

// slab hands out rows' values from chunks that are never reused, so a row needs no allocation of its own.
type slab struct {
	chunk        []row.Value
	used, pinned int
}

// take returns n Absent values.
func (s *slab) take(n int) []row.Value {
	if s.used+n > len(s.chunk) {
		*s = slab{chunk: make([]row.Value, max(n, slabValues))}
	}
	s.used += n
	return s.chunk[s.used-n : s.used : s.used]
}

// giveBack undoes the last take.
func (s *slab) giveBack(values []row.Value) {
	clear(values)
	s.used -= len(values)
}

// pin notes a message that the chunk may point into. The chunk keeps all such messages alive, so it
// is given up early when they are large.
func (s *slab) pin(messageBytes int) {
	s.pinned += messageBytes
	if s.pinned > maxPinnedBytes {
		*s = slab{}
	}
}
