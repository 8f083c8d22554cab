package processor

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

// workerQueueBytes is how much may wait in a worker before fetching for it stops.
const workerQueueBytes = 4 << 20

// chunk is consecutive records of one partition.
type chunk struct {
	partition *partition
	records   []*kgo.Record
	// next is the offset after the chunk, which is past its last record where the log has a gap.
	next int64
}

func recordSize(record *kgo.Record) int {
	size := kafka.RecordOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return size
}

func sizeOf(records []*kgo.Record) (size int) {
	for _, record := range records {
		size += recordSize(record)
	}
	return size
}

// enqueue never blocks; throttle keeps the queue bounded.
func (w *worker) enqueue(p *partition, records []*kgo.Record, next int64) {
	size := sizeOf(records)
	w.mu.Lock()
	if next > p.fetched.Load() {
		p.fetched.Store(next)
		if len(w.queue) == 0 {
			w.shared.busyWorkers.Add(1)
		}
		w.queue = append(w.queue, chunk{partition: p, records: records, next: next})
		w.bytes += size
	}
	w.mu.Unlock()
	w.arrived.raise()
}

// dequeue returns the oldest records, at most limit of them.
func (w *worker) dequeue(limit int) (chunk, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		return chunk{}, false
	}
	taken := w.queue[0]
	if len(taken.records) > limit {
		w.queue[0].records = taken.records[limit:]
		taken.next = taken.records[limit-1].Offset + 1
		taken.records = taken.records[:limit]
	} else {
		w.queue = slices.Delete(w.queue, 0, 1)
	}
	if len(w.queue) == 0 {
		w.shared.busyWorkers.Add(-1)
	}
	w.bytes -= sizeOf(taken.records)
	if w.bytes < w.queueBytes() {
		w.drained.raise()
	}
	if len(w.paused) > 0 && w.bytes < w.queueBytes()/2 {
		w.client.Load().ResumeFetchPartitions(byTopic(slices.DeleteFunc(w.paused, w.assignment.isHeld)))
		w.paused = nil
	}
	return taken, true
}

func (w *worker) queueBytes() int { return w.shared.scaled(workerQueueBytes) }

// dropQueue forgets the records of a session that has ended.
func (w *worker) dropQueue() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) > 0 {
		w.shared.busyWorkers.Add(-1)
	}
	w.queue = nil
}

// throttle waits a little for a full worker, then pauses its partitions so that the other workers go on.
func (w *worker) throttle(ctx context.Context) {
	var timeout <-chan time.Time
	for {
		w.mu.Lock()
		full := w.bytes >= w.queueBytes()
		paused := len(w.paused) > 0
		w.mu.Unlock()
		if !full {
			return
		}
		if paused {
			w.pause() // for partitions gained since
			return
		}
		if timeout == nil {
			timeout = time.After(workerQueueWait)
		}
		select {
		case <-w.drained:
		case <-timeout:
			w.pause()
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w *worker) pause() {
	owned := w.assignment.partitions()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bytes < w.queueBytes() {
		return
	}
	var ids []kafka.Partition
	for _, p := range owned {
		if p.worker != w {
			continue
		}
		ids = append(ids, p.id)
		if !slices.Contains(w.paused, p.id) {
			w.paused = append(w.paused, p.id)
		}
	}
	w.client.Load().PauseFetchPartitions(byTopic(ids))
}

func (w *worker) isPaused() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.paused) > 0
}
