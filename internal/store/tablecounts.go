package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// MaxCountedTables is how many tables of a job are counted by name. Members that meet new tables at the same moment may
// pass it by those of one transaction each.
const MaxCountedTables = 1000

// The names that stand for no one table.
const (
	NoTable     = "(no table)"
	OtherTables = "(others)"
)

// tableCounts has a row for each table and partition, so the position's row protects it and no two members share one.
var tableCounts = db.TableDef{
	Name: row.TableName{Name: "spillway_table_counts"},
	Columns: []db.Column{
		jobColumn, name("table_name", 255), topicColumn, partitionColumn,
		large("inserts"), large("updates"), large("deletes"), large("rejections"),
		// A replay moves only changed_at. Delay is in milliseconds, and was that of a change at measured_at.
		large("changed_at"), large("measured_at"), large("delay"),
	},
	PrimaryKey: []string{"job", "table_name", "topic", "partition_id"},
}

// TableCounter stores the tallies of one goroutine's transactions. Its zero value is ready.
type TableCounter struct {
	// named are the tables that are known to have counts of their own.
	named map[string]bool
}

// Save adds a tally to a job's counts. The transaction must hold the positions of its partitions. It takes one
// statement, unless some tables have only rejections or are new.
func (c *TableCounter) Save(ctx context.Context, tx *db.Tx, job string, tally *sink.Tally) error {
	entries, err := c.underStoredNames(ctx, tx, job, tally)
	if err != nil {
		return fmt.Errorf("read spillway_table_counts: %w", err)
	}
	adding := func(overwrite ...string) *db.Inserter {
		into := tableCounts.Upsert(overwrite...)
		into.Add = []string{"inserts", "updates", "deletes", "rejections"}
		return newInserter(tx, into).Later()
	}
	rejected := adding()
	changed := adding("changed_at")
	measured := adding("changed_at", "measured_at", "delay")
	now := time.Now().UnixMilli()
	for key, entry := range entries {
		insert := rejected
		var changedAt, measuredAt, delay int64
		if entry.HasChanges() {
			insert = changed
			changedAt = now
		}
		if entry.SourceTime > 0 {
			insert = measured
			measuredAt = now
			delay = max(now-entry.SourceTime, 0) // the source's clock may be ahead
		}
		err := insert.Add(ctx, textValue(job), textValue(key.Table.Name), textValue(key.Topic), intValue(key.Partition),
			intValue(entry.Inserts), intValue(entry.Updates), intValue(entry.Deletes), intValue(entry.Rejections),
			intValue(changedAt), intValue(measuredAt), intValue(delay))
		if err != nil {
			return fmt.Errorf("write spillway_table_counts: %w", err)
		}
	}
	for _, insert := range []*db.Inserter{rejected, changed, measured} {
		if err := insert.Flush(ctx); err != nil {
			return fmt.Errorf("write spillway_table_counts: %w", err)
		}
	}
	return nil
}

// underStoredNames returns a tally's entries, each with its table's whole name as it is stored. Tables that there is
// no room for become one.
func (c *TableCounter) underStoredNames(
	ctx context.Context, tx *db.Tx, job string, tally *sink.Tally,
) (map[sink.TallyKey]sink.TableTally, error) {
	entries := map[sink.TallyKey]sink.TableTally{}
	// added is nil until the stored names have been read again. It is not kept, as the transaction may roll back.
	var added map[string]bool
	for key, entry := range tally.All() {
		table := cmp.Or(db.Storable(key.Table.String(), 255), NoTable)
		isKnown := func() bool { return table == NoTable || c.named[table] || added[table] }
		if !isKnown() && added == nil {
			added = map[string]bool{}
			if err := c.readNames(ctx, tx, job); err != nil {
				return nil, err
			}
		}
		switch {
		case isKnown():
		case len(c.named)+len(added) < MaxCountedTables:
			added[table] = true
		default:
			table = OtherTables
		}
		key.Table = row.TableName{Name: table}
		sum := entries[key]
		sum.Add(entry.Counts)
		sum.SourceTime = max(sum.SourceTime, entry.SourceTime)
		entries[key] = sum
	}
	return entries, nil
}

