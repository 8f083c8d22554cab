package transforms

import (
	"time"

	"github.com/spillway/spillway/row"
)

// Stateful is a Transform that remembers. Its state is committed with the rows, so it follows its partition
// through crashes and rebalances, and a row that is rejected at any stage leaves no trace in it.
type Stateful interface {
	Transform
	// Keeps always returns the same.
	Keeps() StateSpec
}

// StateSpec describes a transform's state.
type StateSpec struct {
	// Name is what the state is stored under, and must be unique in the job. Empty is the transform's name.
	Name string
	// KeyField is the input's field that holds the message's key. A row in which they differ is rejected.
	KeyField string
	// Lifetime, unless zero, is how long an item is kept after it was last set.
	Lifetime time.Duration
	// NoReplay, unless empty, says why a dead letter cannot be replayed through the transform. Otherwise a
	// replayed row sees the state as it is by then.
	NoReplay string
}

// State is what a transform remembers about one key, as items that it names.
//
// Items are read for a whole batch at once. So Apply may first be given a row with an item missing, or with
// the trace of a row that is then rejected; what it does then is thrown away, and the row comes again.
type State interface {
	// Get returns an item, which must not be changed, or nil.
	Get(item string) []byte
	// Set stores an item of at most 256 KiB, which must not be changed afterwards. An empty one is deleted.
	Set(item string, value []byte)
}

// Aggregator is a Stateful transform whose Apply emits nothing, and folds each row into a window through
// Emitter.Windows. Spillway closes a window once the partition's watermark reaches its end, and sends the window's
// total down the rest of the chain.
type Aggregator interface {
	Stateful
	// Total turns what was last stored for a window into its row, which has the shape of TotalShape.
	Total(window []byte) (row.Row, error)
	TotalShape() *row.Schema
	// IdleTimeout is how long a partition may have no message before its windows close.
	IdleTimeout() time.Duration
}

// Windows is an Aggregator's State for one key, in which each open window is an item. Times are in Unix milliseconds.
type Windows interface {
	State
	// Watermark is the time up to which the partition's windows have closed.
	Watermark() int64
	// Fold stores a window that the row has gone into, with the time at which it ends. It also raises the
	// partition's watermark to the one given, if that is later.
	Fold(item string, window []byte, end, watermark int64)
}
