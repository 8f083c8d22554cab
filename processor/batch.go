package processor

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/offsets"
)

// batch is source rows that have been through the chain. Those of one partition are in its order.
type batch struct {
	entries []entry
	// rows is what entries' rows are cut from.
	rows  []chain.Output
	bytes int
	// partitions may hold one that no entry is left of.
	partitions []*partition
	began      time.Time
	// waiting counts the rows that wait for a transform to fetch something.
	waiting int
}

// entry is one source row, or a stretch of the log that holds none.
type entry struct {
	partition *partition
	// record is nil for a stretch with no row, such as a transaction's marker.
	record *kgo.Record
	// index is the row's place among the record's, of which there are count.
	index, count int32
	// after and epochs are the position once this entry is committed.
	after  offsets.Cursor
	epochs offsets.Epochs
	// logged is set once the row's rejection is in the log.
	logged bool
	pipeline.Outcome
	// source is nil unless the row may have to be transformed again.
	source *pipeline.Source
	// change is nil unless the row is from a change event.
	change *change
	// window is the id of the window whose total this is, in place of a source row. Its index is then negative.
	window string
}

func (e *entry) isTotal() bool { return e.window != "" }

// size is about the memory that the entry's message and rows take.
func (e *entry) size() (bytes int) {
	if e.record != nil && e.index == 0 {
		bytes = recordSize(e.record)
	}
	if e.source != nil {
		bytes += valueBytes * len(e.source.Row.Values)
	}
	for i := range e.Rows {
		bytes += valueBytes * len(e.Rows[i].Values)
	}
	return bytes
}

func (e *entry) cursor() offsets.Cursor {
	return offsets.Cursor{Offset: e.record.Offset, Index: e.index}
}

// takeWaiting adds the next batches to this one, while there is room. The sink asks for that when a row fails with an
// error that it does not know. Only another row's success in that table can show that the row is bad, and not the
// table.
func (b *batch) takeWaiting(take func() *batch, limit int) {
	for len(b.entries) < limit && b.bytes < workerQueueBytes {
		next := take()
		if next == nil {
			return
		}
		b.entries = slices.Concat(b.entries, next.entries)
		b.bytes += next.bytes
		for _, p := range next.partitions {
			if !slices.Contains(b.partitions, p) {
				b.partitions = append(b.partitions, p)
			}
		}
	}
}

// dropSettled removes what is committed already, by us or by another owner, and what is no longer ours.
func (b *batch) dropSettled() {
	b.partitions = slices.DeleteFunc(b.partitions, func(p *partition) bool { return p.revoked.Load() })
	var current *partition
	var next offsets.Cursor
	var ours bool
	kept := b.entries[:0]
	for _, e := range b.entries {
		if e.partition != current {
			current = e.partition
			next = e.partition.progress().Next
			ours = slices.Contains(b.partitions, e.partition)
		}
		if !ours || !next.Before(e.after) {
			continue
		}
		if e.record != nil && e.cursor().Before(next) {
			// The message decodes to fewer rows than are committed of it, as after a change of format.
			e = entry{partition: e.partition, after: e.after, epochs: e.epochs}
		}
		kept = append(kept, e)
	}
	b.entries = kept
}