func (c *TableCounter) readNames(ctx context.Context, q db.Querier, job string) error {
	names, err := db.Texts(ctx, q,
		"SELECT DISTINCT table_name FROM "+nameOf(q, tableCounts)+" WHERE job = ? AND table_name NOT IN (?, ?)",
		job, NoTable, OtherTables)
	c.named = make(map[string]bool, len(names))
	for _, table := range names {
		c.named[table] = true
	}
	return err
}

// TopicsByTable returns the topics whose rows each table has been given, under the table's counted name.
func (j Job) TopicsByTable(ctx context.Context, q db.Querier) (map[string][]string, error) {
	topics := map[string][]string{}
	scan := func(rows *sql.Rows) error {
		var table, topic string
		err := rows.Scan(&table, &topic)
		topics[table] = append(topics[table], topic)
		return err
	}
	query := "SELECT DISTINCT table_name, topic FROM " + nameOf(q, tableCounts) + " WHERE job = ?"
	if err := db.Select(ctx, q, scan, query, j.Name); err != nil {
		return nil, fmt.Errorf("read spillway_table_counts: %w", err)
	}
	return topics, nil
}

// TableCount is what a job has done to one table, over all its members and runs.
type TableCount struct {
	Table string `json:"table"`
	sink.Counts
	// DelaySeconds is how long the latest changes took from their source to the table, and is null if none has said.
	DelaySeconds *float64 `json:"delay_seconds"`
	// LastChange is when a row was last written, and is null if none was.
	LastChange *time.Time `json:"last_change"`
}

// delayWindow is how close to a table's latest change a partition's must be for its delay to count. So a partition that
// is far behind shows among current ones, and one that has long been idle does not.
const delayWindow = 10 * time.Second

// partitionCount is one row of tableCounts.
type partitionCount struct {
	sink.Counts
	changedAt, measuredAt, delay int64
}

// TableCounts returns the job's counts, in the order of the tables' names.
func (j Job) TableCounts(ctx context.Context, q db.Querier) ([]TableCount, error) {
	byTable := map[string][]partitionCount{}
	scan := func(rows *sql.Rows) error {
		var table string
		var p partitionCount
		err := rows.Scan(&table, &p.Inserts, &p.Updates, &p.Deletes, &p.Rejections, &p.changedAt, &p.measuredAt, &p.delay)
		byTable[table] = append(byTable[table], p)
		return err
	}
	query := "SELECT table_name, inserts, updates, deletes, rejections, changed_at, measured_at, delay FROM " +
		nameOf(q, tableCounts) + " WHERE job = ?"
	if err := db.Select(ctx, q, scan, query, j.Name); err != nil {
		return nil, fmt.Errorf("read spillway_table_counts: %w", err)
	}
	counts := make([]TableCount, 0, len(byTable))
	for _, table := range slices.Sorted(maps.Keys(byTable)) {
		counts = append(counts, sumPartitions(table, byTable[table]))
	}
	return counts, nil
}

func sumPartitions(table string, partitions []partitionCount) TableCount {
	sum := TableCount{Table: table}
	var changedAt, measuredAt, delay int64
	for _, p := range partitions {
		sum.Add(p.Counts)
		changedAt = max(changedAt, p.changedAt)
		measuredAt = max(measuredAt, p.measuredAt)
	}
	for _, p := range partitions {
		if p.measuredAt >= measuredAt-delayWindow.Milliseconds() {
			delay = max(delay, p.delay)
		}
	}
	if changedAt > 0 {
		sum.LastChange = new(time.UnixMilli(changedAt).UTC())
	}
	if measuredAt > 0 {
		sum.DelaySeconds = new(float64(delay) / 1000)
	}
	return sum
}
