package chain

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// StateKey names an item of state. One with no Key is the partition's watermark.
type StateKey struct {
	Topic     string
	Partition int32
	// Name is the transform's state's.
	Name, Key, Item string
}

// IsWatermark reports whether the item's Due is how far its transform's windows have closed.
func (k StateKey) IsWatermark() bool { return k.Key == "" }

// Cell is an item of state. The zero Cell is none.
type Cell struct {
	Value []byte
	// IsWindow is set for an open window, which closes once the watermark reaches Due. Times are in milliseconds.
	IsWindow     bool
	Due, Expires int64
}

// Exists reports whether there is an item.
func (c Cell) Exists() bool { return len(c.Value) > 0 }

type access struct {
	key  StateKey
	cell Cell
}

// Trace is what one source row has read of the state, and what it would write.
type Trace struct {
	reads  []access
	writes map[StateKey]Cell
}

// Memory is the state that a batch of rows needs: what is stored, and on top of that what the rows change.
type Memory struct {
	// AnyKey lets a message without a key pass for one with the right key, as in a trial.
	AnyKey bool
	// Replaying makes a transform that has a NoReplay refuse rows.
	Replaying bool

	stored, changed map[StateKey]Cell
	missed          []StateKey
	trace           Trace
}

func newMemory() *Memory { return &Memory{stored: map[StateKey]Cell{}, changed: map[StateKey]Cell{}} }

// Forget empties the memory, since what is stored may have changed.
func (m *Memory) Forget() {
	m.stored = map[StateKey]Cell{}
	m.missed = nil
	m.Rewind()
}

// Rewind drops the changes.
func (m *Memory) Rewind() { m.changed = map[StateKey]Cell{} }

// Changes returns what is to be stored.
func (m *Memory) Changes() map[StateKey]Cell { return m.changed }

// Windows returns the keys of the open windows among the changes, the earliest first.
func (m *Memory) Windows() []StateKey { return WindowsAmong(m.changed) }

// WindowsAmong is Windows for any items.
func WindowsAmong(items map[StateKey]Cell) []StateKey {
	windows := slices.DeleteFunc(slices.Collect(maps.Keys(items)),
		func(key StateKey) bool { return !items[key].IsWindow })
	slices.SortFunc(windows, func(a, b StateKey) int {
		return cmp.Or(cmp.Compare(items[a].Due, items[b].Due), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key),
			cmp.Compare(a.Item, b.Item))
	})
	return windows
}

// Missed returns the items that were taken to be absent, as they had not been loaded.
func (m *Memory) Missed() []StateKey { return m.missed }

// Learn records which of the Missed items were found in the store. The others are known to be absent from now on.
func (m *Memory) Learn(found map[StateKey]Cell) {
	maps.Copy(m.stored, found)
	m.missed = nil
}

// TakeTrace returns the trace of the row that has just run. It changes nothing until it is kept.
func (m *Memory) TakeTrace() Trace {
	trace := m.trace
	m.trace = Trace{}
	return trace
}

// Holds reports whether every item that a row has read still has the same value, so that the row need not run again.
func (m *Memory) Holds(trace Trace) bool {
	holds := true
	for _, read := range trace.reads { // all of them, so that all misses are noted
		now := m.current(read.key)
		holds = holds && now.Due == read.cell.Due && bytes.Equal(now.Value, read.cell.Value)
	}
	return holds
}

// Keep applies a row's writes.
func (m *Memory) Keep(trace Trace) { maps.Copy(m.changed, trace.writes) }

// Aside runs rows and then discards what they wrote to the state, as for the old image of an update.
func (m *Memory) Aside(run func()) {
	writes := maps.Clone(m.trace.writes)
	run()
	m.trace.writes = writes
}

func (m *Memory) current(key StateKey) Cell {
	if cell, found := m.changed[key]; found {
		return cell
	}
	cell, known := m.stored[key]
	if !known {
		m.stored[key] = Cell{}
		m.missed = append(m.missed, key)
	}
	return cell
}

func (m *Memory) get(key StateKey) Cell {
	if cell, found := m.trace.writes[key]; found {
		return cell
	}
	cell := m.current(key)
	// A row that fans out reads the same few items over and over.
	recent := m.trace.reads[max(len(m.trace.reads)-4, 0):]
	if !slices.ContainsFunc(recent, func(read access) bool { return read.key == key }) {
		m.trace.reads = append(m.trace.reads, access{key, cell})
	}
	return cell
}

func (m *Memory) set(key StateKey, cell Cell) {
	if m.trace.writes == nil {
		m.trace.writes = map[StateKey]Cell{}
	}
	m.trace.writes[key] = cell
}
