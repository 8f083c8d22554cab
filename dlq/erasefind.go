package dlq

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spillway/spillway/internal/usage"
)

// find works out the messages to erase, and counts their letters. It changes nothing.
func (e *eraser) find(ctx context.Context) error {
	selected := map[string]bool{}
	if err := e.findStored(ctx, e.Filter, selected); err != nil {
		return err
	}
	copies, err := e.findCopies(ctx)
	if err != nil {
		return err
	}
	if err := e.findByCopies(ctx, copies, selected); err != nil {
		return err
	}
	for id := range selected {
		for _, l := range copies[id] {
			e.addLikeness(l)
		}
		m := e.message(MessageID(id))
		m.selected = append(m.selected, id)
	}
	for id, earlier := range e.earlier {
		if !earlier.Finished {
			e.message(id)
		}
	}
	stored, err := e.findSharing(ctx, selected)
	if err != nil {
		return err
	}
	if err := e.findNameless(ctx, slices.Sorted(maps.Keys(stored))); err != nil {
		return err
	}
	e.count(stored)
	return nil
}

func (e *eraser) message(id string) *messageToErase {
	if e.messages[id] == nil {
		e.messages[id] = &messageToErase{}
	}
	return e.messages[id]
}

// findStored searches by itself, since SQL cannot see through escapes, nor into headers.
func (e *eraser) findStored(ctx context.Context, f Filter, selected map[string]bool) error {
	searches := f.Search != ""
	f.Search = ""
	walk, err := walkAll(ctx, e.DB, e.Store, f)
	if err != nil {
		return err
	}
	for {
		ids, err := walk.peek(ctx, e.DB, PageLetters)
		if err != nil || len(ids) == 0 {
			return err
		}
		walk.Pass(ids[len(ids)-1])
		if searches {
			ids, err = e.thoseWithText(ctx, ids)
			if err != nil {
				return err
			}
		}
		for _, id := range ids {
			selected[id] = true
		}
	}
}

func (e *eraser) thoseWithText(ctx context.Context, ids []string) (found []string, err error) {
	letters, err := e.Store.Load(ctx, e.DB, ids)
	if err != nil {
		return nil, err
	}
	for len(letters) > 0 {
		some := WithinBytes(letters, MaxReadBytes)
		if err := e.Store.LoadMessages(ctx, e.DB, some); err != nil {
			return nil, err
		}
		for _, l := range some {
			if e.search.isInLetter(l) {
				found = append(found, l.ID)
			}
		}
		clear(some) // lets their messages go
		letters = letters[len(some):]
	}
	return found, nil
}

