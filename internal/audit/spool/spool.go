// Package spool sorts more records than fit in memory, in a temporary file.
package spool

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"unsafe"
)

const (
	// runBytes is what one Writer holds before it sorts and spills.
	runBytes = 16 << 20
	// mergeBytes is shared among the runs as they are read, unless that leaves each less than minReadBytes.
	mergeBytes   = 16 << 20
	minReadBytes = 4 << 10
	maxReadBytes = 256 << 10
)

// Key orders records by its numbers in turn. Equal keys of one Writer stay in the order in which they were added.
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
	runs []*io.SectionReader
}

// Close frees the file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name()) // only where an open file cannot be removed is it still there
	}
}

// reserve returns where a run of some size is to be written.
func (s *Spool) reserve(size int64) (io.Writer, error) {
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
	s.runs = append(s.runs, io.NewSectionReader(s.file, s.size, size))
	s.size += size
	return io.NewOffsetWriter(s.file, s.size-size), nil
}

// Writer adds records to a Spool, from one goroutine.
type Writer struct {
	spool *Spool
	// records has each as it is spilled: its size, its key as varints, and its value.
	records []byte
	index   []indexEntry
}

type indexEntry struct {
	key        Key
	start, end uint32
}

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
	w.records = nil
	w.index = nil
	return err
}

func (w *Writer) spill() error {
	if len(w.index) == 0 {
		return nil
	}
	slices.SortFunc(w.index, func(a, b indexEntry) int {
		if order := a.key.compare(&b.key); order != 0 {
			return order
		}
		return cmp.Compare(a.start, b.start)
	})
	to, err := w.spool.reserve(int64(len(w.records)))
	if err == nil {
		buffered := bufio.NewWriterSize(to, maxReadBytes)
		for _, entry := range w.index {
			_, _ = buffered.Write(w.records[entry.start:entry.end]) // Flush reports its error
		}
		err = buffered.Flush()
	}
	if err != nil {
		return fmt.Errorf("write a temporary file (TMPDIR chooses its folder): %w", err)
	}
	w.records = w.records[:0]
	w.index = w.index[:0]
	return nil
}
