package processor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/sink"
)

// longPause is how long a table must have had no event for the next to begin a new run of them.
const longPause = 10 * time.Minute

// change is what an entry keeps of its change event.
type change struct {
	// table is the source's, and empty if the event names none.
	table    string
	position format.Position
	// truncates is set only if a sink applies that.
	truncates                  bool
	isTombstone, hidesCascades bool
}

// sourceID is for an entry that has a record.
func (e *entry) sourceID() books.SourceID {
	id := books.SourceID{Partition: e.partition.id}
	if e.change != nil {
		id.Table = e.change.table
	}
	return id
}

// mayAddRows is also true of a row that has failed, as its letter may be replayed.
func (e *entry) mayAddRows() bool {
	if e.record == nil || e.isTotal() || e.change != nil && e.change.isTombstone {
		return false
	}
	return len(e.Rows) > 0 || e.Failure != nil && e.sourceID().Table != ""
}

func (e *entry) event() books.Event {
	event := books.Event{Offset: e.record.Offset, Timestamp: e.record.Timestamp.UnixMilli()}
	if e.change != nil {
		event.Position = e.change.position
	}
	return event
}

// noteSources records, for the truncates to come, how far each source table has got and where its rows have gone.
func (l *lane) noteSources(ctx context.Context, txs sink.Txs, t *transaction) error {
	if !l.m.job.CopiesChanges() {
		return nil
	}
	places := map[books.SourceID][]int{}
	for i := range t.entries {
		if e := &t.entries[i]; e.mayAddRows() {
			places[e.sourceID()] = append(places[e.sourceID()], i)
		}
	}
	if len(places) == 0 {
		return nil
	}
	var topics, tables []string
	for id := range places {
		topics = append(topics, id.Topic)
		tables = append(tables, books.SourceTable(id.Table))
	}
	stored, err := l.m.books.SourcesAmong(ctx, txs.Books, distinct(topics), distinct(tables))
	if err != nil {
		return err
	}
	changed := map[books.SourceID]*books.Source{}
	for id, own := range places {
		id.Table = books.SourceTable(id.Table)
		source := stored[id]
		for _, i := range own {
			source = advanced(source, t.entries[i].event())
			source.Targets, err = l.writer.AppendTables(ctx, txs.Rows, source.Targets, &t.units[i])
			if err != nil {
				return err
			}
		}
		changed[id] = source
	}
	if err := l.m.books.SaveSources(ctx, txs.Books, changed); err != nil {
		return fmt.Errorf("write spillway_source_progress: %w", err)
	}
	return nil
}

// advanced takes in a source's next event. The source is nil for its first.
func advanced(source *books.Source, next books.Event) *books.Source {
	switch {
	case source == nil:
		source = &books.Source{Since: next.Offset}
	case next.Offset < source.Since: // after a reset
		source.Since = 0
		source.Earlier = nil
	case next.Offset > source.Last.Offset && next.Timestamp-source.Last.Timestamp > longPause.Milliseconds():
		source.Since = next.Offset
		source.Earlier = new(source.Last)
	}
	source.Last = next
	return source
}

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}