// findCopies returns the ids of the copies that suit the filter, whatever has become of their letters. They have
// likenesses only if those are needed.
func (e *eraser) findCopies(ctx context.Context) (map[string][]likeness, error) {
	found := map[string][]likeness{}
	visit := func(c *letterCopy) {
		if !IsLetterID(c.id()) || !e.isOurs(c) || !c.suits(e.Filter, e.search) {
			return
		}
		known := found[c.id()]
		if e.likenesses != nil {
			known = append(known, c.likeness())
		}
		found[c.id()] = known
	}
	for _, table := range e.tables {
		if table.hasIDs() {
			if err := table.scan(ctx, true, visit); err != nil {
				return nil, err
			}
		}
	}
	for _, file := range e.files {
		if err := file.scan(ctx, visit); err != nil {
			return nil, err
		}
	}
	for _, topic := range e.topics {
		if err := e.scanTopic(ctx, topic, visit); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// isOurs tells the job's copies from those of other jobs that share the destination.
func (e *eraser) isOurs(c *letterCopy) bool {
	if IsLetterID(c.id()) {
		if _, known := e.partitions[prefixOf(c.id())]; known {
			return true
		}
	}
	return c.cells["job_id"] == strconv.FormatInt(e.queue.job.Letters.JobID, 10)
}

// findByCopies selects the purged letters, and the stored ones of which only a copy has the text of the search.
func (e *eraser) findByCopies(ctx context.Context, copies map[string][]likeness, selected map[string]bool) error {
	ids := slices.Sorted(maps.Keys(copies))
	ids = slices.DeleteFunc(append(ids, e.Filter.IDs...), func(id string) bool { return selected[id] })
	// A purged letter has no status.
	takesPurged := len(e.Filter.Statuses) == len(statuses)
	for chunk := range slices.Chunk(ids, PageLetters) {
		states, err := e.Store.States(ctx, e.DB, chunk)
		if err != nil {
			return err
		}
		rest := e.Filter
		rest.Search = ""
		rest.IDs = nil
		for _, id := range chunk {
			_, isStored := states[id]
			_, hasCopy := copies[id]
			switch {
			case isStored && hasCopy:
				rest.IDs = append(rest.IDs, id)
			case isStored:
			case !hasCopy:
				if err := e.checkPurged(ctx, id); err != nil {
					return err
				}
				if takesPurged && e.Filter.namesOnlyIDs() {
					selected[id] = true
				}
			case takesPurged:
				selected[id] = true
			}
		}
		if rest.IDs != nil {
			if err := e.findStored(ctx, rest, selected); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f Filter) namesOnlyIDs() bool {
	t := f.text
	return t.Stage+t.Code+t.Table+t.Cause+t.Since+t.Until+t.Search == ""
}

// checkPurged keeps a mistyped id from passing for a letter that has left no copy.
func (e *eraser) checkPurged(ctx context.Context, id string) (err error) {
	var known bool
	if IsLetterID(id) {
		known = e.isErased(id)
		if partition, ours := e.partitions[prefixOf(id)]; ours && !known {
			known, err = e.Store.WasPurged(ctx, e.DB, partition, id)
		}
	}
	if err == nil && !known {
		return usage.Errorf("the job has no letter with the id %q, and no copy of one", id)
	}
	return err
}

// findSharing completes the messages with their other letters, and returns how much of each stored one is erased.
// A row that was read again after a reset has a letter under another message's id, which is selected too.
func (e *eraser) findSharing(ctx context.Context, selected map[string]bool) (map[string]Erased, error) {
	stored := map[string]Erased{}
	for prefix, messages := range e.byPrefix() {
		partition, known := e.partitions[prefix]
		if !known {
			continue
		}
		letters, err := e.Store.LettersAt(ctx, e.DB, partition, offsetsOf(messages))
		if err != nil {
			return nil, err
		}
		// The index -1 stands for any row of the message.
		rows := map[SourceRow]bool{}
		rowOf := func(l *Letter, index int32) SourceRow { return SourceRow{l.Offset, l.SourceTime.UnixMilli(), index} }
		for _, l := range letters {
			if selected[l.ID] && l.SourceRows != TotalRows {
				rows[rowOf(l, l.Index)] = true
				rows[rowOf(l, -1)] = true
			}
		}
		for _, l := range letters {
			isRow := l.SourceRows != TotalRows
			switch id := MessageID(l.ID); {
			case selected[l.ID]:
			case isRow && rows[rowOf(l, l.Index)]:
				e.message(id).selected = append(e.message(id).selected, l.ID)
			case isRow && rows[rowOf(l, -1)], e.messages[id] != nil:
				e.message(id).sharing = append(e.message(id).sharing, l.ID)
			default:
				continue
			}
			stored[l.ID] = l.Erased
		}
	}
	return stored, nil
}

func (e *eraser) count(stored map[string]Erased) {
	for id, m := range e.messages {
		_, wasErased := e.earlier[id]
		for _, letter := range m.selected {
			erased, isStored := stored[letter]
			switch {
			case erased == LetterErased, !isStored && wasErased:
				e.Result.LeftAlone++
			case isStored:
				m.fresh++
			default:
				m.fresh++
				e.report.Purged++
			}
		}
		for _, letter := range m.sharing {
			if stored[letter] == NotErased {
				e.report.Sharing++
			}
		}
		e.Result.Selected += m.fresh
	}
	e.Result.Selected += e.nameless
	e.report.Purged += e.nameless
}
