package sqlsink

import (
	"github.com/spillway/spillway/internal/pipeline"

	"github.com/spillway/spillway/internal/format"
)

// Tombstones is what a sink does with a message whose value is null.
type Tombstones uint8

// What can be done with a tombstone.
const (
	FilterTombstones Tombstones = iota
	DeleteTombstones
	// RejectTombstones is for a job that may mean either of the others.
	RejectTombstones
)

// TombstonesOf settles delete_on_tombstone for a feed. RuleOf sees to those of its tables that have no key.
func (s *Settings) TombstonesOf(feed *pipeline.Feed) Tombstones {
	flattened := feed.Format.Debezium.Flattening == format.Flattened
	switch {
	case s.QueryAt != "" || !s.MayBeKeyed(feed) || s.IgnoresTombstones(feed):
		return FilterTombstones
	case s.DeleteOnTombstone, flattened && !s.SaysTombstones:
		return DeleteTombstones
	case s.SaysTombstones, feed.Format.HasChanges(), s.InsertOnly, s.NoUpsert:
		return FilterTombstones
	default:
		return RejectTombstones
	}
}

// IgnoresTombstones is for events that name their tables, which a tombstone does not.
func (s *Settings) IgnoresTombstones(feed *pipeline.Feed) bool {
	return feed.Format.Name.HasChanges() && feed.Table == "" && s.Route.NamesOrigin()
}
