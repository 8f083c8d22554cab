package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/row"
)

// Tables that change events fill are copies, and their rows come in no order that a foreign key between them could
// rely on. This file finds those keys, and refuses what cannot be right. unchecked.go writes with them off.

// referencesAge is how long the keys that point at a table are remembered. Its own description does not show them.
const referencesAge = time.Minute

// keyMap is the foreign keys around the job's tables. It never changes.
type keyMap struct {
	schemas []string
	readAt  time.Time
	// byTable has each key under the folded names of both its tables.
	byTable map[row.TableName][]link
}

// link is a foreign key, and what the job has to do with it.
type link struct {
	db.Reference
	// copied is set if change events fill both tables, and ignored if the child's sink has foreign_keys = IGNORE.
	copied, ignored bool
}

func (l link) String() string {
	return fmt.Sprintf("the foreign key from %s to %s", l.Child.Name, l.Parent.Name)
}

func folded(name row.TableName) row.TableName {
	return row.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
}

// copies is what a Sink knows of the tables that it copies.
type copies struct {
	mu   sync.Mutex
	keys *keyMap
	// known has the targets that are known at start, by their folded full names, and schemas those that the job file leads
	// to.
	known   map[row.TableName][]filler
	schemas []string
	// partitions has the count of each topic of change events. Only a job and its check know them.
	partitions map[string]int32
}

// filler is a sink's writing of one feed to a table.
type filler struct {
	sink *Settings
	feed *pipeline.Feed
}

// maySuspendKeys is false for most jobs of plain messages, which so pay nothing.
func (s *Sink) maySuspendKeys() bool {
	return slices.ContainsFunc(s.options.Sinks, func(owner *Settings) bool {
		return owner != nil && (owner.ForeignKeys == IgnoreKeys || owner.ForeignKeys == "" && s.options.Source.HasChanges())
	})
}

// NotePartitions tells the sink of some of the job's partitions.
func (s *Sink) NotePartitions(partitions []kafka.Partition) {
	s.copies.mu.Lock()
	defer s.copies.mu.Unlock()
	if s.copies.partitions == nil {
		s.copies.partitions = map[string]int32{}
	}
	for _, p := range partitions {
		if s.hasChanges(p.Topic) {
			s.copies.partitions[p.Topic] = max(s.copies.partitions[p.Topic], p.Number+1)
		}
	}
}

// keysAround returns a map that covers some locked targets.
func (s *Sink) keysAround(ctx context.Context, tx *db.Tx, targets []*target) (*keyMap, error) {
	s.copies.mu.Lock()
	keys := s.copies.keys
	s.copies.mu.Unlock()
	var schemas []string
	isCurrent := keys != nil && time.Since(keys.readAt) < referencesAge
	for _, t := range targets {
		name, err := t.fullName(ctx, tx)
		if err != nil {
			return nil, err
		}
		if name.Name != "" {
			schemas = append(schemas, name.Schema)
			isCurrent = isCurrent && slices.Contains(keys.schemas, name.Schema) &&
				keys.countFrom(name) >= len(t.table.ForeignKeys)
		}
	}
	if isCurrent {
		return keys, nil
	}
	if keys != nil {
		schemas = append(schemas, keys.schemas...)
	}
	return s.readKeys(ctx, tx, schemas)
}

func (m *keyMap) countFrom(child row.TableName) int {
	count := 0
	for _, l := range m.byTable[folded(child)] {
		if folded(l.Child) == folded(child) {
			count++
		}
	}
	return count
}

