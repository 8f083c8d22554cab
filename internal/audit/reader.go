package audit

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/offsets"
)

// reader takes stretches of partitions through the job's pipeline. It is for one goroutine.
type reader struct {
	*verification
	pipeline *pipeline.Reader
	changes  *changeWriter
	// repeater is for the replay that is named by repeated.
	repeater     *replay.Repeater
	repeated     string
	isRepeatable bool
	// rows and outputs describe the stretch in hand, and are reused for the next.
	rows    []sourceRow
	outputs []chain.Output
}

// sourceRow is one row of a message, on its way.
type sourceRow struct {
	pipeline.Source
	pipeline.Outcome
	history history
	flags   flag
	// steps are set for a row that a trace wants explained.
	steps []chain.Step
}

func (s *sourceRow) hasRow() bool { return s.Rejection == nil && s.Row.Schema != nil }

func (s *sourceRow) cursor() offsets.Cursor {
	return offsets.Cursor{Offset: s.Record.Offset, Index: s.Index}
}

func (v *verification) newReader() *reader {
	r := &reader{verification: v, pipeline: pipeline.New(v.job.Pipeline)}
	r.changes = newChangeWriter(v, r.pipeline)
	return r
}

// eachPartition has a few readers share the partitions, and flushes what they have spooled.
func (v *verification) eachPartition(ctx context.Context, read func(context.Context, *reader, *partition) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for _, r := range v.readers {
		group.Go(func() error {
			for i := taken.Add(1); i <= int64(len(v.partitions)); i = taken.Add(1) {
				if err := read(ctx, r, v.partitions[i-1]); err != nil {
					return err
				}
			}
			return r.changes.flush(ctx)
		})
	}
	return group.Wait()
}

// readUpTo goes on with a partition. It fetches the next stretch while it works on this one.
func (r *reader) readUpTo(ctx context.Context, p *partition, end offsets.Cursor) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type fetched struct {
		kafka.Stretch
		err error
	}
	fetch := func(offset int64) <-chan fetched {
		answer := make(chan fetched, 1)
		go func() {
			stretch, err := r.fetcher.Read(ctx, kafka.Place{Topic: p.Topic, Partition: p.Number, Offset: offset})
			answer <- fetched{stretch, err}
		}()
		return answer
	}
	var coming <-chan fetched
	for p.next.Before(end) {
		if coming == nil {
			coming = fetch(p.next.Offset)
		}
		stretch := <-coming
		if stretch.err != nil {
			return stretch.err
		}
		if stretch.Next == p.next.Offset {
			if p.next.Before(p.committed) {
				return fmt.Errorf("%s ends at offset %d, before the job's position", p.Partition, stretch.Next)
			}
			return nil
		}
		coming = nil
		if stretch.Next < end.Reached() {
			coming = fetch(stretch.Next)
		}
		if err := r.readStretch(ctx, p, stretch.Stretch, end); err != nil {
			return err
		}
	}
	return nil
}

// maxStretchRecords bounds the rows in memory, as a compressed fetch may hold very many.
const maxStretchRecords = 2000

func (r *reader) readStretch(ctx context.Context, p *partition, stretch kafka.Stretch, end offsets.Cursor) error {
	if err := r.noteGap(ctx, p, stretch); err != nil {
		return err
	}
	first := p.next.Offset
	past, err := r.readPast(ctx, p, first, stretch.Next-1)
	if err != nil {
		return err
	}
	for records := range slices.Chunk(stretch.Records, r.pace.chunk(maxStretchRecords)) {
		if records[0].Offset >= end.Reached() {
			break
		}
		if err := r.pace.wait(ctx, len(records)); err != nil {
			return err
		}
		if err := r.readRecords(ctx, past, records, end); err != nil {
			return err
		}
	}
	p.next = offsets.Cursor{Offset: stretch.Next}
	if end.Before(p.next) {
		p.next = end
	}
	r.advance(min(p.next.Offset, p.committed.Offset) - min(first, p.committed.Offset))
	return nil
}

