package format

import "github.com/spillway/spillway/row"

const (
	// slabValues keeps a chunk under 32 KiB, the largest size that Go allocates cheaply.
	slabValues     = 1000
	maxPinnedBytes = 1 << 20
)

// slab hands out rows' values from chunks that are never reused, so a row needs no allocation of its own.
type slab struct {
	free   []row.Value
	pinned int
}

// take returns n Absent values.
func (s *slab) take(n int) []row.Value {
	if n > len(s.free) {
		s.free, s.pinned = make([]row.Value, max(n, slabValues)), 0
	}
	values := s.free[:n:n]
	s.free = s.free[n:]
	return values
}

// pin notes a message that the chunk may point into. The chunk keeps all such messages alive, so it
// is given up early when they are large.
func (s *slab) pin(messageBytes int) {
	if s.pinned += messageBytes; s.pinned > maxPinnedBytes {
		*s = slab{}
	}
}