// readKeys reads the keys of some schemas, and of those that the job file names.
func (s *Sink) readKeys(ctx context.Context, q db.Querier, schemas []string) (*keyMap, error) {
	known, named, err := s.locateKnown(ctx, q)
	if err != nil {
		return nil, err
	}
	schemas = slices.Compact(slices.Sorted(slices.Values(slices.Concat(schemas, named))))
	keys := &keyMap{schemas: schemas, readAt: time.Now(), byTable: map[row.TableName][]link{}}
	var references []db.Reference
	if len(schemas) > 0 {
		references, err = s.dialect.References(ctx, q, schemas)
		if err != nil {
			return nil, fmt.Errorf("read the foreign keys between tables: %w", err)
		}
	}
	for _, reference := range references {
		children := s.fillersOf(reference.Child, known, schemas)
		l := link{Reference: reference, ignored: slices.ContainsFunc(children, filler.ignoresKeys)}
		l.copied = slices.ContainsFunc(children, filler.suspendsKeys) &&
			slices.ContainsFunc(s.fillersOf(reference.Parent, known, schemas), filler.hasChanges)
		for _, table := range slices.Compact([]row.TableName{folded(l.Child), folded(l.Parent)}) {
			keys.byTable[table] = append(keys.byTable[table], l)
		}
	}
	s.copies.mu.Lock()
	defer s.copies.mu.Unlock()
	s.copies.keys = keys
	return keys, nil
}

func (f filler) hasChanges() bool  { return f.feed.Format.HasChanges() }
func (f filler) ignoresKeys() bool { return f.sink.ForeignKeys == IgnoreKeys }
func (f filler) suspendsKeys() bool {
	return f.hasChanges() && f.sink.ForeignKeys != EnforceKeys
}

// locateKnown returns the tables that are known at start, and the schemas that the job file leads to.
func (s *Sink) locateKnown(ctx context.Context, q db.Querier) (map[row.TableName][]filler, []string, error) {
	s.copies.mu.Lock()
	known := s.copies.known
	schemas := s.copies.schemas
	s.copies.mu.Unlock()
	if known != nil {
		return known, schemas, nil
	}
	known = map[row.TableName][]filler{}
	for owner, settings := range s.knownTargets {
		t := s.newTarget(owner, settings)
		if t.Table.Name == "" {
			continue
		}
		at, err := s.dialect.Locate(ctx, q, t.Table)
		if err != nil {
			return nil, nil, err
		}
		known[folded(at.Table)] = append(known[folded(at.Table)], filler{owner, &s.options.Source.Feeds[settings.Feed]})
		schemas = append(schemas, at.Table.Schema)
	}
	for _, owner := range s.options.Sinks {
		if owner == nil {
			continue
		}
		for _, schema := range owner.OpenSchemas() {
			at, err := s.dialect.Locate(ctx, q, row.TableName{Schema: schema, Name: "any"})
			if err != nil {
				return nil, nil, err
			}
			schemas = append(schemas, at.Table.Schema)
		}
	}
	s.copies.mu.Lock()
	defer s.copies.mu.Unlock()
	s.copies.known = known
	s.copies.schemas = schemas
	return known, schemas, nil
}

// fillersOf counts a table as filled if messages may name it, since a child may come before any row of its parent.
func (s *Sink) fillersOf(table row.TableName, known map[row.TableName][]filler, schemas []string) []filler {
	fillers := slices.Clone(known[folded(table)])
	for _, owner := range s.options.Sinks {
		if owner == nil {
			continue
		}
		for _, feed := range owner.FeedsThatMayName(table, schemas) {
			fillers = append(fillers, filler{owner, &s.options.Source.Feeds[feed]})
		}
	}
	return fillers
}

// verifyKeys refuses the keys between copied tables that cannot be turned off, or not without harm.
func (s *Sink) verifyKeys(ctx context.Context, pool *db.Pool) error {
	if !s.maySuspendKeys() {
		return nil
	}
	keys, err := s.readKeys(ctx, pool, nil)
	if err != nil {
		return err
	}
	known, _, err := s.locateKnown(ctx, pool)
	if err != nil {
		return err
	}
	needsSuspension := false
	for table, links := range keys.byTable {
		fillers := s.fillersOf(table, known, keys.schemas)
		if slices.ContainsFunc(fillers, filler.ignoresKeys) {
			needsSuspension = true
			continue
		}
		for _, l := range links {
			if !l.copied || !slices.ContainsFunc(fillers, filler.suspendsKeys) {
				continue
			}
			needsSuspension = true
			if err := s.verifyLink(ctx, pool, l, table, fillers); err != nil {
				return err
			}
		}
	}
	if !needsSuspension {
		return nil
	}
	err = pool.InTx(ctx, func(tx *db.Tx) error {
		return s.withoutKeys(ctx, tx, func() error { return nil })
	})
	if errors.Is(err, db.ErrKeysOffFromNow) {
		return nil
	}
	return err
}

