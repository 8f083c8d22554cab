package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/transforms"
)

// A job has one consumer. Several source blocks each add feeds to it, and a gate parts their rows again.

// sharedSourceKeys are the options that hold for all of a job's feeds.
var sharedSourceKeys = []string{
	"bootstrap.servers",
	"consumer.group",
	"group.id",
	"partition-discovery",
	"kafka.config",
	"date_format",
	"epoch_unit",
	"unknown_fields",
	"ignore_fields",
	"exclude_topics",
}

// sourceBlocks returns blocks of one plugin, or none.
func (l *loader) sourceBlocks(root *hocon.Node) []*hocon.Node {
	blocks := l.plugins(root, "source", []string{"Kafka", pipeline.FakeSource, "KafkaSource"})
	for _, block := range blocks {
		if isFakeSource(block) != isFakeSource(blocks[0]) {
			l.Fail(hocon.NotSupported(block, "FakeSource beside Kafka").Suggest("write a job for each"))
			return nil
		}
	}
	return blocks
}

// readFurtherSource adds the feeds of a Kafka block after the first.
func (l *loader) readFurtherSource(first, block *hocon.Node) {
	var options sourceOptions
	if !l.Decode(block, &options, l.onUnknownPluginKeys) {
		return
	}
	theirs := sharedOptionsOf(first)
	own := sharedOptionsOf(block)
	either := maps.Clone(theirs)
	maps.Copy(either, own)
	for _, key := range slices.Sorted(maps.Keys(either)) {
		if theirs[key] != own[key] {
			l.Fail(
				hocon.At(block, key).Errorf("%s differs from the first source's, and a job's sources share one consumer", key).
					Suggest("give it the same value in every source, or write one job for each source"),
			)
			return
		}
	}
	l.readFeeds(block, options)
	if l.job.Source.Pattern != nil {
		l.Fail(
			hocon.NotSupported(block, "a topic pattern in a job with several sources").
				Suggest("list the topics, or use one source's tables_configs"),
		)
	}
}

func sharedOptionsOf(block *hocon.Node) map[string]string {
	options := map[string]string{}
	for path, leaf := range block.Leaves() {
		if !slices.ContainsFunc(
			sharedSourceKeys, func(key string) bool { return path == key || strings.HasPrefix(path, key+".") },
		) {
			continue
		}
		options[path] = leaf.Text
		if !leaf.IsScalar() {
			options[path] = string(leaf.AppendJSON(nil))
		}
	}
	return options
}

// gate returns the link whose output is the rows of one source block.
func (l *loader) gate(block *hocon.Node) variant {
	source := &l.job.Source
	return variant{block: block, Link: chain.Link{
		Name:      source.Plugin(),
		Transform: transforms.Unchanged{},
		Inputs:    []int{0},
		Gate:      &chain.Gate{Feeds: l.feedsOf[block], FeedOf: source.FeedOf},
	}}
}
