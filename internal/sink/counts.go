package sink

import (
	"iter"
	"maps"

	"github.com/spillway/spillway/row"
)

// Counts says what has become of some rows of one table.
type Counts struct {
	Inserts    int64 `json:"inserts"`
	Updates    int64 `json:"updates"`
	Deletes    int64 `json:"deletes"`
	Rejections int64 `json:"rejections"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Inserts += other.Inserts
	c.Updates += other.Updates
	c.Deletes += other.Deletes
	c.Rejections += other.Rejections
}

// HasChanges reports whether any row was written.
func (c *Counts) HasChanges() bool { return c.Inserts+c.Updates+c.Deletes > 0 }

// TallyKey is a table and the partition that its rows came from. The table is empty for rows that reached none.
type TallyKey struct {
	Topic     string
	Partition int32
	Table     row.TableName
}

// TableTally is one entry of a Tally.
type TableTally struct {
	Counts
	// SourceTime is when the last of the changes was made at its source, in milliseconds, or 0 if that is not known.
	SourceTime int64
}

// Tally counts one transaction's rows by table. Its zero value is empty.
type Tally struct {
	entries map[TallyKey]*TableTally
	// Most rows go where the one before went.
	lastKey TallyKey
	last    *TableTally
}

// Of returns the entry for a unit's rows in a table.
func (t *Tally) Of(unit *Unit, table row.TableName) *TableTally {
	key := TallyKey{Topic: unit.Topic, Partition: unit.Partition, Table: table}
	if t.last != nil && key == t.lastKey {
		return t.last
	}
	if t.entries == nil {
		t.entries = map[TallyKey]*TableTally{}
	}
	if t.entries[key] == nil {
		t.entries[key] = &TableTally{}
	}
	t.lastKey = key
	t.last = t.entries[key]
	return t.last
}

// All returns the entries in no order.
func (t *Tally) All() iter.Seq2[TallyKey, *TableTally] { return maps.All(t.entries) }
