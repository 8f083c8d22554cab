package job

import (
	"slices"
	"strconv"
)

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

// LetterTopics returns the job's dead-letter topics, which it must never read.
func (j *Job) LetterTopics() []string {
	var topics []string
	for _, handler := range j.Handlers {
		if handler.Topic != nil && !slices.Contains(topics, handler.Topic.Name) {
			topics = append(topics, handler.Topic.Name)
		}
	}
	return topics
}
