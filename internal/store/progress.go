package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	events "github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

// maxSourceTable is the most characters that are kept of a source table's name.
const maxSourceTable = 255

// SourceTable returns the name of a change event's table as the bookkeeping holds it.
func SourceTable(name string) string { return db.Storable(name, maxSourceTable) }

// SourceID is one source table's events in one partition. Table is empty for messages that name none.
type SourceID struct {
	kafka.Partition
	Table string
}

// Source is what is remembered of the events that have been committed.
type Source struct {
	// Targets are the full names of the tables that their rows went to.
	Targets []string `json:"targets"`
	Last    Event    `json:"last"`
	// Since is the offset of the first event after the latest long pause, and Earlier the event before that
	// pause, if there is one. They vouch for messages that Kafka may no longer have.
	Since   int64  `json:"since"`
	Earlier *Event `json:"earlier,omitempty"`
	// LastCascade is the offset of the latest change that the target has cascaded, or 0.
	LastCascade int64 `json:"last_cascade,omitempty"`
	// Furthest tells the events that the connector sends again.
	Furthest events.Furthest `json:"furthest"`
}

// Event is a change event's place in Kafka and in its source.
type Event struct {
	Offset int64 `json:"offset"`
	// Timestamp is the message's, in milliseconds.
	Timestamp int64          `json:"timestamp"`
	Position  event.Position `json:"position"`
}

// Sources returns those of all the job's partitions.
func (j Job) Sources(ctx context.Context, q db.Querier) (map[SourceID]*Source, error) {
	return j.selectSources(ctx, q, "")
}

// SourcesAmong returns at least those of some sources that are stored.
func (j Job) SourcesAmong(ctx context.Context, q db.Querier, topics, tables []string) (map[SourceID]*Source, error) {
	d := q.Dialect()
	return j.selectSources(ctx, q, " AND "+db.In(d, "topic", topics)+" AND "+db.In(d, "source_table", tables))
}

func (j Job) selectSources(ctx context.Context, q db.Querier, condition string) (map[SourceID]*Source, error) {
	found := map[SourceID]*Source{}
	scan := func(rows *sql.Rows) error {
		var id SourceID
		var progress []byte
		if err := rows.Scan(&id.Topic, &id.Number, &id.Table, &progress); err != nil {
			return err
		}
		found[id] = &Source{}
		return json.Unmarshal(progress, found[id])
	}
	query := "SELECT topic, partition_id, source_table, progress FROM " + nameOf(q, sources) + " WHERE job = " +
		db.Literal(q.Dialect(), j.Name)
	if err := db.Select(ctx, q, scan, query+condition); err != nil {
		return nil, fmt.Errorf("read spillway_source_progress: %w", err)
	}
	return found, nil
}

// SaveSources stores sources whose partitions the transaction holds.
func (j Job) SaveSources(ctx context.Context, tx *db.Tx, changed map[SourceID]*Source) error {
	insert := newInserter(tx, overwriteAll(sources)).Later()
	for id, source := range changed {
		progress, err := json.Marshal(source)
		if err != nil {
			return err
		}
		err = insert.Add(ctx, row.StringValue(j.Name), row.StringValue(id.Topic), row.StringValue(id.Table),
			row.IntValue(int64(id.Number)), row.StringValue(string(progress)))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}
