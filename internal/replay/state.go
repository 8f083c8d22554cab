package replay

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/store"
)

// Where the chain keeps state, a batch is one letter. Its row sees the state as it is now, as a new row would.

// readTotal makes a letter's total the source row of what follows its window.
func (r *rereader) readTotal(feed int, c *candidate) {
	c.record = c.Record()
	if r.payload != nil {
		c.record.Value = r.payload
	}
	name, shape := r.reader.WindowOf(c.record)
	if shape == nil {
		c.obstacle = "the letter holds a total of " + name + ", and the job no longer has a Window of that name"
		return
	}
	if len(r.repair.targets) > len(r.repair.assignments) {
		c.obstacle = "the letter holds a window's total, which a new value or payload can repair, but a SQL patch cannot"
		return
	}
	decoder := format.New(format.Config{Name: format.JSON, Schema: shape, Coercer: r.repair.job.Pipeline.Coercer})
	for _, total := range decoder.Decode(c.record.Value, nil) {
		if total.Rejection == nil && !total.Filtered {
			total.Rejection = r.repair.assign(shape, &total.Row, r.repair.assignments)
		}
		c.sources = append(c.sources, pipeline.Source{Decoded: total, Feed: feed, Record: c.record, Window: name})
	}
}

// recall transforms a batch's letter, unless that has been done without state.
func (r *replayer) recall(ctx context.Context, storeDB db.Querier, batch []candidate) error {
	if r.rereader.reader.Memory == nil || batch[0].sources == nil {
		return nil
	}
	return r.rereader.transform(ctx, &batch[0], store.TransformState{Job: r.store.Name}.Loader(storeDB))
}

// remember keeps, in memory, the trace of a letter that has been replayed.
func (r *replayer) remember(done *round) {
	if memory := r.rereader.reader.Memory; memory != nil && len(done.replayed) > 0 {
		memory.Keep(done.candidates[0].trace)
	}
}

func (r *replayer) forgetState() {
	if memory := r.rereader.reader.Memory; memory != nil {
		memory.Forget()
	}
}

func (r *replayer) saveState(ctx context.Context, tx *db.Tx, done *round) error {
	memory := r.rereader.reader.Memory
	r.remember(done)
	if memory == nil {
		return nil
	}
	if err := (store.TransformState{Job: r.store.Name}).Save(ctx, tx, memory.Changes()); err != nil {
		return fmt.Errorf("save state: %w", err)
	}
	return nil
}
