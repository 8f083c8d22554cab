package kafka

import (
	"slices"
	"strconv"
)

// Partition names a partition of a topic.
type Partition struct {
	Topic  string
	Number int32
}

// String names a partition as Kafka's tools do.
func (p Partition) String() string { return p.Topic + "-" + strconv.Itoa(int(p.Number)) }

// TopicsOf returns the topics of some partitions, each once.
func TopicsOf(partitions []Partition) []string {
	topics := make([]string, len(partitions))
	for i, partition := range partitions {
		topics[i] = partition.Topic
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
