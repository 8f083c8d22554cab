package config

import (
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

func (o jdbcOptions) deletesOnTombstone() bool { return o.Tombstones != nil && *o.Tombstones }

// tellDecoders has each feed's decoder read of a record's key what the sinks need.
func (l *loader) tellDecoders() {
	j := l.job
	for i := range j.Source.Feeds {
		feed := &j.Source.Feeds[i]
		config := &feed.Format
		config.MayFilter = len(j.Chain) > 0
		for _, sink := range j.Sinks {
			if sink.Jdbc == nil || sink.Jdbc.QueryAt != "" || len(chain.OfFeed(sink.Flows, i)) == 0 {
				continue
			}
			keys, ownKey := sink.Jdbc.Route.KeysOf(feed)
			config.Tombstones = config.Tombstones || sink.Jdbc.TombstonesOf(feed) != sqlsink.FilterTombstones
			config.KeyColumns.Names = append(config.KeyColumns.Names, keys...)
			config.KeyColumns.Unknown = config.KeyColumns.Unknown || ownKey && !config.HasChanges()
		}
	}
}
