package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Canal and Maxwell send DDL among the rows, and Debezium has a topic for it. Either way it is stored, and Prepare
// reads a source table's history from there when a row's fields, the table or that topic have changed.

// renameLookup is a row for which Prepare must read the history.
type renameLookup struct {
	to     *target
	shape  *row.Schema
	source string
	place  event.Place
	// server is Debezium's topic of schema changes, or empty.
	server string
	// aheadUntil, unless zero, is how far to read the first partition of the row's topic, whose member may be behind.
	aheadUntil time.Time
	// expected are new fields that may be old ones renamed.
	expected []string
	// mayLackKey is set if the source's cascades must be looked at too.
	mayLackKey bool
}

const (
	// A row can reach Kafka just before the statement that came before it, as they go to different partitions.
	// If an event is younger than justSent, a lookup waits alterPatience for one that explains it.
	justSent      = time.Minute
	alterPatience = 5 * time.Second
	alterPause    = 250 * time.Millisecond
)

// hearAlters stores the statements that the batch's events report. They are also kept for Prepare, since the batch is
// rolled back before its table is altered. Any news of DDL makes the histories stale.
func (w *Writer) hearAlters(ctx context.Context, tx *db.Tx, units []sink.Unit) error {
	var alters []event.Alter
	hasDDLAmongRows := false
	for i := range units {
		origin := units[i].Event
		if origin.HasAlter() {
			alters = append(alters, origin.Alter())
		}
		hasDDLAmongRows = hasDDLAmongRows || origin != nil && origin.HasDDLAmongRows
	}
	news := ddlNews{watched: w.sink.schemaTopics.growth.Load(), stored: w.news.stored}
	if alters != nil && tx != nil {
		if err := w.sink.options.Store.SaveAlters(ctx, tx, alters); err != nil {
			return fmt.Errorf("write spillway_renames: %w", err)
		}
	}
	if (hasDDLAmongRows || alters != nil) && tx != nil { // another partition may have had a statement
		var err error
		news.stored, err = w.sink.options.Store.CountAlters(ctx, tx)
		if err != nil {
			return fmt.Errorf("read spillway_renames: %w", err)
		}
	}
	if news != w.news {
		for _, t := range w.router.targets {
			clear(t.searched)
		}
	}
	w.news = news
	w.heard = alters
	return nil
}

// ddlNews counts the messages of the watched topics, and the stored statements.
type ddlNews struct{ watched, stored int64 }

// askForHistory reports whether the row must wait for a lookup. A table that the job has made follows every step, so
// any new shape needs one. Another table only does if the fields and its columns differ.
func (w *Writer) askForHistory(o *op, shape, written *row.Schema) bool {
	t := o.to
	origin := o.unit.Event
	mayPrepare := !t.sink.isDryRun && !t.sink.options.AllOrNothing
	if !origin.MayBeMySQL() || origin.Table == "" || !mayPrepare {
		return false
	}
	id := sourceShape{source: origin.Table, shape: shape}
	b := o.binding
	differs := (b.addable != nil || b.unfilled != nil) && t.evolves()
	needsHistory := t.inferred || differs || !t.Hidden.IsEmpty() || t.historyOf(origin) != nil
	if !needsHistory || t.searched[id] && !t.mayHaveBeenEmptied(origin) {
		return false
	}
	isAsked := func(other renameLookup) bool {
		return other.to == t && other.shape == shape && other.source == origin.Table
	}
	if slices.ContainsFunc(w.lookups, isAsked) {
		return true
	}
	lookup := renameLookup{
		to:         t,
		shape:      shape,
		source:     strings.Clone(origin.Table),
		place:      origin.Place.Clone(),
		server:     strings.Clone(origin.Server),
		mayLackKey: t.inferred && len(t.table.ForeignKeys) == 0 && t.needsCascades(origin),
	}
	if origin.HasDDLAmongRows && o.unit.Partition != 0 && (differs || len(t.searched) > 0) {
		lookup.aheadUntil = o.unit.Record.Timestamp.Add(alterPatience)
	}
	mayLackColumn := b.unfilled != nil || !t.Hidden.IsEmpty()
	if mayLackColumn && time.Since(time.UnixMilli(origin.Place.Position.SentAt)).Abs() < justSent {
		for _, position := range b.addable {
			lookup.expected = append(lookup.expected, sourceName(written.Field(position)))
		}
	}
	w.lookups = append(w.lookups, lookup)
	return true
}

