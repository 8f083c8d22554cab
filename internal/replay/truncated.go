package replay

import (
	"context"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
)

const (
	maybeTruncated = "the source table has been truncated, and the message does not say whether it is from before that; " +
		compareFirst
	truncateTooLate = "the message is a TRUNCATE, which would now remove later rows too; " +
		"reset the job to its offset, or ignore the letter to keep the old rows"
)

// dropTruncated takes from the units of a batch the rows that a truncate would have removed. It returns, by their
// places in the batch, the screenings of the letters that it leaves nothing to write of.
func (r *replayer) dropTruncated(
	ctx context.Context, q db.Querier, batch []candidate, units []sink.Unit,
) (map[int]screening, error) {
	if r.force || !r.job.Pipeline.CopiesChanges() {
		return nil, nil //nolint:nilnil // no letter is settled
	}
	marks, err := r.store.Marks(ctx, q, []string{batch[0].Partition.Topic})
	if err != nil {
		return nil, err
	}
	settled := map[int]screening{}
	for i := range batch {
		c := &batch[i]
		side, mark := c.sideOf(marks)
		if side != store.Before && r.isTruncate(c) {
			settled[i] = screening{obstacle: truncateTooLate}
			continue
		}
		if side == store.After {
			continue
		}
		whole, goesElsewhere := r.history.reader.Reach(c.sources[0])
		// A history keeps the changes from before a truncate. So does a table of soft deletes, with the truncate's mark,
		// unless a later row of the key may be in another partition.
		emptied := []sqlsink.WriteMode{sqlsink.Mirror, sqlsink.SoftDelete}
		if side == store.Before && len(c.record.Key) > 0 && mark.Time() != 0 {
			units[i].DeletedAt = mark.Time()
			emptied = emptied[:1]
		}
		reach := pipeline.Reach(r.writer.InMode(c.Partition.Topic, whole, emptied...))
		goesElsewhere = goesElsewhere || len(reach) < len(whole)
		removed, kept := reach.Split(units[i].Rows)
		// A letter that still fails has no rows to judge. It is moot if the truncate emptied all that it could reach.
		allTargetsEmptied := len(reach) > 0 && !goesElsewhere && !r.job.Pipeline.SkipsTruncates()
		failsForNothing := c.Failure != nil && allTargetsEmptied
		switch {
		case side == store.UnknownSide && len(removed) > 0:
			settled[i] = screening{obstacle: maybeTruncated}
			units[i].Rows = nil
		case side == store.UnknownSide:
		case failsForNothing, len(removed) > 0 && len(kept) == 0:
			settled[i] = screening{superseded: true}
			units[i].Rows = nil
		default:
			units[i].Rows = kept
		}
	}
	return settled, nil
}

// isTruncate reports whether a letter has turned out to be a truncate that a sink would apply.
func (r *replayer) isTruncate(c *candidate) bool {
	if len(c.sources) == 0 || !c.sources[0].Truncate {
		return false
	}
	reach, _ := r.history.reader.Reach(c.sources[0])
	return len(reach) > 0
}

// sideOf places a letter by the latest truncate of its table. With none it is After.
func (c *candidate) sideOf(marks store.Marks) (store.Side, *store.Mark) {
	if len(c.sources) == 0 || c.sources[0].IsTombstone() {
		return store.After, nil
	}
	source := &c.sources[0]
	mark := marks.Find(c.Partition.Topic, source.Row.Table)
	switch {
	case mark == nil:
		return store.After, nil
	case mark.Partition == c.Partition && c.Offset < mark.Offset && dlq.GenerationOf(c.ID) <= mark.Generation:
		return store.Before, mark
	default:
		return mark.SideOf(c.Partition, source.Origin.Position), mark
	}
}
