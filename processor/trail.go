package processor

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// This file records the little that verify and trace cannot work out from the topic.

// saveTrail costs a transaction nothing if all its rows are written or become letters, except the first after a claim.
func (t *transaction) saveTrail(ctx context.Context, tx *db.Tx) error {
	if t.db.Settings.InMemory() {
		return nil
	}
	owner := t.registration.jobState.Job
	for i := range t.partitions {
		p := &t.partitions[i]
		if p.before.passBegun {
			continue
		}
		if err := owner.BeginPass(ctx, tx, p.before.Position, t.job.Setup.FileVersion); err != nil {
			return err
		}
		p.after.passBegun = true
	}
	if err := owner.CountFiltered(ctx, tx, t.filtered); err != nil {
		return fmt.Errorf("write spillway_filtered: %w", err)
	}
	return owner.SaveUnwritten(ctx, tx, t.unwritten)
}

// noteUnwritten takes in an entry that is filtered, or is rejected with no letter.
func (t *transaction) noteUnwritten(i int, isRejected bool) {
	e := &t.entries[i]
	reason := t.whyFiltered(i)
	if isRejected {
		reason = string(t.rejection(i).Code) + "; it was only logged"
	} else {
		if t.filtered == nil {
			t.filtered = map[store.FilterKey]int64{}
		}
		t.filtered[store.FilterKey{Partition: e.partition.id, Reason: reason}]++
	}
	// Reading the row again shows what the decoder and a chain with no state do.
	if isRejected || e.Reached == row.Sink || t.statefulRun != nil {
		t.unwritten = append(t.unwritten, store.Unwritten{
			Partition:  e.partition.id,
			Cursor:     e.cursor(),
			Generation: t.registration.jobState.Generation,
			Rejected:   isRejected,
			Reason:     reason,
		})
	}
}

func (t *transaction) whyFiltered(i int) string {
	e := &t.entries[i]
	unit := &t.units[i]
	switch {
	case e.truncates():
		return "the truncate had been applied already, or its table does not exist"
	case unit.Delivery == event.Redelivery && (unit.Skipped || t.rejection(i) != nil):
		return "the connector had sent the event before"
	case t.rejection(i) != nil:
		return pipeline.SkippedMalformed
	case unit.Skipped:
		return t.writer.WhySkipped(unit)
	default:
		return e.FilterReason
	}
}
