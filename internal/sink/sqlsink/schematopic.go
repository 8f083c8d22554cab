package sqlsink

import (
	"context"
	"fmt"
	"sync"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/retry"
)

// schemaTopics is what a Sink has read of the topics in which Debezium reports MySQL's DDL.
type schemaTopics struct {
	mu sync.Mutex
	// ends has the offset up to which each topic has been read.
	ends map[string]int64
	// parents has, for a source table, one of the tables whose changes cascade to it.
	parents map[string]string
}

// readSchemaTopic takes in what a topic has gained. Renames are stored, unless the store is nil, since they are
// needed after the topic has lost them.
func (s *Sink) readSchemaTopic(ctx context.Context, store *db.Pool, feed int, topic string) error {
	read := &s.schemaTopics
	read.mu.Lock()
	defer read.mu.Unlock()
	changes, err := s.options.Source.ReadSchemaChanges(ctx, feed, topic, read.ends[topic])
	if retry.IsPermanent(err) {
		s.log.Warn("the topic of schema changes cannot be read, so a renamed column is taken for a new one, "+
			"and a cascading key is not noticed", "topic", topic, "error", err)
		return nil
	}
	if err == nil && store != nil {
		err = s.options.Store.SaveRenames(ctx, store, changes.Renames)
	}
	if err != nil {
		return fmt.Errorf("read the changes of schema in %s: %w", topic, err)
	}
	if read.ends == nil {
		read.ends = map[string]int64{}
		read.parents = map[string]string{}
	}
	read.ends[topic] = changes.End
	for _, cascade := range changes.Cascades {
		read.parents[cascade.Child] = cascade.Parent
	}
	return nil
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
	return retry.Permanent(fmt.Errorf("the source's foreign key from %s to %s cascades, and MySQL's log does not hold the "+
		"changes that a cascade makes, so table %s would keep rows that the source has deleted. "+
		"Either give it the same key, send both tables to one topic of one partition, and give that a job of its own; "+
		"or set foreign_keys = IGNORE, which leaves such rows in the copy", source, parent, t))
}