// verifyLink is for one of the link's two tables.
func (s *Sink) verifyLink(ctx context.Context, q db.Querier, l link, table row.TableName, fillers []filler) error {
	// Debezium names its connector only in its events.
	if slices.ContainsFunc(fillers, func(f filler) bool { return f.feed.Format.Name.IsMySQL() }) {
		if err := s.refuseHiddenCascade(l); err != nil {
			return err
		}
	}
	if folded(l.Child) == table {
		return s.refuseSilencedTriggers(ctx, q, l.Child)
	}
	return s.refuseSilencedTriggers(ctx, q, l.Parent)
}

// HiddenCascadeError returns, after Verify, why change events from MySQL would stop the job, or nil.
func (s *Sink) HiddenCascadeError() error {
	s.copies.mu.Lock()
	keys := s.copies.keys
	s.copies.mu.Unlock()
	if keys == nil {
		return nil
	}
	for _, links := range keys.byTable {
		for _, l := range links {
			if err := s.refuseHiddenCascade(l); err != nil {
				return err
			}
		}
	}
	return nil
}

// refuseHiddenCascade is for a source whose log lacks what its keys cascade to. The target's key must then do the same
// work, at the same point among the changes of both tables.
func (s *Sink) refuseHiddenCascade(l link) error {
	if !l.copied || l.ignored || !l.Cascades() {
		return nil
	}
	why := "the two tables' events are in several partitions or topics, and so in no order"
	choice := "send both tables to one topic of one partition, and give it a job of its own"
	if abilities := s.options.Database.Abilities(); !abilities.SuspendsKeys {
		why = abilities.Title + " cannot let a key cascade while it lets a child come before its parent"
		choice = "set foreign_keys = ENFORCE, if the events are in one partition and parents come first"
	} else if s.isInOrder(l) {
		return nil
	}
	return retry.Permanent(fmt.Errorf("%s cascades, MySQL's log does not hold the changes that a cascade makes, and "+
		"%s. Either %s; or set foreign_keys = IGNORE, which turns cascades off, and gives an exact copy if the "+
		"source has no such key or is not MySQL", l, why, choice))
}

// isInOrder reports whether the changes of a link's tables are read in the order of the source's log.
func (s *Sink) isInOrder(l link) bool {
	s.copies.mu.Lock()
	defer s.copies.mu.Unlock()
	for _, count := range s.copies.partitions {
		if count > 1 {
			return false
		}
	}
	isFromElsewhere := func(other link) bool { return folded(other.Child) != folded(l.Parent) && other.copied }
	staysInItsTable := !slices.ContainsFunc(s.copies.keys.byTable[folded(l.Parent)], isFromElsewhere)
	return len(s.copies.partitions) <= 1 || staysInItsTable
}

func (s *Sink) refuseSilencedTriggers(ctx context.Context, q db.Querier, table row.TableName) error {
	silences, err := s.dialect.SilencesTriggers(ctx, q, table)
	if err != nil || !silences {
		return err
	}
	return retry.Permanent(
		fmt.Errorf("foreign keys between copied tables must be off, as a child may come before its parent, and that "+
			"would keep the triggers or rules of table %s from running. Either keep each with ALTER TABLE ... ENABLE "+
			"ALWAYS TRIGGER; or set foreign_keys = IGNORE, which writes without running them; "+
			"or set foreign_keys = ENFORCE, which rejects a child that comes first", table),
	)
}
