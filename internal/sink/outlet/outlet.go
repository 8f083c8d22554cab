// Package outlet is the sinks that are not SQL. They get only the rows that SQL has accepted, and
// acknowledge them before the transaction commits, so their delivery is at least once.
package outlet

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// outlet is one sink. It is shared by all workers.
type outlet interface {
	verify(ctx context.Context) error
	newParcel() parcel
	close()
}

// parcel is one worker's rows for one outlet.
type parcel interface {
	// add takes a unit's next row, or says why it could not be sent. Before is an update's old image, if it has one.
	add(ctx context.Context, from source, r row.Row, before *row.Row) (*row.Rejection, error)
	// send returns once the rows of the accepted units have been acknowledged.
	send(ctx context.Context, accepted func(unit int) bool) error
	reset()
}

// source is where a row comes from.
type source struct {
	unit      int
	topic     string
	partition int32
}

// Outlets is all of a job's.
type Outlets struct {
	job *config.Job
	// bySink is nil for a Jdbc sink.
	bySink []outlet
}

// Open connects to nothing yet.
func Open(j *config.Job, stdout io.Writer) (*Outlets, error) {
	o := &Outlets{job: j, bySink: make([]outlet, len(j.Sinks))}
	screen := &screen{to: stdout, busy: make(chan struct{}, 1)}
	for i, settings := range j.Sinks {
		switch {
		case settings.Console != nil:
			o.bySink[i] = console{Console: settings.Console, screen: screen}
		case settings.Assert != nil:
			o.bySink[i] = newAsserter(j, settings.Assert)
		case settings.Kafka != nil:
			producer, err := newProducer(j, settings.Kafka)
			if err != nil {
				o.Close()
				return nil, fmt.Errorf("the Kafka sink's kafka.config: %w", err)
			}
			o.bySink[i] = producer
		}
	}
	return o, nil
}

// Verify checks that rows could be sent, and sends none.
func (o *Outlets) Verify(ctx context.Context) error {
	for _, each := range o.bySink {
		if each != nil {
			if err := each.verify(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close releases connections.
func (o *Outlets) Close() {
	for _, each := range o.bySink {
		if each != nil {
			each.close()
		}
	}
}

// Batch is one worker's rows for every outlet.
type Batch struct {
	job     *config.Job
	parcels []parcel
}

// NewBatch returns a Batch for one goroutine.
func (o *Outlets) NewBatch() *Batch {
	b := &Batch{job: o.job}
	if slices.ContainsFunc(o.bySink, func(each outlet) bool { return each != nil }) {
		b.parcels = make([]parcel, len(o.bySink))
	}
	for i, each := range o.bySink {
		if each != nil {
			b.parcels[i] = each.newParcel()
		}
	}
	return b
}

// Pack encodes the units' rows. It rejects a unit with one that could not be sent, before SQL sees any of it.
func (b *Batch) Pack(ctx context.Context, units []sqlsink.Unit) error {
	if b.parcels == nil {
		return nil
	}
	for _, p := range b.parcels {
		if p != nil {
			p.reset()
		}
	}
	for i := range units {
		unit := &units[i]
		for k := 0; k < len(unit.Rows) && unit.Rejection == nil; k++ {
			out := &unit.Rows[k]
			if b.parcels[out.Sink] == nil {
				continue
			}
			var err error
			unit.Rejection, err = b.parcels[out.Sink].add(ctx, source{i, unit.Topic, unit.Partition}, out.Row, oldImage(unit.Rows[:k], out))
			if err != nil {
				return err
			} else if unit.Rejection != nil {
				unit.RejectedBy = b.job.Sinks[out.Sink].Plugin()
			}
		}
	}
	return nil
}

func oldImage(earlier []chain.Output, of *chain.Output) *row.Row {
	if of.Change != row.UpdateAfter {
		return nil
	}
	found := slices.IndexFunc(earlier, func(out chain.Output) bool { return out.Sink == of.Sink && out.Change == row.UpdateBefore })
	if found < 0 {
		return nil
	}
	return &earlier[found].Row
}

// Send sends the packed rows of those units that have no verdict. They may be only the first of those packed.
func (b *Batch) Send(ctx context.Context, units []sqlsink.Unit) error {
	accepted := func(unit int) bool { return unit < len(units) && units[unit].Rejection == nil && !units[unit].Skipped }
	for _, p := range b.parcels {
		if p != nil {
			if err := p.send(ctx, accepted); err != nil {
				return err
			}
		}
	}
	return nil
}
