package processor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// workerQueueBytes is how much may wait in a lane before fetching for it stops.
const workerQueueBytes = 4 << 20

// worker takes some of a member's partitions from records to commits, one transaction at a time.
type worker struct {
	m         *Member
	writer    *sqlsink.Writer
	keyIndex  *dlq.KeyIndex
	externals sink.Writers
	// reader is the writing goroutine's, for a chain that keeps state.
	reader *pipeline.Reader
	// limit is the most source rows in the next transaction.
	limit int
	// turn is held during each try at a transaction.
	turn             chan struct{}
	arrived, drained signal

	mu     sync.Mutex
	queue  []chunk
	bytes  int
	paused []kafka.Partition
}

// chunk is consecutive records of one partition.
type chunk struct {
	partition *partition
	records   []*kgo.Record
	// next is the offset after the chunk, which is past its last record where the log has a gap.
	next int64
}

func newWorker(m *Member) *worker {
	writer := m.sink.NewWriter()
	return &worker{
		m: m, writer: writer, keyIndex: dlq.NewKeyIndex(m.jobState.Job, writer), externals: m.externals.NewWriters(), reader: pipeline.New(m.job.Pipeline), limit: m.job.BatchSize,
		turn: make(chan struct{}, 1), arrived: newSignal(), drained: newSignal(),
	}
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
func (l *worker) enqueue(p *partition, records []*kgo.Record, next int64) {
	size := sizeOf(records)
	l.mu.Lock()
	if next > p.fetched.Load() {
		p.fetched.Store(next)
		l.queue = append(l.queue, chunk{partition: p, records: records, next: next})
		l.bytes = l.bytes + size
	}
	l.mu.Unlock()
	l.arrived.raise()
}

// dequeue returns the oldest records, at most limit of them.
func (l *worker) dequeue(limit int) (chunk, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		return chunk{}, false
	}
	taken := l.queue[0]
	if len(taken.records) > limit {
		l.queue[0].records = taken.records[limit:]
		taken.next = taken.records[limit-1].Offset + 1
		taken.records = taken.records[:limit]
	} else {
		l.queue = slices.Delete(l.queue, 0, 1)
	}
	l.bytes -= sizeOf(taken.records)
	if l.bytes < workerQueueBytes {
		l.drained.raise()
	}
	if len(l.paused) > 0 && l.bytes < workerQueueBytes/2 {
		l.m.consumer.Load().ResumeFetchPartitions(byTopic(l.paused))
		l.paused = nil
	}
	return taken, true
}

// throttle waits a little for a full lane, then pauses its partitions so that the other lanes go on.
func (l *worker) throttle(ctx context.Context) {
	var timeout <-chan time.Time
	for {
		l.mu.Lock()
		full := l.bytes >= workerQueueBytes
		paused := len(l.paused) > 0
		l.mu.Unlock()
		if !full {
			return
		}
		if paused {
			l.pause() // for partitions gained since
			return
		}
		if timeout == nil {
			timeout = time.After(workerQueueWait)
		}
		select {
		case <-l.drained:
		case <-timeout:
			l.pause()
			return
		case <-ctx.Done():
			return
		}
	}
}

func (l *worker) pause() {
	owned := l.m.ownedPartitions()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytes < workerQueueBytes {
		return
	}
	var ids []kafka.Partition
	for _, p := range owned {
		if p.worker != l {
			continue
		}
		ids = append(ids, p.id)
		if !slices.Contains(l.paused, p.id) {
			l.paused = append(l.paused, p.id)
		}
	}
	l.m.consumer.Load().PauseFetchPartitions(byTopic(ids))
}

func (l *worker) isPaused() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.paused) > 0
}

// takeTurn reports whether it got the turn before ctx ended.
func (l *worker) takeTurn(ctx context.Context) bool {
	select {
	case l.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *worker) endTurn() { <-l.turn }
