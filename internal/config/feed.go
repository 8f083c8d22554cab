package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

type feedOptions struct {
	// The topic to read, or a list of topics. Default: required.
	Topic *hocon.Node `key:"topic,topics"`
	// With `true`, `topic` is a regular expression in Go's syntax. It must match the whole name of a topic.
	Pattern bool `key:"pattern"`
	startOptions
	formatOptions
	markerOptions
}

// readFeeds reads tables_configs, whose entries inherit nothing of feedOptions, or else the block itself.
func (l *loader) readFeeds(block *hocon.Node, options sourceOptions) {
	source := &l.job.Source
	switch list := options.Tables; {
	case list == nil:
		l.addFeed(block, l.readFeed(block, options.feedOptions, options.decodingOptions))
	case list.Kind != hocon.List || len(list.Children) == 0:
		l.Fail(list.Errorf("must list at least one block").Suggest("write [{ topic = orders, schema = auto }]"))
	case options.Topic != nil:
		l.Fail(options.Topic.Errorf("cannot be used together with tables_configs").
			Suggest("move it into an entry of tables_configs"))
	default:
		for _, key := range []string{"schema", "format", "start_mode", "format_error_handle_way"} {
			if ignored := block.Get(key); ignored != nil {
				l.Warn(ignored.Errorf("is ignored").Suggest("set it in each entry of tables_configs"))
			}
		}
		for _, entry := range list.Children {
			var own feedOptions
			if l.Decode(entry, &own, l.Warn) {
				l.addFeed(block, l.readFeed(entry, own, options.decodingOptions))
			}
		}
	}

	var patterns []string
	for _, feed := range source.Feeds {
		if feed.Pattern != nil {
			patterns = append(patterns, feed.Pattern.String())
		}
	}
	if len(patterns) == 0 {
		return
	}
	for _, topic := range source.Topics {
		patterns = append(patterns, "^"+regexp.QuoteMeta(topic)+"$")
	}
	source.Pattern = regexp.MustCompile(strings.Join(patterns, "|"))
}

func (l *loader) readFeed(block *hocon.Node, options feedOptions, shared decodingOptions) pipeline.Feed {
	source := &l.job.Source
	var feed pipeline.Feed
	switch {
	case options.Topic == nil:
		l.Fail(block.Missing("topic").Suggest(`add topic = "..."`))
	case options.Pattern:
		feed.Pattern = l.topicPattern(options.Topic)
	default:
		feed.Topics = l.topicList(options.Topic)
	}
	for _, topic := range feed.Topics {
		if slices.Contains(source.Topics, topic) {
			l.Fail(
				options.Topic.Errorf("an earlier entry reads %s too", topic).Suggest("read it once, and give the job two sinks"),
			)
		}
	}
	l.readStart(&feed, block, options.startOptions)
	l.readFormat(&feed, block, options.formatOptions, shared)
	l.readMarkers(&feed.Format, block, options)
	return feed
}

func (l *loader) addFeed(owner *hocon.Node, feed pipeline.Feed) {
	source := &l.job.Source
	l.feedsOf[owner] = append(l.feedsOf[owner], len(source.Feeds))
	source.Topics = append(source.Topics, feed.Topics...)
	source.Feeds = append(source.Feeds, feed)
}

// checkUnknownFields fails for a policy that would seem to protect the fields which a declared schema leaves out.
func (l *loader) checkUnknownFields(block *hocon.Node) {
	policy := l.job.Source.UnknownFields
	applies := func(f pipeline.Feed) bool {
		delimited := f.Format.Name == format.Text || f.Format.Name == format.CSV
		return f.Format.Shape().Open() || delimited && policy == pipeline.RejectUnknown
	}
	if policy != pipeline.DefaultUnknown && policy != pipeline.IgnoreUnknown &&
		!slices.ContainsFunc(l.job.Source.Feeds, applies) {
		l.Fail(
			hocon.At(block, "unknown_fields").
				Errorf("applies only with schema = auto").
				Suggest("remove it, or use schema = auto"),
		)
	}
}

// tellDecoders tells each feed's decoder what the sinks need from a record's key: whether tombstones become deletes,
// and which key columns to look for there.
func (l *loader) tellDecoders() {
	j := l.job
	for i := range j.Source.Feeds {
		feed := &j.Source.Feeds[i]
		decoding := &feed.Format
		decoding.MayFilter = len(j.Chain) > 0
		for _, sink := range j.Sinks {
			if sink.Jdbc == nil || sink.Jdbc.QueryAt != "" || len(chain.OfFeed(sink.Flows, i)) == 0 {
				continue
			}
			decoding.Tombstones = decoding.Tombstones || sink.Jdbc.TombstonesOf(feed) != sqlsink.FilterTombstones
			for _, route := range sink.Jdbc.Route.Variants() {
				keys, ownKey := route.KeysOf(feed)
				decoding.KeyColumns.Names = append(decoding.KeyColumns.Names, keys...)
				decoding.KeyColumns.Unknown = decoding.KeyColumns.Unknown || ownKey && !decoding.HasChanges()
			}
		}
	}
}
