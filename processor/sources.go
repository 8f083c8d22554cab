package processor

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/store"
)

// longPause is how long a table must have had no event for the next to begin a new run of them.
const longPause = 10 * time.Minute

// change is what an entry keeps of its change event.
type change struct {
	// table is the source's, and empty if the event names none.
	table  string
	origin format.Origin
	// truncates is set only if a sink applies that.
	truncates                  bool
	isTombstone, hidesCascades bool
}

// sourceID is for an entry that has a record.
func (e *entry) sourceID() store.SourceID {
	id := store.SourceID{Partition: e.partition.id}
	if e.change != nil {
		id.Table = e.change.table
	}
	return id
}

// mayAddRows reports whether the entry may put a row into a table. That is also true of a row that has failed, because
// its letter may be replayed.
func (e *entry) mayAddRows() bool {
	if e.record == nil || e.isTotal() || e.change != nil && e.change.isTombstone {
		return false
	}
	return len(e.Rows) > 0 || e.Failure != nil && e.sourceID().Table != ""
}

func (e *entry) event() store.Event {
	place := store.Event{Offset: e.record.Offset, Timestamp: e.record.Timestamp.UnixMilli()}
	if e.change != nil {
		place.Position = e.change.origin.Position
	}
	return place
}

// Digest is that of the entry's rows.
func (e *entry) Digest() uint64 {
	hash := fnv.New64a()
	for _, out := range e.Rows {
		_, _ = fmt.Fprint(hash, out.Change, out.Values)
	}
	return hash.Sum64()
}

// bySource returns the places of each source table's entries.
func (t *transaction) bySource() map[store.SourceID][]int {
	asSent := map[store.SourceID][]int{}
	for i := range t.entries {
		if e := &t.entries[i]; e.mayAddRows() {
			asSent[e.sourceID()] = append(asSent[e.sourceID()], i)
		}
	}
	places := make(map[store.SourceID][]int, len(asSent))
	for id, own := range asSent {
		id.Table = store.SourceTable(id.Table)
		places[id] = own
	}
	return places
}

// markRedeliveries reads what is stored of the entries' source tables, and marks the events that were sent before.
func (t *transaction) markRedeliveries(ctx context.Context, tx *db.Tx) (err error) {
	if !t.job.Pipeline.CopiesChanges() {
		return nil
	}
	places := t.bySource()
	if len(places) == 0 {
		return nil
	}
	var topics, tables []string
	for id := range places {
		topics = append(topics, id.Topic)
		tables = append(tables, id.Table)
	}
	t.sources, err = t.registration.jobState.SourcesAmong(ctx, tx, distinct(topics), distinct(tables))
	if err != nil {
		return err
	}
	for id, own := range places {
		var source store.Source
		if stored := t.sources[id]; stored != nil {
			source = *stored
		}
		for _, i := range own {
			delivery := t.entries[i].advanceFurthest(&source)
			source.Last = t.entries[i].event()
			// A message with no key may go to any partition, and its first copy may have been lost
			// on its way to another one.
			if delivery == event.Redelivery && t.units[i].Keyless && t.hasOtherPartition(id) {
				delivery = event.PossibleRedelivery
			}
			t.units[i].Delivery = delivery
		}
	}
	return nil
}

func (t *transaction) hasOtherPartition(id store.SourceID) bool {
	for other := range t.sources {
		if other.Topic == id.Topic && other.Table == id.Table && other.Number != id.Number {
			return true
		}
	}
	return id.Number > 0
}

// advanceFurthest must be called before the entry becomes the source's last event.
func (e *entry) advanceFurthest(source *store.Source) event.Delivery {
	if e.change == nil {
		return event.FirstDelivery
	}
	if e.record.Offset <= source.Last.Offset { // after a reset, which asks for the events again
		source.Furthest = format.Furthest{}
	}
	return source.Furthest.Advance(e.change.origin, e)
}

// noteSources records, for the truncates to come, how far each source table has got and where its rows have gone.
func (t *transaction) noteSources(ctx context.Context, txs sink.Txs) (err error) {
	if t.sources == nil {
		return nil
	}
	changed := map[store.SourceID]*store.Source{}
	for id, own := range t.bySource() {
		source := t.sources[id]
		if source == nil {
			source = &store.Source{Since: t.entries[own[0]].record.Offset, Last: t.entries[own[0]].event()}
		}
		for _, i := range own {
			t.entries[i].advanceFurthest(source)
			advance(source, t.entries[i].event())
			if t.units[i].Cascaded {
				source.LastCascade = t.entries[i].record.Offset
			}
			source.Targets, err = t.writer.AppendTables(ctx, txs.Rows, source.Targets, &t.units[i])
			if err != nil {
				return err
			}
		}
		source.Furthest.Seal()
		changed[id] = source
	}
	if err := t.registration.jobState.SaveSources(ctx, txs.Store, changed); err != nil {
		return fmt.Errorf("write spillway_source_progress: %w", err)
	}
	return nil
}

// advance takes in a source's next event.
func advance(source *store.Source, next store.Event) {
	switch {
	case next.Offset < source.Since: // after a reset
		source.Since = 0
		source.Earlier = nil
	case next.Offset > source.Last.Offset && next.Timestamp-source.Last.Timestamp > longPause.Milliseconds():
		source.Since = next.Offset
		source.Earlier = new(source.Last)
	}
	source.Last = next
}

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}
