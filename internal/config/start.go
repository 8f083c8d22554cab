package config

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/offsets"
)

type startOptions struct {
	// Where the job starts to read if it has no stored position yet.
	Mode offsets.StartMode `key:"start_mode" enum:"group_offsets,earliest,latest,timestamp,specific_offsets" default:"group_offsets"`
	// For `start_mode = timestamp`: the time to start at, in milliseconds since 1970. It must not be in the future.
	Timestamp *int64 `key:"start_mode.timestamp" min:"0"`
	// The time at which a `BATCH` run stops reading, in milliseconds since 1970.
	End *int64 `key:"start_mode.end_timestamp" min:"0"`
	// For `start_mode = specific_offsets`: the offset of each partition, as in `{ "orders-0" = 5 }`.
	Offsets *hocon.Node `key:"start_mode.offsets"`
}

func (l *loader) readStart(feed *pipeline.Feed, block *hocon.Node, options startOptions) {
	start := &feed.Start
	start.Mode = options.Mode

	switch timestamp := hocon.At(block, "start_mode.timestamp"); {
	case options.Mode == offsets.StartTimestamp && options.Timestamp == nil:
		l.Fail(block.Missing("start_mode.timestamp").Suggest("start_mode = timestamp needs it, in milliseconds since 1970"))
	case options.Mode == offsets.StartTimestamp:
		start.Timestamp = l.pastMoment(timestamp, *options.Timestamp)
	case options.Timestamp != nil:
		l.Warn(timestamp.Errorf("is ignored").Suggest("it applies only with start_mode = timestamp"))
	}

	switch {
	case options.Mode == offsets.StartSpecific && (options.Offsets == nil || len(options.Offsets.Children) == 0):
		l.Fail(block.Missing("start_mode.offsets").Suggest(`start_mode = specific_offsets needs it, as { "topic-0" = 5 }`))
	case options.Mode == offsets.StartSpecific:
		start.Offsets = l.specificOffsets(feed, options.Offsets)
	case options.Offsets != nil:
		l.Warn(options.Offsets.Errorf("is ignored").Suggest("it applies only with start_mode = specific_offsets"))
	}

	switch end := hocon.At(block, "start_mode.end_timestamp"); {
	case options.End == nil:
	case l.job.Streaming:
		l.Warn(end.Errorf("is ignored").Suggest("it applies only with job.mode = BATCH"))
	default:
		start.End = l.pastMoment(end, *options.End)
		if start.End.Before(start.Timestamp) {
			l.Fail(end.Errorf("is before start_mode.timestamp"))
		}
	}
}

func (l *loader) pastMoment(node *hocon.Node, milliseconds int64) time.Time {
	const inMilliseconds = "write it in milliseconds since 1970"
	moment := time.UnixMilli(milliseconds).UTC()
	if milliseconds > time.Now().UnixMilli() {
		l.Fail(node.Errorf("is in the future").Suggest(inMilliseconds))
	} else if milliseconds >= 1e9 && moment.Year() == 1970 {
		l.Warn(node.Errorf("is in 1970, and looks like seconds").Suggest(inMilliseconds))
	}
	return moment
}

func (l *loader) specificOffsets(feed *pipeline.Feed, block *hocon.Node) map[kafka.Partition]int64 {
	var written map[string]int64
	if !l.Decode(block, &written, l.Warn) {
		return nil
	}
	offsets := map[kafka.Partition]int64{}
	for _, entry := range block.Children {
		dash := strings.LastIndex(entry.Key, "-")
		number, err := strconv.ParseInt(entry.Key[dash+1:], 10, 32)
		topic := entry.Key[:max(dash, 0)]
		switch {
		case dash < 1 || err != nil:
			l.Fail(entry.Errorf("must name a partition").Suggest(`write the topic, a dash and the number, as "orders-0"`))
		case written[entry.Key] < 0:
			l.Fail(entry.Errorf("must be at least 0"))
		case feed.Topics != nil && !slices.Contains(feed.Topics, topic),
			feed.Pattern != nil && !feed.Pattern.MatchString(topic):
			l.Fail(entry.Errorf("belongs to a topic that the source does not read").SuggestNearest(topic, feed.Topics))
		default:
			offsets[kafka.Partition{Topic: topic, Number: int32(number)}] = written[entry.Key]
		}
	}
	return offsets
}
