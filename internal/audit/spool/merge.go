package spool

import (
	"bufio"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// run is a sorted run that is being read.
type run struct {
	from *bufio.Reader
	// number keeps equal keys in the order of their runs.
	number int
	key    Key
	value  []byte
	record []byte
}

// next returns io.EOF at the run's end.
func (r *run) next() error {
	size, err := binary.ReadUvarint(r.from)
	if err != nil {
		return err
	}
	r.record = slices.Grow(r.record[:0], int(size))[:size]
	if _, err := io.ReadFull(r.from, r.record); err != nil {
		return err
	}
	r.value = r.record
	for i := range r.key {
		var length int
		r.key[i], length = binary.Uvarint(r.value)
		r.value = r.value[length:]
	}
	return nil
}

// runHeap implements heap.Interface. It only ever shrinks.
type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)   { *h = append(*h, r.(*run)) }

func (h runHeap) Less(i, j int) bool {
	if order := h[i].key.compare(&h[j].key); order != 0 {
		return order < 0
	}
	return h[i].number < h[j].number
}

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// Each visits, in order, the records that had been flushed when it was called. A value is good until visit returns.
func (s *Spool) Each(visit func(key Key, value []byte) error) error {
	s.mu.Lock()
	sections := slices.Concat(s.runs[:]...)
	s.mu.Unlock()
	return s.read(sections, mergeBytes, visit)
}

// EachIn is Each for one part.
func (s *Spool) EachIn(part int, visit func(key Key, value []byte) error) error {
	s.mu.Lock()
	sections := slices.Clone(s.runs[part])
	s.mu.Unlock()
	return s.read(sections, mergeBytes/Parts, visit)
}

func (s *Spool) read(sections []*io.SectionReader, bytes int, visit func(key Key, value []byte) error) error {
	if !s.IsUnsorted {
		return merge(sections, bytes, visit)
	}
	for i := range sections {
		if err := merge(sections[i:i+1], bytes, visit); err != nil {
			return err
		}
	}
	return nil
}

func merge(sections []*io.SectionReader, bytes int, visit func(key Key, value []byte) error) error {
	size := min(max(bytes/max(len(sections), 1), minReadBytes), maxReadBytes)
	var runs runHeap
	for i, section := range sections {
		r := &run{from: bufio.NewReaderSize(io.NewSectionReader(section, 0, section.Size()), size), number: i}
		if err := r.next(); err != nil {
			return readError(err)
		}
		heap.Push(&runs, r)
	}
	for len(runs) > 0 {
		first := runs[0]
		if err := visit(first.key, first.value); err != nil {
			return err
		}
		switch err := first.next(); {
		case err == nil:
			heap.Fix(&runs, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&runs)
		default:
			return readError(err)
		}
	}
	return nil
}

func readError(cause error) error { return fmt.Errorf("read a temporary file: %w", cause) }
