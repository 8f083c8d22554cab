package config

import (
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

// TombstonesOf settles delete_on_tombstone for a feed.
func (s *Jdbc) TombstonesOf(feed *Feed) Tombstones {
	keys, ownKey := s.route.keysOf(feed)
	flattened := feed.Format.Debezium.Flattening == format.Flattened
	switch {
	case s.QueryAt != "" || len(keys) == 0 && !ownKey || s.ignoresTombstones(feed):
		return FilterTombstones
	case s.DeleteOnTombstone, flattened && !s.SaysTombstones:
		return DeleteTombstones
	case s.SaysTombstones, feed.Format.HasChanges(), s.InsertOnly, s.NoUpsert:
		return FilterTombstones
	default:
		return RejectTombstones
	}
}

func (o jdbcOptions) deletesOnTombstone() bool { return o.Tombstones != nil && *o.Tombstones }

// ignoresTombstones is for events that name their tables, which a tombstone does not.
func (s *Jdbc) ignoresTombstones(feed *Feed) bool {
	return feed.Format.Name.HasChanges() && feed.Table == "" && s.route.namesOrigin()
}

// tellDecoders has each feed's decoder read of a record's key what the sinks need.
func (l *loader) tellDecoders() {
	j := l.job
	for i := range j.Source.Feeds {
		feed := &j.Source.Feeds[i]
		config := &feed.Format
		config.MayFilter = len(j.Chain) > 0
		for _, sink := range j.Sinks {
			if sink.Jdbc == nil || sink.Jdbc.QueryAt != "" || len(ofFeed(sink.flows, i)) == 0 {
				continue
			}
			keys, ownKey := sink.Jdbc.route.keysOf(feed)
			config.Tombstones = config.Tombstones || sink.Jdbc.TombstonesOf(feed) != FilterTombstones
			config.KeyColumns.Names = append(config.KeyColumns.Names, keys...)
			config.KeyColumns.Unknown = config.KeyColumns.Unknown || ownKey && !config.HasChanges()
		}
	}
}
