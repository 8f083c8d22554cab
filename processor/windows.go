package processor

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store/state"
	"github.com/spillway/spillway/offsets"
)

// windowInterval is how soon a closed window's total is written. A row's transaction only moves the watermark;
// totals have transactions of their own, so that any number of windows can close at once.
const windowInterval = 250 * time.Millisecond

// closeWindows writes the totals of the lane's partitions, until none is due.
func (l *worker) closeWindows(pollCtx, work context.Context) error {
	for more := true; more && !l.m.pause.isOn(); {
		if err := l.m.letters.AwaitRoom(pollCtx); err != nil || pollCtx.Err() != nil {
			return err
		}
		var stop error
		inDoubt := false
		err := l.m.watch.Retry(work, "close windows", func(ctx context.Context) (err error) {
			if !l.takeTurn(ctx) {
				return ctx.Err()
			}
			defer l.endTurn()
			if inDoubt {
				if err := l.m.reclaim(ctx, l.partitions()); err != nil {
					return err
				}
			}
			inDoubt = true
			t, err := l.closeSome(ctx, &more)
			if t != nil && err == nil {
				stop = t.stop
			}
			return err
		})
		if err := l.stopReason(stop, err); err != nil {
			return err
		}
	}
	return nil
}

func (l *worker) partitions() []*partition {
	return slices.DeleteFunc(l.m.ownedPartitions(), func(p *partition) bool { return p.worker != l })
}

// closeSome does the next thing that windows need, and sets more unless there was none.
func (l *worker) closeSome(ctx context.Context, more *bool) (*transaction, error) {
	partitions := l.partitions()
	*more = false
	if len(partitions) == 0 {
		return nil, nil
	}
	marks, err := l.m.state.Watermarks(ctx, l.m.db)
	if err != nil {
		return nil, fmt.Errorf("read windows: %w", err)
	}
	for _, mark := range marks {
		place := slices.IndexFunc(partitions, func(p *partition) bool { return p.id == mark.In() })
		if place < 0 || l.m.aggregators[mark.Name] == nil {
			continue
		}
		p := partitions[place]
		*more = mark.Earliest <= mark.At
		if *more {
			return l.writeTotals(ctx, p, mark)
		}
		*more, err = l.isOver(ctx, p, mark)
		if err != nil {
			return nil, err
		} else if *more {
			return nil, l.m.db.InTx(ctx, func(tx *db.Tx) error {
				if err := l.m.positions.Fence(ctx, tx, []offsets.Position{p.progress().Position}); err != nil {
					return err
				}
				return l.m.state.CloseAll(ctx, tx, mark)
			})
		}
	}
	for _, p := range partitions {
		if l.m.isAtEnd(p) && !p.windowsClosed.Swap(true) {
			l.m.reviewDue.raise()
		}
	}
	return nil, nil
}

func (m *Member) isAtEnd(p *partition) bool {
	return !m.job.Streaming && p.progress().Next.Offset >= m.ends[p.id]
}

// isOver reports whether a partition's open windows should wait no longer. Silence is idleness only if Kafka
// says that there is nothing to read: it may also be an outage, or a pause.
func (l *worker) isOver(ctx context.Context, p *partition, mark state.Watermark) (bool, error) {
	if !l.m.job.Streaming || time.Since(p.activeAt) < l.m.aggregators[mark.Name].IdleTimeout() {
		return l.m.isAtEnd(p), nil
	}
	logs, err := offsets.ReadLogs(ctx, l.m.admin, kafka.TopicsOf([]kafka.Partition{p.id}))
	if err != nil {
		return false, err
	}
	return p.progress().Next.Offset >= logs[p.id].End, nil
}

func (l *worker) writeTotals(ctx context.Context, p *partition, mark state.Watermark) (*transaction, error) {
	windows, err := l.m.state.Closed(ctx, l.m.db, mark, l.limit)
	if err != nil || len(windows) == 0 {
		return nil, err
	}
	position := p.progress()
	entries := make([]entry, len(windows))
	for i, window := range windows {
		total, err := l.reader.TotalOf(mark.StateKey, window.Content, position.Next.Offset)
		if err != nil {
			return nil, err
		}
		entries[i] = entry{
			partition: p, record: total.Record, index: -1 - int32((position.Totals+int64(i))%math.MaxInt32), after: position.Next,
			epochs: position.Epochs, source: &total, window: window.ID,
		}
	}
	t := newTransaction(l.m, entries)
	return t, l.land(ctx, t)
}

// dropWindows deletes those whose totals the transaction holds.
func (t *transaction) dropWindows(ctx context.Context, tx *db.Tx) error {
	var ids []string
	for i := 0; i < len(t.entries) && t.entries[i].isTotal(); i++ {
		ids = append(ids, t.entries[i].window)
	}
	return t.m.state.Delete(ctx, tx, ids)
}

// warnOfOrphans names open windows that no transform of the job will close.
func (m *Member) warnOfOrphans(ctx context.Context) error {
	marks, err := m.state.Watermarks(ctx, m.db)
	var names []string
	for _, mark := range marks {
		if m.aggregators[mark.Name] == nil && !slices.Contains(names, mark.Name) {
			names = append(names, mark.Name)
		}
	}
	if len(names) > 0 {
		m.log.Warn("open windows are stored for a Window that the job no longer has; their totals are written only if it comes back", "names", names)
	}
	return err
}
