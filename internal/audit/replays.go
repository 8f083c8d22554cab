package audit

import (
	"context"
	"errors"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
)

// A row that has a letter is passed over where it stands in its partition. If a replay has written it, it is read from
// the letter or fetched, repaired as it was then, and spooled under its own offset.

// readReplays spools those of a partition up to a number that have not been spooled yet.
func (r *reader) readReplays(ctx context.Context, p *partition, upTo int64, flags flag) error {
	for p.lastReplay < upTo {
		page, err := r.before.ReplaysAfter(ctx, r.dbs.Store, p.Partition, p.lastReplay, p.from)
		if err != nil {
			return err
		}
		page = slices.DeleteFunc(page, func(replayed store.Replay) bool { return replayed.Number > upTo })
		if len(page) == 0 {
			p.lastReplay = upTo
			return nil
		}
		rows, count, err := r.repeat(ctx, p, page, flags)
		if err != nil {
			return err
		}
		if p.state != nil {
			err = r.takeInOrder(ctx, p, rows)
		} else {
			err = r.take(ctx, p, rows)
		}
		if err != nil {
			return err
		}
		p.lastReplay = page[count-1].Number
	}
	return nil
}

// repeat returns the source rows of the first replays of a page, and how many replays that is.
func (r *reader) repeat(
	ctx context.Context, p *partition, page []store.Replay, flags flag,
) (rows []sourceRow, count int, err error) {
	letters, err := r.lettersOf(ctx, p, page)
	if err != nil {
		return nil, 0, err
	}
	for i, l := range letters {
		replayed := &page[i]
		own := flags | isReplayed
		// Versions and --force aside, a replay writes nothing over a later row.
		if replayed.Offset < p.from || l.Lost {
			if !replayed.Forced && !r.changes.hasVersions {
				continue
			}
			own |= mayBeUnapplied | isOutOfOrder
		}
		if replayed.Forced {
			own |= isOutOfOrder
		}
		if l.Original == nil {
			if own&isOutOfOrder != 0 {
				r.notes.add("A replayed letter may have overwritten a row that was checked, and its message is gone.")
			}
			continue
		}
		sources, isExact, err := r.sourcesOf(ctx, replayed, l)
		if err != nil {
			return nil, 0, err
		}
		if !isExact {
			own |= isInexact
			r.notes.add("A letter was replayed with a repair that cannot be made again, so its row was not checked.")
		}
		for _, source := range sources {
			rows = append(rows, sourceRow{Source: source, flags: own})
			if r.tracer.has(p, &source) {
				rows[len(rows)-1].flags |= isTraced
			}
		}
	}
	return rows, len(letters), nil
}

// lettersOf returns a letter for each of the first replays, with its message if that can be had.
func (r *reader) lettersOf(ctx context.Context, p *partition, page []store.Replay) ([]*dlq.Letter, error) {
	ids := make([]string, len(page))
	for i := range page {
		ids[i] = page[i].LetterID
	}
	stored, err := r.before.Load(ctx, r.dbs.Store, ids)
	if err != nil {
		return nil, err
	}
	letters := make([]*dlq.Letter, len(page))
	for i, replayed := range page {
		letters[i] = &dlq.Letter{
			ID: replayed.LetterID, Partition: p.Partition, Offset: replayed.Offset, Index: replayed.Index,
			SourceRows: replayed.SourceRows, Size: -1,
		}
		if len(stored) > 0 && stored[0].ID == replayed.LetterID {
			letters[i] = stored[0]
			stored = stored[1:]
		}
		letters[i].Lost = p.isOfOtherLog(r.losses, dlq.GenerationOf(replayed.LetterID), replayed.Offset)
	}
	letters = dlq.WithinBytes(letters, dlq.MaxReadBytes)
	if err := r.before.LoadMessages(ctx, r.dbs.Store, letters); err != nil {
		return nil, err
	}
	return dlq.FetchMessages(ctx, r.fetcher, letters, dlq.MaxReadBytes)
}

// sourcesOf reports whether the rows are surely those that the replay made. If not, only their keys are likely to be.
func (r *reader) sourcesOf(
	ctx context.Context, replayed *store.Replay, l *dlq.Letter,
) (sources []pipeline.Source, isExact bool, err error) {
	action := ""
	if replayed.Repaired {
		action = replayed.ActionID
	}
	if r.repeater == nil || action != r.repeated {
		if err := r.prepareRepeater(ctx, action); err != nil {
			return nil, false, err
		}
	}
	sources, err = r.repeater.Sources(ctx, l)
	return sources, r.isRepeatable, err
}

// prepareRepeater takes the id of a replay with a repair, or "".
func (r *reader) prepareRepeater(ctx context.Context, action string) (err error) {
	var repair []byte
	if action != "" {
		repair, err = r.before.Repair(ctx, r.dbs.Store, action)
		if err != nil {
			return err
		}
	}
	r.repeated = action
	r.repeater, err = replay.NewRepeater(r.job.Options, repair)
	if errors.As(err, new(usage.Error)) { // it does not suit today's schema
		repair = nil
		r.repeater, err = replay.NewRepeater(r.job.Options, nil)
	}
	r.isRepeatable = err == nil && (action == "" || repair != nil && r.repeater.IsRepeatable())
	return err
}
