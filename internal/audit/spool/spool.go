// Package spool sorts more records than fit in memory, in a temporary file.
package spool

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sync"
	"unsafe"
)

const (
	// runBytes is what one Writer holds before it sorts and spills. That is fewer records than placeBits can count.
	runBytes = 16 << 20
	// mergeBytes is shared among the runs as they are read, unless that leaves each less than minReadBytes.
	mergeBytes   = 16 << 20
	minReadBytes = 4 << 10
	maxReadBytes = 256 << 10
)

// Parts is how many a Spool has. They can be read at the same time.
const Parts = 4

// Key orders records by its numbers in turn. Equal keys of one Writer stay in the order in which they were added.
// The second number chooses a record's part, and should be a hash.
type Key [4]uint64

func (k *Key) compare(other *Key) int {
	for i := range k {
		if k[i] != other[i] {
			return cmp.Compare(k[i], other[i])
		}
	}
	return 0
}

// Spool is a set of sorted runs. Its zero value is empty, and makes no file until it needs one.
type Spool struct {
	// RunBytes, unless zero, replaces the size of a run.
	RunBytes int

	mu   sync.Mutex
	file *os.File
	size int64
	runs [Parts][]*io.SectionReader
}

// Close frees the file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name()) // only where an open file cannot be removed is it still there
	}
}

// reserve returns where a run of some size is to be written.
func (s *Spool) reserve(part int, size int64) (io.Writer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		file, err := os.CreateTemp("", "spillway-verify-*")
		if err != nil {
			return nil, err
		}
		// With no name, the rows in it do not outlast a crash.
		_ = os.Remove(file.Name())
		s.file = file
	}
	s.runs[part] = append(s.runs[part], io.NewSectionReader(s.file, s.size, size))
	s.size += size
	return io.NewOffsetWriter(s.file, s.size-size), nil
}

// Writer adds records to a Spool, from one goroutine.
type Writer struct {
	spool *Spool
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
	w.index = append(w.index, indexEntry{key: key, start: uint32(start), end: uint32(len(w.records))})
	if len(w.records)+len(w.index)*int(unsafe.Sizeof(indexEntry{})) < cmp.Or(w.spool.RunBytes, runBytes) {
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
	if len(w.index) == 0 {
		return nil
	}
	w.sort()
	for part := range Parts {
		if err := w.writePart(part); err != nil {
			return fmt.Errorf("write a temporary file (TMPDIR chooses its folder): %w", err)
		}
	}
	w.records = w.records[:0]
	w.index = w.index[:0]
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
	byKey := func(a, b uint64) int {
		return cmp.Or(w.index[a&placeMask].key.compare(&w.index[b&placeMask].key), cmp.Compare(a, b))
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
		w.buffered = bufio.NewWriterSize(nil, maxReadBytes)
	}
	w.buffered.Reset(to)
	for _, element := range w.order {
		if entry := &w.index[element&placeMask]; entry.isIn(part) {
			_, _ = w.buffered.Write(w.records[entry.start:entry.end]) // Flush reports its error
		}
	}
	return w.buffered.Flush()
}
