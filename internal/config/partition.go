package config

import (
	"slices"
)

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
