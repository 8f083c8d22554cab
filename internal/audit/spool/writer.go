package spool

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sync/errgroup"
)

const (
	// runBytes is what a buffer holds before it is sorted and spilled. That is fewer records than placeBits can count.
	runBytes   = 16 << 20
	writeBytes = 256 << 10
)

// Writer adds records to a Spool, from one goroutine.
type Writer struct {
	spool *Spool
	// spare, unless nil, is being spilled while the other is filled.
	filling, spare *buffer
	spilling       errgroup.Group
}

// buffer is a run that has yet to be sorted.
type buffer struct {
	// records has each as it is spilled: its size, its key as varints, and its value.
	records []byte
	index   []indexEntry
	// order and buffered are reused by each spill.
	order    []uint64
	buffered *bufio.Writer
}

type indexEntry struct {
	key        Key
	start, end uint32
}

func (e *indexEntry) isIn(part int) bool { return e.key[1]%Parts == uint64(part) }

// NewWriter returns a Writer whose records are in the Spool once it is flushed.
func (s *Spool) NewWriter() *Writer { return &Writer{spool: s, filling: &buffer{}} }

// NewBackgroundWriter is NewWriter for records that should not be kept waiting. It takes twice the memory.
func (s *Spool) NewBackgroundWriter() *Writer {
	return &Writer{spool: s, filling: &buffer{}, spare: &buffer{}}
}

// Add copies a record.
func (w *Writer) Add(key Key, value []byte) error {
	var space [len(key) * binary.MaxVarintLen64]byte
	head := space[:0]
	for _, part := range key {
		head = binary.AppendUvarint(head, part)
	}
	b := w.filling
	start := len(b.records)
	b.records = binary.AppendUvarint(b.records, uint64(len(head)+len(value)))
	b.records = append(append(b.records, head...), value...)
	b.index = append(b.index, indexEntry{key: key, start: uint32(start), end: uint32(len(b.records))})
	if len(b.records)+len(b.index)*int(unsafe.Sizeof(indexEntry{})) < cmp.Or(w.spool.RunBytes, runBytes) {
		return nil
	}
	if w.spare == nil {
		return b.spill(w.spool)
	}
	if err := w.spilling.Wait(); err != nil {
		return err
	}
	w.filling = w.spare
	w.spare = b
	w.spilling.Go(func() error { return b.spill(w.spool) })
	return nil
}

// Flush spills what is left, and gives the Writer's memory up.
func (w *Writer) Flush() error {
	err := cmp.Or(w.spilling.Wait(), w.filling.spill(w.spool))
	w.filling = &buffer{}
	w.spare = nil
	return err
}

func (b *buffer) spill(s *Spool) error {
	if len(b.index) == 0 {
		return nil
	}
	b.sort()
	for part := range Parts {
		if err := b.writePart(s, part); err != nil {
			return fmt.Errorf("write a temporary file (TMPDIR chooses its folder): %w", err)
		}
	}
	b.records = b.records[:0]
	b.index = b.index[:0]
	return nil
}

// An element of buffer.order has the start of a key, and then the key's place in the index.
const (
	placeBits = 20
	placeMask = 1<<placeBits - 1
	firstBits = 12
)

// sort goes by plain numbers, which is three times as fast, and compares whole keys only where those are equal.
func (b *buffer) sort() {
	b.order = b.order[:0]
	for place := range b.index {
		key := &b.index[place].key
		start := uint64(math.MaxUint64)
		if key[0] < 1<<firstBits {
			start = key[0]<<(64-firstBits) | key[1]>>firstBits
		}
		b.order = append(b.order, start&^placeMask|uint64(place))
	}
	slices.Sort(b.order)
	byKey := func(x, y uint64) int {
		return cmp.Or(b.index[x&placeMask].key.compare(&b.index[y&placeMask].key), cmp.Compare(x, y))
	}
	for rest := b.order; len(rest) > 0; {
		equal := 1
		for equal < len(rest) && rest[equal]&^placeMask == rest[0]&^placeMask {
			equal++
		}
		if equal > 1 {
			slices.SortFunc(rest[:equal], byKey)
		}
		rest = rest[equal:]
	}
}

func (b *buffer) writePart(s *Spool, part int) error {
	var size int64
	for i := range b.index {
		if entry := &b.index[i]; entry.isIn(part) {
			size += int64(entry.end - entry.start)
		}
	}
	if size == 0 {
		return nil
	}
	to, err := s.reserve(part, size)
	if err != nil {
		return err
	}
	if b.buffered == nil {
		b.buffered = bufio.NewWriterSize(nil, writeBytes)
	}
	b.buffered.Reset(to)
	for _, element := range b.order {
		if entry := &b.index[element&placeMask]; entry.isIn(part) {
			_, _ = b.buffered.Write(b.records[entry.start:entry.end]) // Flush reports its error
		}
	}
	return b.buffered.Flush()
}
