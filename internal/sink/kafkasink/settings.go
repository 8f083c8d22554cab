// Package kafkasink produces rows to Kafka topics.
package kafkasink

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
)

// Settings produces rows to a topic.
type Settings struct {
	Brokers []string
	Options []kgo.Opt
	// TopicFields are the fields whose values Topic needs.
	TopicFields []string
	// FixedTopic is set if every row goes to the same one.
	FixedTopic string
	// Partition is -1 unless every row goes to the same one.
	Partition int32
	KeyFields []string
	// Markers is assign_partitions: a message that contains the nth goes to partition n.
	Markers []string
	// Encoders follows the source's feeds.
	Encoders []format.Encoder
	// HasChanges is a format that can say "update" and "delete".
	HasChanges bool
	// MaxMessageBytes is max.request.size.
	MaxMessageBytes int

	TopicPattern string
}

func (k *Settings) Loops(source *pipeline.SourceSettings, topic string) bool {
	sameCluster := slices.ContainsFunc(k.Brokers,
		func(broker string) bool { return slices.Contains(source.Brokers, broker) })
	return sameCluster &&
		(slices.Contains(source.Topics, topic) || source.Pattern != nil && source.Pattern.MatchString(topic))
}

// Topic returns the topic of a row from its own topic, its table and its values of TopicFields, and
// whether rows may be sent there.
func (k *Settings) Topic(source *pipeline.SourceSettings, topic, table string, values []string) (string, bool) {
	o := pipeline.PlaceholdersOf(&source.Feeds[source.FeedOf(topic)], topic, table)
	o.Fields = map[string]string{}
	for i, name := range k.TopicFields {
		o.Fields[name] = values[i]
	}
	name := o.Fill(k.TopicPattern)
	return name, kafka.IsTopicName(name) && !strings.HasPrefix(name, "__") && !k.Loops(source, name) &&
		!slices.Contains(source.Excluded, name)
}
