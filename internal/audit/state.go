package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/transforms"
)

// A chain that keeps state is run from the partition's first message, one row at a time, on a state in memory.

// chainState is that of one partition.
type chainState struct {
	items map[chain.StateKey]chain.Cell
	// spooled has the windows as they were when their totals were last spooled. It is nil before the first time.
	spooled map[chain.StateKey]string
	// replays are those that the reading has yet to reach the time of.
	replays []store.Replay
	// totals counts those that have been spooled, and rejected has the ones that became letters, as JSON.
	totals   int32
	rejected map[string]bool
}

// whyStateIsLost is empty if the chain keeps no state, or if that can be worked out again.
func (v *verification) whyStateIsLost() string {
	for _, link := range v.job.Pipeline.Chain {
		spec, keeps := chain.StateOf(link)
		if !keeps {
			continue
		}
		for _, p := range v.partitions {
			if why := p.whyStateIsLost(spec); why != "" {
				return fmt.Sprintf("%s keeps state, which can be worked out only from all of %s, read once; but %s",
					link.Title(), p.Partition, why)
			}
		}
	}
	return ""
}

func (p *partition) whyStateIsLost(spec transforms.StateSpec) string {
	switch {
	case len(p.passes) == 0:
		return ""
	case !p.isWhole():
		return p.gap
	case p.passes[0].Generation != p.passes[len(p.passes)-1].Generation:
		return "the job's positions have been moved"
	case spec.Lifetime > 0 && time.Since(p.passes[0].StartedAt) > spec.Lifetime:
		return "the job has run for longer than the state's lifetime, so some of that may have expired"
	default:
		return ""
	}
}

// beginState reads what has happened beside the stream.
func (r *reader) beginState(ctx context.Context, p *partition) error {
	p.state = &chainState{items: map[chain.StateKey]chain.Cell{}, rejected: map[string]bool{}}
	for after := int64(0); after < r.before.replays[p.Partition]; {
		page, err := r.before.ReplaysAfter(ctx, r.dbs.Store, p.Partition, after, 0)
		if err != nil || len(page) == 0 {
			return err
		}
		p.state.replays = append(p.state.replays, page...)
		after = page[len(page)-1].Number
	}
	totals, err := r.before.RejectedTotals(ctx, r.dbs.Store, p.Partition)
	for _, total := range totals {
		p.state.rejected[total] = true
	}
	return err
}

// readWithState stops wherever a letter was replayed, as that has seen and changed the state of its time.
func (r *reader) readWithState(ctx context.Context, p *partition, end offsets.Cursor, lastReplay int64) error {
	for _, replayed := range p.state.replays {
		if replayed.Number <= p.lastReplay || replayed.Number > lastReplay {
			continue
		}
		then := offsets.Cursor{Offset: min(replayed.Position, end.Offset)}
		if err := r.readUpTo(ctx, p, then); err != nil {
			return err
		}
		if err := r.readReplays(ctx, p, replayed.Number, 0); err != nil {
			return err
		}
	}
	return r.readUpTo(ctx, p, end)
}

// takeInOrder is take for such a chain. A row that was filtered may have changed the state, and one that was rejected
// has not.
func (r *reader) takeInOrder(ctx context.Context, p *partition, rows []sourceRow) error {
	defer r.pipeline.EndBatch()
	memory := r.pipeline.Memory
	memory.Forget()
	for i := range rows {
		s := &rows[i]
		latest := s.history.lastVerdict()
		isPassedOver := s.history.passes == 0 && s.flags&(mayBeUnapplied|isReplayed) == 0
		isLeftOut := isPassedOver || latest != nil && latest.isRejected
		if isLeftOut && s.flags&isTraced == 0 {
			continue
		}
		outcome, trace, err := r.pipeline.Finish(ctx, p.state.load, s.Source)
		if err != nil {
			return err
		}
		s.Outcome = outcome
		r.explain(ctx, s)
		r.pipeline.TakeTrace()
		if outcome.Failure == nil && !isLeftOut {
			memory.Keep(trace)
		}
		if err := r.spoolRow(ctx, p, s); err != nil {
			return err
		}
	}
	for key, item := range memory.Changes() {
		key.Key = strings.Clone(key.Key) // it points into a message
		key.Item = strings.Clone(key.Item)
		p.state.items[key] = item
		if !item.Exists() {
			delete(p.state.items, key)
		}
	}
	return r.changes.endBatch(ctx)
}

func (s *chainState) load(_ context.Context, keys []chain.StateKey) (map[chain.StateKey]chain.Cell, error) {
	found := map[chain.StateKey]chain.Cell{}
	for _, key := range keys {
		if item, exists := s.items[key]; exists {
			found[key] = item
		}
	}
	return found, nil
}

// spoolTotals spools the windows of a partition that has been read. Those that were open before the tables were read
// may have grown or closed since, so only their keys are known.
func (r *reader) spoolTotals(ctx context.Context, p *partition) error {
	windows := chain.WindowsAmong(p.state.items)
	rows := make([]sourceRow, 0, len(windows))
	isLate := p.state.spooled != nil
	if !isLate {
		p.state.spooled = map[chain.StateKey]string{}
	}
	for _, key := range windows {
		window := p.state.items[key]
		if p.state.spooled[key] == string(window.Value) {
			continue
		}
		p.state.spooled[key] = string(window.Value)
		p.state.totals++
		total, err := r.pipeline.TotalOf(key, window.Value, 0)
		if err != nil {
			return err
		}
		total.Index = p.state.totals // which keeps them in the order of their ends
		s := sourceRow{Source: total, history: history{passes: 1}}
		isOpen := slices.ContainsFunc(r.watermarks, func(mark store.Watermark) bool {
			return mark.In() == p.Partition && mark.Name == key.Name && mark.Earliest <= window.Due
		})
		switch {
		case isOpen || isLate:
			s.flags = mayBeUnapplied | isInexact
		case p.state.rejected[string(total.Record.Value)]:
			s.flags = isInexact
			r.notes.add("A window's total became a letter, so its row was not checked.")
		}
		rows = append(rows, s)
	}
	for some := range slices.Chunk(rows, maxStretchRecords) {
		if err := r.takeInOrder(ctx, p, some); err != nil {
			return err
		}
	}
	return nil
}
