package processor

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// closeWindows writes the totals of the worker's partitions, until none is due. A row's transaction only moves the
// watermark. Totals have transactions of their own, so that any number of windows can close at once.
func (w *worker) closeWindows(pollCtx, work context.Context) error {
	for more := true; more && !w.registration.pause.isOn(); {
		if err := w.letters.AwaitRoom(pollCtx); err != nil || pollCtx.Err() != nil {
			return err
		}
		var stop error
		inDoubt := false
		err := w.watch.Retry(work, "close windows", func(ctx context.Context) (err error) {
			if !w.takeTurn(ctx) {
				return ctx.Err()
			}
			defer w.endTurn()
			if inDoubt {
				if err := w.claimer.reclaim(ctx, w.ownPartitions()); err != nil {
					return err
				}
			}
			inDoubt = true
			t, err := w.closeSome(ctx, &more)
			if t != nil && err == nil {
				stop = t.stopsWith
			}
			return err
		})
		if err := w.pauseOrStop(stop, err); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) ownPartitions() []*partition {
	return slices.DeleteFunc(w.assignment.partitions(), func(p *partition) bool { return p.worker != w || p.isHeld() })
}

// closeSome does the next thing that windows need, and sets more unless there was none.
func (w *worker) closeSome(ctx context.Context, more *bool) (*transaction, error) {
	partitions := w.ownPartitions()
	*more = false
	if len(partitions) == 0 {
		return nil, nil
	}
	marks, err := w.state.Watermarks(ctx, w.db)
	if err != nil {
		return nil, fmt.Errorf("read windows: %w", err)
	}
	for _, mark := range marks {
		place := slices.IndexFunc(partitions, func(p *partition) bool { return p.id == mark.In() })
		if place < 0 || w.aggregators[mark.Name] == nil {
			continue
		}
		p := partitions[place]
		*more = mark.Earliest <= mark.At
		if *more {
			return w.writeTotals(ctx, p, mark)
		}
		*more, err = w.isOver(ctx, p, mark)
		if err != nil {
			return nil, err
		} else if *more {
			return nil, w.db.InTx(ctx, func(tx *db.Tx) error {
				if err := w.positions.Fence(ctx, tx, []offsets.Position{p.progress().Position}); err != nil {
					return err
				}
				return w.state.CloseAll(ctx, tx, mark)
			})
		}
	}
	for _, p := range partitions {
		if w.batchRun.isAtEnd(p) && !p.windowsClosed.Swap(true) {
			w.reviewDue.raise()
		}
	}
	return nil, nil
}

// isOver reports whether a partition's open windows should wait no longer. Silence is idleness only if Kafka
// says that there is nothing to read: it may also be an outage, or a pause.
func (w *worker) isOver(ctx context.Context, p *partition, mark store.Watermark) (bool, error) {
	if !w.job.Streaming || time.Since(p.activeAt) < w.aggregators[mark.Name].IdleTimeout() {
		return w.batchRun.isAtEnd(p), nil
	}
	logs, err := offsets.ReadLogs(ctx, w.admin, kafka.TopicsOf([]kafka.Partition{p.id}))
	if err != nil {
		return false, err
	}
	return p.progress().Next.Offset >= logs[p.id].End, nil
}

func (w *worker) writeTotals(ctx context.Context, p *partition, mark store.Watermark) (*transaction, error) {
	windows, err := w.state.Closed(ctx, w.db, mark, w.limit)
	if err != nil || len(windows) == 0 {
		return nil, err
	}
	position := p.progress()
	entries := make([]entry, len(windows))
	for i, window := range windows {
		total, err := w.reader.TotalOf(mark.StateKey, window.Content, position.Next.Offset)
		if err != nil {
			return nil, err
		}
		entries[i] = entry{
			partition: p,
			record:    total.Record,
			index:     -1 - int32((position.Totals+int64(i))%math.MaxInt32),
			after:     position.Next,
			epochs:    position.Epochs,
			source:    &total,
			window:    window.ID,
		}
	}
	t := newTransaction(w, entries)
	return t, w.commit(ctx, t)
}

// dropWindows deletes those whose totals the transaction holds.
func (t *transaction) dropWindows(ctx context.Context, tx *db.Tx) error {
	var ids []string
	for i := 0; i < len(t.entries) && t.entries[i].isTotal(); i++ {
		ids = append(ids, t.entries[i].window)
	}
	return t.state.Delete(ctx, tx, ids)
}

// warnOfOrphans names open windows that no transform of the job will close.
func (s *services) warnOfOrphans(ctx context.Context) error {
	marks, err := s.state.Watermarks(ctx, s.db)
	var names []string
	for _, mark := range marks {
		if s.aggregators[mark.Name] == nil && !slices.Contains(names, mark.Name) {
			names = append(names, mark.Name)
		}
	}
	if len(names) > 0 {
		s.log.Warn(
			"open windows are stored for a Window transform that the job no longer has; "+
				"to write their totals, add that transform again",
			"names", names)
	}
	return err
}
