package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Letter is a dead letter as the topic holds it in JSON.
type Letter struct {
	ID           string    `json:"error_id"`
	Stage        string    `json:"error_stage"`
	PluginType   string    `json:"plugin_type"`
	PluginName   string    `json:"plugin_name"`
	Table        string    `json:"source_table_path"`
	JobID        int64     `json:"job_id"`
	Message      string    `json:"error_message"`
	Class        string    `json:"exception_class"`
	Stacktrace   *string   `json:"stacktrace"`
	OriginalData *string   `json:"original_data"`
	Occurred     time.Time `json:"occur_time"`
	Code         string    `json:"error_code"`
	Field        string    `json:"error_field"`
	Count        int       `json:"error_count"`
	NativeCode   string    `json:"native_code"`
	Topic        string    `json:"source_topic"`
	Partition    int       `json:"source_partition"`
	Offset       int64     `json:"source_offset"`
	Index        int       `json:"source_index"`
	Timestamp    time.Time `json:"source_timestamp"`
	Key          []byte    `json:"original_key"`
	Value        []byte    `json:"original_value"`
	Headers      []Header  `json:"original_headers"`
	Truncated    bool      `json:"truncated"`
}

// Header is a header of the original message.
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// Brief is like "4 SINK TOO_LONG name": offset, stage, code, and the fields if it names any.
func (l Letter) Brief() string {
	return strings.TrimSpace(fmt.Sprint(l.Offset, " ", l.Stage, " ", l.Code, " ", l.Field))
}

// Letters reads the sandbox's dead-letter topic.
func (s *Sandbox) Letters() []Letter {
	s.t.Helper()
	return s.ReadLetters(s.LetterTopic)
}

// ReadLetters returns a topic's letters in the order of their sources, each once though the topic may repeat it.
func (b *Broker) ReadLetters(topic string) []Letter {
	b.t.Helper()
	var letters []Letter
	seen := map[string]bool{}
	for _, record := range b.Read(topic) {
		var letter Letter
		must(b.t, "decoding a letter", json.Unmarshal(record.Value, &letter))
		if letter.ID == "" || letter.ID != string(record.Key) {
			b.t.Errorf("a letter has the key %q and the error_id %q", record.Key, letter.ID)
		}
		if !seen[letter.ID] {
			seen[letter.ID] = true
			letters = append(letters, letter)
		}
	}
	slices.SortFunc(letters, bySource)
	return letters
}

func bySource(a, b Letter) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset),
		cmp.Compare(a.Index, b.Index))
}