type sourceShape struct {
	source string
	shape  *row.Schema
}

// lookUpHistories runs outside any transaction.
func (w *Writer) lookUpHistories(ctx context.Context, dbs sink.Databases) error {
	lookups := w.lookups
	w.lookups = nil
	if lookups == nil {
		return nil
	}
	if err := w.sink.options.Store.SaveAlters(ctx, dbs.Store, w.heard); err != nil {
		return fmt.Errorf("write spillway_renames: %w", err)
	}
	say := sync.OnceFunc(func() { w.sink.log.Info("a row has a new field; waiting for the ALTER TABLE that explains it") })
	err := retry.Poll(ctx, alterPause, alterPatience, func() (bool, error) {
		areExplained, err := w.sink.readAlters(ctx, dbs.Store, lookups)
		if !areExplained && err == nil {
			say()
		}
		return areExplained || err != nil, err
	})
	if err != nil {
		return err
	}
	for i := range lookups {
		lookup := &lookups[i]
		t := lookup.to
		if err := t.refuseLostCascade(lookup.source); err != nil && lookup.mayLackKey {
			return err
		}
		if err := t.catchUp(ctx, dbs, lookup); err != nil {
			return err
		}
		if t.searched == nil || len(t.searched) >= maxBindings+len(lookups) {
			t.searched = map[sourceShape]bool{}
		}
	}
	for _, lookup := range lookups {
		lookup.to.searched[sourceShape{source: lookup.source, shape: lookup.shape}] = true
	}
	return nil
}

// readAlters stores the statements that Kafka has for some lookups, and reports whether none is still expected.
func (s *Sink) readAlters(ctx context.Context, store *db.Pool, lookups []renameLookup) (areExplained bool, err error) {
	areExplained = true
	hasMessages := map[string]bool{}
	for _, lookup := range lookups {
		feed := lookup.to.Feed
		if _, isRead := hasMessages[lookup.server]; !isRead && lookup.server != "" {
			hasMessages[lookup.server], err = s.readSchemaTopic(ctx, store, feed, lookup.server)
			if err != nil {
				return false, err
			}
		}
		mayBeLate := hasMessages[lookup.server]
		if !lookup.aheadUntil.IsZero() {
			mayBeLate = true
			from, err := s.options.Store.NextOffset(ctx, store, kafka.Partition{Topic: lookup.place.Topic})
			if err != nil {
				return false, err
			}
			if _, err := s.readDDL(ctx, store, feed, lookup.place.Topic, from, lookup.aheadUntil); err != nil {
				return false, err
			}
		}
		if mayBeLate && lookup.expected != nil {
			alters, err := s.options.Store.Alters(ctx, store, lookup.source)
			if err != nil {
				return false, err
			}
			areExplained = areExplained && slices.ContainsFunc(alters, lookup.isExplainedBy)
		}
	}
	return areExplained, nil
}

func (l *renameLookup) isExplainedBy(alter event.Alter) bool {
	return slices.ContainsFunc(alter.Renames, func(rename event.Rename) bool {
		return slices.ContainsFunc(l.expected, func(name string) bool { return strings.EqualFold(name, rename.To) })
	})
}

// isOfOtherConnector reports whether a statement is about another server's table of the same name.
func (t *target) isOfOtherConnector(alter event.Alter, lookup *renameLookup) bool {
	if t.sink.options.Source.Feeds[t.Feed].Format.Name == format.CanalJSON {
		return alter.Place.Topic != lookup.place.Topic
	}
	return alter.Server != "" && lookup.server != "" && alter.Server != lookup.server
}

