package processor

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
)

const (
	// batchBytes bounds a batch of large messages, as batch_size does one of small ones.
	batchBytes = 8 << 20
	// batchRows bounds what the chain may fan a batch out to.
	batchRows = 50_000
	// valueBytes is the memory that a decoded value takes.
	valueBytes = 32
	// decodeStride is how many records are taken from the worker at a time.
	decodeStride = 64
	// throttleStride is how much a throttled worker saves up, so that it does not commit each row alone.
	throttleStride = 100 * time.Millisecond
	// idleAfter is when a worker with nothing to do gives back the memory of its last batch.
	idleAfter = 10 * time.Second
)

// decoder turns one worker's records into batches.
type decoder struct {
	*services
	stop      *stopSignal
	reader    *pipeline.Reader
	batchSize *atomic.Int64
	// mostRows and mostBytes bound the batch in hand, by the process's memory limit too.
	mostRows, mostBytes int
	// throttle is nil unless the job has a read_limit.
	throttle *kafka.Throttle
	// failed is set once a message could not be read, which has stopped the member.
	failed bool
}

// decode builds batches until ctx ends. A batch never waits to fill: it grows only while the writer is busy.
func (w *worker) decode(ctx context.Context, batches chan<- *batch) {
	d := &decoder{services: w.services, stop: w.stop, reader: pipeline.New(w.job.Pipeline), batchSize: &w.batchSize}
	if w.job.ReadLimit != (kafka.ReadLimit{}) {
		d.throttle = kafka.NewThrottle(w.job.ReadLimit)
	}
	b := &batch{}
	var next chunk
	for {
		d.mostRows = d.shared.scaled(int(d.batchSize.Load()))
		d.mostBytes = d.shared.scaled(batchBytes)
		for ctx.Err() == nil {
			if wait := d.throttledFor(); wait > 0 && len(b.entries) == 0 {
				sleep(ctx, wait+throttleStride)
			}
			if d.isFull(b) {
				break
			}
			if len(next.records) == 0 {
				var found bool
				next, found = w.dequeue(decodeStride)
				if !found {
					break
				}
			}
			next.records = d.add(ctx, b, next)
		}
		d.settle(ctx, b)
		if ctx.Err() != nil {
			return // a transform may have failed only because of that
		}
		d.reader.DrainMeters(w.metrics.CountTransform)
		send := batches
		arrived := w.arrived
		var idle <-chan time.Time
		if len(b.entries) == 0 {
			send = nil
			idle = time.After(idleAfter)
		} else if d.isFull(b) {
			arrived = nil
		}
		entries := min(len(b.entries), batchRows)
		rows := min(len(b.rows), batchRows) // once sent, b is the writer's
		select {
		case send <- b:
			b = &batch{entries: make([]entry, 0, entries), rows: make([]chain.Output, 0, rows)}
		case <-arrived:
		case <-idle:
			b = &batch{} // and its room goes back to the process
		case <-ctx.Done():
			return
		}
	}
}

func (d *decoder) isFull(b *batch) bool {
	interval := d.job.BatchInterval
	hasEnoughRows := len(b.entries) >= d.mostRows || d.throttledFor() > 0
	isTooLarge := b.bytes >= d.mostBytes || len(b.rows)+b.waiting >= max(batchRows, d.job.BatchSize)
	if hasEnoughRows || isTooLarge {
		return true
	}
	return interval > 0 && len(b.entries) > 0 && time.Since(b.began) >= interval
}

func (d *decoder) throttledFor() time.Duration {
	if d.throttle == nil {
		return 0
	}
	return d.throttle.Wait(time.Now())
}

// add returns the records that the batch has no room for.
func (d *decoder) add(ctx context.Context, b *batch, c chunk) []*kgo.Record {
	if c.partition.revoked.Load() {
		return nil
	}
	if len(b.entries) == 0 {
		b.began = time.Now()
	}
	if !slices.Contains(b.partitions, c.partition) {
		b.partitions = append(b.partitions, c.partition)
	}
	p := c.partition
	reached := int64(-1)
	for i, record := range c.records {
		if i > 0 && d.isFull(b) || d.failed {
			return c.records[i:]
		}
		if record.LeaderEpoch != p.epochs.Last() {
			if err := d.enterEpoch(ctx, p, record.LeaderEpoch); err != nil {
				d.failed = true
				d.stop.fail(err)
				return nil
			}
		}
		p.decoded = record.Offset + 1
		if !record.Attrs.IsControl() {
			d.addMessage(ctx, b, p, record)
			reached = record.Offset + 1
		}
	}
	if p.decoded < c.next { // no record says under which leaders this gap was written
		p.epochs = offsets.EpochsAt(p.leaderEpoch, c.next)
		p.decoded = c.next
	}
	if reached < c.next {
		b.entries = append(b.entries, entry{partition: p, after: offsets.Cursor{Offset: c.next}, epochs: p.epochs})
	}
	return nil
}

