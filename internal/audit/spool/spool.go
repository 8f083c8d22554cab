// Package spool sorts more records than fit in memory, in a temporary file.
package spool

import (
	"cmp"
	"io"
	"os"
	"sync"
)

const (
	// mergeBytes is shared among the runs as they are read, unless that leaves each less than minReadBytes.
	mergeBytes   = 16 << 20
	minReadBytes = 4 << 10
	maxReadBytes = 32 << 10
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
	// IsUnsorted is for records that are wanted back in any order, and in any part.
	IsUnsorted bool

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