// catchUp reads a history. If the table has come further than its mark says, it stores a new one. It then holds the
// schema lock, so that no member adds a column under a name that the mark has passed.
func (t *target) catchUp(ctx context.Context, dbs sink.Databases, lookup *renameLookup) error {
	isAhead, err := t.readHistory(ctx, dbs.Store, dbs.Rows, lookup)
	if err != nil || !isAhead {
		return err
	}
	return dbs.Rows.WithSchemaLock(ctx, func(locked *db.Tx) error {
		table, err := t.sink.catalog.Describe(ctx, locked, t.Table)
		if err != nil {
			return err
		}
		if !table.Equal(t.table) {
			return nil // the next Write sees that too, and asks again
		}
		store := storeUnder(dbs, locked)
		if isAhead, err := t.readHistory(ctx, store, locked, lookup); err != nil || !isAhead {
			return err
		}
		return t.sink.options.Store.SaveRenameMark(ctx, store, t.Table, lookup.source, *t.lastHistory.mark)
	})
}

// storeUnder returns the way to the bookkeeping for one who holds the schema lock, and with it a connection.
func storeUnder(dbs sink.Databases, locked *db.Tx) db.Querier {
	if dbs.Rows == dbs.Store {
		return locked
	}
	return dbs.Store
}

// followsEveryStep is false for a table with several sources, as each of those takes its steps at another time.
func (t *target) followsEveryStep() bool { return t.inferred && !t.hasSeveralSources }

// readHistory renews what the target knows of a source, and reports whether its mark is not the stored one.
// Without rows, it does not look whether the table has been emptied.
func (t *target) readHistory(
	ctx context.Context, store, rows db.Querier, lookup *renameLookup,
) (isAhead bool, err error) {
	h := &sourceHistory{
		source: lookup.source, readAt: time.Now(), fits: map[*row.Schema]schema.Fit{},
		renamed: map[shapeAt]*row.Schema{}, leaks: map[shapeAt]*row.Rejection{},
	}
	if t.inferred {
		h.mark, err = t.sink.options.Store.RenameMark(ctx, store, t.Table, h.source)
		if err == nil && !t.hasSeveralSources {
			t.hasSeveralSources, err = t.sink.options.Store.HasOtherMark(ctx, store, t.Table, h.source)
		}
		if err != nil {
			return false, err
		}
	}
	// The statements are read after the mark, so they include its own.
	alters, err := t.sink.options.Store.Alters(ctx, store, h.source)
	if err != nil {
		return false, err
	}
	alters = slices.DeleteFunc(alters, func(alter event.Alter) bool { return t.isOfOtherConnector(alter, lookup) })
	if err := t.chooseLife(ctx, rows, h, alters, lookup.place); err != nil {
		return false, err
	}
	h.History = schema.NewHistory(h.life, t.followsEveryStep())
	hasColumn := func(name string) bool {
		position := findField(lookup.shape, name)
		isTransformed := position >= 0 && !hasSourcesName(lookup.shape.Field(position))
		return t.columnNamed(name) >= 0 && !isTransformed
	}
	var start int
	switch {
	case h.mark != nil:
		start = h.PointOfMark(*h.mark)
	case t.inferred:
		start = h.PointOfTable(hasColumn, h.pointOf(lookup.shape, lookup.place))
	default:
		start = h.PointOfTable(hasColumn, len(h.Steps))
	}
	h.reached = h.Advance(start, hasColumn)
	isAhead = t.inferred && (h.mark == nil || h.reached > start)
	switch {
	case isAhead && len(h.Steps) == 0:
		h.mark = &schema.Mark{Place: lookup.place}
		if h.life.Begin != nil && lookup.place.Compare(*h.life.Begin) <= 0 {
			h.mark.Place = *h.life.Begin
		}
	case isAhead:
		h.mark = new(h.MarkOf(h.reached))
	}
	if t.histories == nil {
		t.histories = map[string]*sourceHistory{}
	}
	t.histories[h.source] = h
	t.lastHistory = h
	return isAhead, nil
}

// isOvertaken reports whether another member has moved the mark by which a change was worked out.
func (s *Sink) isOvertaken(ctx context.Context, store db.Querier, change *pendingChange) (bool, error) {
	h := change.history
	if h == nil || h.mark == nil {
		return false, nil
	}
	stored, err := s.options.Store.RenameMark(ctx, store, change.to.Table, h.source)
	return stored == nil || *stored != *h.mark, err
}