func (d *decoder) addMessage(ctx context.Context, b *batch, p *partition, record *kgo.Record) {
	b.bytes += recordSize(record)
	sources := d.read(ctx, p.feed, record)
	if d.throttle != nil {
		d.throttle.Count(time.Now(), max(len(sources), 1), len(record.Key)+len(record.Value))
	}
	for i := range sources {
		e := entry{partition: p, record: record, index: int32(i), count: int32(len(sources)), epochs: p.epochs}
		e.after = offsets.Cursor{Offset: record.Offset, Index: int32(i) + 1}
		if i == len(sources)-1 {
			e.after = offsets.Cursor{Offset: record.Offset + 1}
		}
		source := pipeline.Source{Decoded: sources[i], Feed: p.feed, Record: record, Index: e.index}
		e.change = d.changeOf(&source)
		if d.reader.Memory == nil {
			d.transform(ctx, b, &e, source)
		} else {
			e.source = new(source) // for the stateful run
			b.bytes += valueBytes * len(source.Row.Values)
		}
		b.entries = append(b.entries, e)
	}
}

// changeOf returns nil for a plain message.
func (d *decoder) changeOf(source *pipeline.Source) *change {
	settings := &d.job.Pipeline.Source.Feeds[source.Feed].Format
	if !settings.HasChanges() {
		return nil
	}
	c := &change{
		table: source.Row.Table, origin: source.Origin,
		isTombstone: source.IsTombstone(), hidesCascades: settings.HidesCascades(source.Origin),
	}
	if source.Truncate {
		emptied, goesElsewhere := d.reader.Reach(*source)
		c.truncates = len(emptied) > 0
		if goesElsewhere {
			d.log.Warn("a source table was truncated, which only a Jdbc sink can apply; other sinks are not told",
				"table", c.table)
		}
	}
	return c
}

func (d *decoder) transform(ctx context.Context, b *batch, e *entry, source pipeline.Source) {
	e.Outcome, b.rows = d.reader.Transform(ctx, source, b.rows)
	if e.IsWaiting() {
		e.source = new(source)
		b.waiting += max(d.reader.Waited, 1)
	}
	for k := range e.Rows {
		b.bytes += valueBytes * len(e.Rows[k].Values)
	}
}

// settle has transforms fetch what the batch's rows wait for, and waits out a service that is down.
func (d *decoder) settle(ctx context.Context, b *batch) {
	defer d.reader.EndBatch()
	if b.waiting == 0 {
		return
	}
	retrying := false
	try := func(ctx context.Context) error {
		if !retrying {
			retrying = true
			if err := d.reader.Fetch(ctx); err != nil {
				return err
			}
		}
		return d.reader.Settle(ctx, func() bool {
			b.waiting = 0
			for i := range b.entries {
				if e := &b.entries[i]; e.IsWaiting() && ctx.Err() == nil {
					d.transform(ctx, b, e, *e.source)
					if ctx.Err() != nil {
						e.Failure = chain.Waiting // it may have failed only because of that
					}
				}
			}
			return b.waiting > 0
		})
	}
	err := d.watch.Retry(ctx, "transform rows", retry.Asking(transformsServer, try))
	d.failed = err != nil
	if d.failed {
		d.stop.fail(err)
	}
}

// read waits out a schema registry that is down.
func (d *decoder) read(ctx context.Context, feed int, record *kgo.Record) []format.Decoded {
	if sources, err := d.reader.Decode(ctx, feed, record); err == nil {
		return sources
	}
	var sources []format.Decoded
	err := d.watch.Retry(ctx, "decode a message", func(ctx context.Context) (err error) {
		sources, err = d.reader.Decode(ctx, feed, record)
		return err
	})
	d.failed = err != nil
	if d.failed {
		d.stop.fail(err)
		return nil
	}
	return sources
}
