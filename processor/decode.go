package processor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/chain"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

const (
	// batchBytes bounds a batch of large messages, as batch_size does one of small ones.
	batchBytes = 8 << 20
	// batchRows bounds what the chain may fan a batch out to.
	batchRows = 50_000
	// valueBytes is the memory that a decoded value takes.
	valueBytes = 32
	// decodeStride is how many records are taken from the lane at a time.
	decodeStride = 64
)

// decoder turns one lane's records into batches.
type decoder struct {
	m   *member
	job *job.Job
	// formats follows the source's feeds.
	formats []format.Decoder
	chain   *chain.Runner
	decoded []format.Decoded
	// failed is set once a message could not be read, which has stopped the member.
	failed bool
}

// decode builds batches until ctx ends. A batch never waits to fill: it grows only while the writer is busy.
func (l *lane) decode(ctx context.Context, batches chan<- *batch) {
	d := &decoder{m: l.m, job: l.m.job, chain: chain.New(l.m.job.Chain)}
	for _, feed := range d.job.Source.Feeds {
		d.formats = append(d.formats, format.New(feed.Format))
	}
	b := &batch{}
	var next chunk
	for {
		for !d.isFull(b) && ctx.Err() == nil {
			if len(next.records) == 0 {
				var found bool
				if next, found = l.dequeue(decodeStride); !found {
					break
				}
			}
			next.records = d.add(ctx, b, next)
		}
		if ctx.Err() != nil {
			return // a transform may have failed only because of that
		}
		send, arrived := batches, l.arrived
		if len(b.entries) == 0 {
			send = nil
		} else if d.isFull(b) {
			arrived = nil
		}
		select {
		case send <- b:
			b = &batch{entries: make([]entry, 0, min(len(b.entries), batchRows)), rows: make([]row.Row, 0, min(len(b.rows), batchRows))}
		case <-arrived:
		case <-ctx.Done():
			return
		}
	}
}

func (d *decoder) isFull(b *batch) bool {
	interval := d.job.Sink.BatchInterval
	return len(b.entries) >= d.job.Sink.BatchSize || b.bytes >= batchBytes || len(b.rows) >= max(batchRows, d.job.Sink.BatchSize) ||
		interval > 0 && len(b.entries) > 0 && time.Since(b.began) >= interval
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
	reached := int64(-1)
	for i, record := range c.records {
		if i > 0 && d.isFull(b) || d.failed {
			return c.records[i:]
		}
		if !record.Attrs.IsControl() {
			d.addMessage(ctx, b, c.partition, record)
			reached = record.Offset + 1
		}
	}
	if reached < c.next {
		b.entries = append(b.entries, entry{partition: c.partition, after: offsets.Cursor{Offset: c.next}})
	}
	return nil
}

func (d *decoder) addMessage(ctx context.Context, b *batch, p *partition, record *kgo.Record) {
	b.bytes += recordSize(record)
	d.read(ctx, d.formats[p.feed], record)
	for i, source := range d.decoded {
		e := entry{partition: p, record: record, index: int32(i), after: offsets.Cursor{Offset: record.Offset, Index: int32(i) + 1}}
		e.table = cmp.Or(d.job.Source.Feeds[p.feed].Table, source.Row.Table, record.Topic)
		if i == len(d.decoded)-1 {
			e.after = offsets.Cursor{Offset: record.Offset + 1}
		}
		switch {
		case source.Rejection != nil:
			e.failure = &chain.Failure{Plugin: "Kafka", Rejection: source.Rejection}
		case !source.Filtered:
			source.Row.Table = e.table
			first := len(b.rows)
			b.rows, e.failure = d.chain.Run(ctx, source.Row, b.rows)
			e.rows, e.reached = b.rows[first:len(b.rows):len(b.rows)], row.Transform
			for i := range e.rows {
				b.bytes += valueBytes * len(e.rows[i].Values)
			}
			if len(e.rows) > 0 {
				e.reached = row.Sink
			} else if e.failure != nil && e.failure.Bug != nil {
				e.failure = judgeBug(d.job.Handlers[row.Transform], e.failure, source.Row)
			}
		}
		b.entries = append(b.entries, e)
	}
}

// read fills d.decoded, and waits out a schema registry that is down.
func (d *decoder) read(ctx context.Context, reader format.Decoder, record *kgo.Record) {
	try := func(ctx context.Context) (err error) {
		d.decoded, err = reader.DecodeRecord(ctx, record, d.decoded[:0])
		return err
	}
	if try(ctx) == nil {
		return
	}
	if err := d.m.watch.Retry(ctx, "decode a message", try); err != nil {
		d.decoded, d.failed = nil, true
		d.m.fail(err)
	}
}
