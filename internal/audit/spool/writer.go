package spool

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"
)

const (
	// runBytes is what a Writer holds before it sorts and spills. That is fewer records than placeBits can count.
	runBytes = 16 << 20
	// unsortedRunBytes fits in a processor's cache.
	unsortedRunBytes = 512 << 10
	writeBytes       = 256 << 10
)

// Writer adds records to a Spool, from one goroutine.
type Writer struct {
	spool *Spool
	// records has each as it is spilled: its size, its key as varints, and its value.
	records []byte
	index   []indexEntry
	// part is that of the last unsorted run.
	part int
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
func (s *Spool) NewWriter() *Writer { return &Writer{spool: s} }

// Add copies a record.
func (w *Writer) Add(key Key, value []byte) error {
	var buffer [len(key) * binary.MaxVarintLen64]byte
	head := buffer[:0]
	for _, part := range key {
		head = binary.AppendUvarint(head, part)
	}
	start := len(w.records)
	w.records = binary.AppendUvarint(w.records, uint64(len(head)+len(value)))
	w.records = append(append(w.records, head...), value...)
	limit := unsortedRunBytes
	if !w.spool.IsUnsorted {
		w.index = append(w.index, indexEntry{key: key, start: uint32(start), end: uint32(len(w.records))})
		limit = runBytes
	}
	if len(w.records)+len(w.index)*int(unsafe.Sizeof(indexEntry{})) < cmp.Or(w.spool.RunBytes, limit) {
		return nil
	}
	return w.spill()
}

// Flush spills what is left, and gives the Writer's memory up.
func (w *Writer) Flush() error {
	err := w.spill()
	*w = Writer{spool: w.spool}
	return err
}

func (w *Writer) spill() error {
	if len(w.records) == 0 {
		return nil
	}
	write := w.writeSorted
	if w.spool.IsUnsorted {
		write = w.writeUnsorted
	}
	if err := write(); err != nil {
		return fmt.Errorf("write a temporary file (TMPDIR chooses its folder): %w", err)
	}
	w.records = w.records[:0]
	w.index = w.index[:0]
	return nil
}

func (w *Writer) writeUnsorted() error {
	w.part = (w.part + 1) % Parts
	to, err := w.spool.reserve(w.part, int64(len(w.records)))
	if err == nil {
		_, err = to.Write(w.records)
	}
	return err
}

func (w *Writer) writeSorted() error {
	w.sort()
	for part := range Parts {
		if err := w.writePart(part); err != nil {
			return err
		}
	}
	return nil
}

// An element of Writer.order has the start of a key, and then the key's place in the index.
const (
	placeBits = 20
	placeMask = 1<<placeBits - 1
	firstBits = 12
)

// sort goes by plain numbers, which is three times as fast, and compares whole keys only where those are equal.
func (w *Writer) sort() {
	w.order = w.order[:0]
	for place := range w.index {
		key := &w.index[place].key
		start := uint64(math.MaxUint64)
		if key[0] < 1<<firstBits {
			start = key[0]<<(64-firstBits) | key[1]>>firstBits
		}
		w.order = append(w.order, start&^placeMask|uint64(place))
	}
	slices.Sort(w.order)
	byKey := func(x, y uint64) int {
		return cmp.Or(w.index[x&placeMask].key.compare(&w.index[y&placeMask].key), cmp.Compare(x, y))
	}
	for rest := w.order; len(rest) > 0; {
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

func (w *Writer) writePart(part int) error {
	var size int64
	for i := range w.index {
		if entry := &w.index[i]; entry.isIn(part) {
			size += int64(entry.end - entry.start)
		}
	}
	if size == 0 {
		return nil
	}
	to, err := w.spool.reserve(part, size)
	if err != nil {
		return err
	}
	if w.buffered == nil {
		w.buffered = bufio.NewWriterSize(nil, writeBytes)
	}
	w.buffered.Reset(to)
	for _, element := range w.order {
		if entry := &w.index[element&placeMask]; entry.isIn(part) {
			_, _ = w.buffered.Write(w.records[entry.start:entry.end]) // Flush reports its error
		}
	}
	return w.buffered.Flush()
}
