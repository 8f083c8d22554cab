package sqlsink

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/retry"
)

// schemaTopics is what a Sink has read of the topics in which MySQL's DDL is reported.
type schemaTopics struct {
	mu sync.Mutex
	// ends has the offset up to which each topic has been read.
	ends map[string]int64
	// parents has, for a source table, one of the tables whose changes cascade to it.
	parents map[string]string
	// watch, unless nil, starts to watch a topic, unless it does so already.
	watch func(topic string, from int64)
	// growth rises when a watched topic gains a message.
	growth atomic.Int64
}

// WatchSchemaTopics has the sink notice DDL as soon as Debezium reports it. Otherwise only a change of the rows' fields
// tells of it, and a column that is dropped and added again leaves those as they were.
func (s *Sink) WatchSchemaTopics() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watchers sync.WaitGroup
	isWatched := map[string]bool{}
	s.schemaTopics.watch = func(topic string, from int64) {
		if isWatched[topic] {
			return
		}
		isWatched[topic] = true
		watchers.Go(func() {
			if err := s.options.Source.WatchTopic(ctx, topic, from, func() { s.schemaTopics.growth.Add(1) }); err != nil {
				s.log.Warn("the topic of schema changes cannot be watched", "topic", topic, "error", err)
			}
		})
	}
	return func() {
		cancel()
		watchers.Wait()
	}
}

// readSchemaTopic takes in what Debezium's topic of schema changes has gained, and reports whether it has any messages.
func (s *Sink) readSchemaTopic(ctx context.Context, store *db.Pool, feed int, topic string) (bool, error) {
	end, err := s.readDDL(ctx, store, feed, topic, 0, time.Time{})
	s.schemaTopics.mu.Lock()
	defer s.schemaTopics.mu.Unlock()
	if end > 0 && s.schemaTopics.watch != nil {
		s.schemaTopics.watch(topic, end)
	}
	return end > 0, err
}

// readDDL reads what it has not yet read of a stretch of a topic, and returns the offset after that. Statements are
// stored, unless the store is nil, since they are needed after the topic has lost them.
func (s *Sink) readDDL(
	ctx context.Context, store *db.Pool, feed int, topic string, from int64, until time.Time,
) (int64, error) {
	read := &s.schemaTopics
	read.mu.Lock()
	defer read.mu.Unlock()
	changes, err := s.options.Source.ReadSchemaChanges(ctx, feed, topic, max(from, read.ends[topic]), until)
	if retry.IsPermanent(err) {
		s.log.Warn("the topic of schema changes cannot be read, so a renamed column is taken for a new one, "+
			"and a cascading key is not noticed", "topic", topic, "error", err)
		return 0, nil
	}
	if err == nil && store != nil {
		err = s.options.Store.SaveAlters(ctx, store, changes.Alters)
	}
	if err != nil {
		return 0, fmt.Errorf("read the changes of schema in %s: %w", topic, err)
	}
	if read.ends == nil {
		read.ends = map[string]int64{}
		read.parents = map[string]string{}
	}
	read.ends[topic] = changes.End
	for _, cascade := range changes.Cascades {
		read.parents[cascade.Child] = cascade.Parent
	}
	return changes.End, nil
}

// needsCascades reports whether the table is wrong unless it repeats what its source cascades with no event.
func (t *target) needsCascades(origin *event.Origin) bool {
	return origin.IsMySQL() && origin.Server != "" && !t.ignoresKeys() && t.WriteMode != History
}

// refuseLostCascade is for a table with no foreign key. It fails if the source has one that cascades.
func (t *target) refuseLostCascade(source string) error {
	t.sink.schemaTopics.mu.Lock()
	parent := t.sink.schemaTopics.parents[source]
	t.sink.schemaTopics.mu.Unlock()
	if parent == "" {
		return nil
	}
	return retry.Permanent(
		fmt.Errorf("the source's foreign key from %s to %s cascades, and MySQL's log does not hold the "+
			"changes that a cascade makes, so table %s would keep rows that the source has deleted. "+
			"Either give it the same key, send both tables to one topic of one partition, and give that a job of its own; "+
			"or set foreign_keys = IGNORE, which leaves such rows in the copy", source, parent, t),
	)
}