// noteGap tells the offsets that retention or compaction has emptied from those of transaction markers.
func (r *reader) noteGap(ctx context.Context, p *partition, stretch kafka.Stretch) error {
	if int64(len(stretch.Records)) == stretch.Next-p.next.Offset || !p.isWhole() {
		return nil
	}
	if p.retention == nil || len(stretch.Records) == 0 {
		retention, err := r.fetcher.Retention(ctx, kafka.Place{Topic: p.Topic, Partition: p.Number})
		if err != nil {
			return err
		}
		p.retention = &retention
	}
	switch {
	case p.retention.Compacted:
		p.gap = "the topic is compacted"
	case p.retention.Start > p.next.Offset:
		p.gap = "messages expired while they were being read"
	}
	return nil
}

func (r *reader) readRecords(ctx context.Context, past *past, records []*kgo.Record, end offsets.Cursor) error {
	p := past.partition
	clear(r.rows)
	r.rows = r.rows[:0]
	for _, record := range records {
		decoded, err := r.pipeline.Decode(ctx, p.feed, record)
		if err != nil {
			return err
		}
		for i := range decoded {
			at := offsets.Cursor{Offset: record.Offset, Index: int32(i)}
			if at.Before(p.next) || !at.Before(end) {
				continue
			}
			r.rows = append(r.rows, sourceRow{history: past.historyOf(at)})
			s := &r.rows[len(r.rows)-1]
			s.Source = pipeline.Source{Decoded: decoded[i], Feed: p.feed, Record: record, Index: at.Index}
			if !at.Before(p.committed) {
				s.flags = mayBeUnapplied
			}
			if r.tracer != nil && r.tracer.matches(&s.Source) {
				s.flags |= isTraced
				if s.history.lastVerdict().isUnwritten() {
					s.flags |= isUnwritten
				}
			}
		}
	}
	if p.state != nil {
		return r.takeInOrder(ctx, p, r.rows)
	}
	return r.take(ctx, p, r.rows)
}

// isNeeded is false for a row that was not written, unless it is being traced.
func (s *sourceRow) isNeeded() bool {
	return s.history.isWritten() || s.flags&(isReplayed|isTraced) != 0 ||
		s.flags&mayBeUnapplied != 0 && s.history.lastVerdict() == nil
}

// take transforms rows together, so that a Lookup asks once for all, and spools their changes.
func (r *reader) take(ctx context.Context, p *partition, rows []sourceRow) error {
	defer r.pipeline.EndBatch()
	clear(r.outputs)
	r.outputs = r.outputs[:0]
	isFirstPass := true
	err := r.pipeline.Settle(ctx, func() (waiting bool) {
		for i := range rows {
			if s := &rows[i]; s.isNeeded() && (isFirstPass || s.IsWaiting()) {
				s.Outcome, r.outputs = r.pipeline.Transform(ctx, s.Source, r.outputs)
				waiting = waiting || s.IsWaiting()
			}
		}
		isFirstPass = false
		return waiting
	})
	if err != nil {
		return err
	}
	for i := range rows {
		r.explain(ctx, &rows[i])
		if err := r.spoolRow(ctx, p, &rows[i]); err != nil {
			return err
		}
	}
	return r.changes.endBatch(ctx)
}

func (r *reader) explain(ctx context.Context, s *sourceRow) {
	if s.flags&isTraced != 0 && r.tracer.Explain {
		s.steps = r.pipeline.Explain(ctx, s.Source)
	}
}

// spoolRow spools what a transformed row has done to the tables, if it was written.
func (r *reader) spoolRow(ctx context.Context, p *partition, s *sourceRow) error {
	if !s.isNeeded() {
		return nil
	}
	if s.flags&isTraced != 0 {
		r.tracer.add(p, s, r.changes.destinations(s))
	}
	latest := s.history.lastVerdict()
	switch {
	case s.flags&isReplayed != 0:
	case !s.history.isWritten() && (latest != nil || s.flags&mayBeUnapplied == 0):
		return r.changes.locate(ctx, p, s)
	case latest != nil && latest.isRejected && r.job.SQL.HasTables() && r.changes.overwrites:
		s.flags |= mayBeUnapplied // before a reset it was written, and since then older rows were
	case s.history.passes > 0 && s.history.last.FileVersion == "":
		s.flags |= isUnrecorded
	}
	return r.changes.add(ctx, p, s)
}
