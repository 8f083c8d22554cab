package chain

import "github.com/spillway/spillway/row"

const (
	// blockValues keeps a block under 32 KiB, the largest size that Go allocates cheaply.
	blockValues = 1000
	// maxScratchValues bounds what a large fan-out leaves a runner holding.
	maxScratchValues = 16 * blockValues
)

// scratch holds the values that links make of one source row. Most are read only by the next link, so using the
// same memory again spares the collector and the processor's cache.
type scratch struct {
	block []row.Value
	used  int
}

// take returns n absent values, which are good until reset.
func (s *scratch) take(n int) []row.Value {
	if s.used+n > len(s.block) {
		*s = scratch{block: make([]row.Value, max(n, blockValues, min(2*len(s.block), maxScratchValues)))}
	}
	s.used += n
	return s.block[s.used-n : s.used : s.used]
}

func (s *scratch) reset() {
	clear(s.block[:s.used])
	s.used = 0
}

// slab is the unused end of a block that is never reused.
type slab []row.Value

// keep returns a copy that is valid for good.
func (s *slab) keep(values []row.Value) []row.Value {
	if len(*s) < len(values) {
		*s = make(slab, max(len(values), blockValues))
	}
	n := copy(*s, values)
	kept := (*s)[:n:n]
	*s = (*s)[n:]
	return kept
}

// leaving returns the rows of a stream, with their values moved out of the scratch.
func (r *Runner) leaving(stream int, source []row.Value) []row.Row {
	rows := r.streams[stream]
	if stream == 0 || !r.stages[stream-1].inScratch {
		return rows
	}
	r.stages[stream-1].inScratch = false
	for i := range rows {
		if values := rows[i].Values; len(values) > 0 && (len(source) == 0 || &values[0] != &source[0]) {
			rows[i].Values = r.slab.keep(values)
		}
	}
	return rows
}
