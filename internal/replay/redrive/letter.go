package redrive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
)

// letter is what a redrive needs of a dead letter, whoever wrote it.
type letter struct {
	id                 string
	code, stage, table string
	// jobID is nil in Kafka Connect's letters.
	jobID    *int64
	occurred time.Time
	// erased is set if the letter was erased before it was published.
	erased bool

	source kafka.Place
	// sourceTime is zero if the letter does not say, and so is rows.
	sourceTime  time.Time
	index, rows int
	// message is nil while the letter lacks its bytes.
	message *message
}

// message is what goes back. Nil and empty differ, as they do in Kafka.
type message struct {
	key, value []byte
	headers    []kgo.RecordHeader
}

func (m *message) size() int {
	const headerOverhead = 10
	size := len(m.key) + len(m.value)
	for _, h := range m.headers {
		size += len(h.Key) + len(h.Value) + headerOverhead
	}
	return size
}

// saysManyRows reports whether the letter itself tells of other rows in its message.
func (l *letter) saysManyRows() bool { return l.rows > 1 || l.index > 0 }

// looksLikeManyRows judges by its bytes the message of a letter that does not count its rows: a JSON
// array, JSON on several lines, or a Canal event.
func (l *letter) looksLikeManyRows() bool {
	if l.rows != 0 {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(l.message.value, []byte("\uFEFF"))))
	for rows := 0; ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return errors.Is(err, io.EOF) && rows > 1 // text that does not parse is one row
		}
		var canal struct {
			Type string            `json:"type"`
			DDL  *bool             `json:"isDdl"`
			Rows []json.RawMessage `json:"data"`
		}
		if json.Unmarshal(value, &canal.Rows) == nil ||
			json.Unmarshal(value, &canal) == nil && canal.Type != "" && canal.DDL != nil {
			rows += len(canal.Rows)
		} else {
			rows++
		}
	}
}

// ownLetter is Spillway's letter in JSON.
type ownLetter struct {
	ID         string    `json:"error_id"`
	Code       string    `json:"error_code"`
	Error      string    `json:"error_message"`
	Stage      string    `json:"error_stage"`
	Table      string    `json:"source_table_path"`
	JobID      *int64    `json:"job_id"`
	Occurred   time.Time `json:"occur_time"`
	Topic      string    `json:"source_topic"`
	Partition  *int32    `json:"source_partition"`
	Offset     *int64    `json:"source_offset"`
	Index      int       `json:"source_index"`
	Rows       int       `json:"source_rows"`
	SourceTime time.Time `json:"source_timestamp"`
	Key        []byte    `json:"original_key"`
	Value      []byte    `json:"original_value"`
	Headers    []struct {
		Key   string `json:"key"`
		Value []byte `json:"value"`
	} `json:"original_headers"`
	Truncated bool `json:"truncated"`
}

var errNoLetter = errors.New("it is no letter of Spillway's, and has no " + connectPrefix + "topic header")

// parseOwn's errors never quote the text, which may be anybody's data.
func parseOwn(text []byte) (*letter, error) {
	var own ownLetter
	err := json.Unmarshal(text, &own)
	switch {
	case own.ID == "":
		return nil, errNoLetter
	case err != nil:
		return nil, errors.New("a field of the letter is not of its type")
	case !kafka.IsTopicName(own.Topic) || own.Partition == nil || *own.Partition < 0 || own.Offset == nil:
		return nil, errors.New("source_topic, source_partition or source_offset is missing or impossible")
	}
	l := &letter{
		id:       own.ID,
		code:     own.Code,
		stage:    own.Stage,
		table:    own.Table,
		jobID:    own.JobID,
		occurred: own.Occurred,
		erased:   own.Error == dlq.ErasedText,
		source: kafka.Place{
			Topic:     own.Topic,
			Partition: *own.Partition,
			Offset:    *own.Offset,
		},
		sourceTime: own.SourceTime,
		index:      own.Index,
		rows:       own.Rows,
	}
	// A letter that keeps its message lists the headers even if there are none, which tells a tombstone from a loss.
	if !own.Truncated && (own.Headers != nil || own.Value != nil) {
		l.message = &message{key: own.Key, value: own.Value}
		for _, h := range own.Headers {
			l.message.headers = append(l.message.headers, kgo.RecordHeader(h))
		}
	}
	return l, nil
}

// connectPrefix starts the headers that Kafka Connect adds to a failed record. Their values are UTF-8
// text, with numbers in decimal.
const connectPrefix = "__connect.errors."

func isFromConnect(record *kgo.Record) bool {
	for _, h := range record.Headers {
		if h.Key == connectPrefix+"topic" {
			return true
		}
	}
	return false
}

// parseConnect reads the last of each header, since a record that fails again gets a second set.
func parseConnect(record *kgo.Record) (*letter, error) {
	l := &letter{
		id: fmt.Sprintf("%d:%d", record.Partition, record.Offset), occurred: record.Timestamp, rows: 1,
		message: &message{key: record.Key, value: record.Value},
	}
	var partition, offset string
	for _, h := range record.Headers {
		switch name, isConnects := strings.CutPrefix(h.Key, connectPrefix); {
		case !isConnects:
			l.message.headers = append(l.message.headers, h)
		case name == "topic":
			l.source.Topic = string(h.Value)
			l.table = string(h.Value)
		case name == "partition":
			partition = string(h.Value)
		case name == "offset":
			offset = string(h.Value)
		case name == "stage":
			l.stage = string(h.Value)
		case name == "exception.class.name":
			l.code = string(h.Value)
		}
	}
	number, badPartition := strconv.ParseUint(partition, 10, 31)
	position, badOffset := strconv.ParseInt(offset, 10, 64)
	if !kafka.IsTopicName(l.source.Topic) || badPartition != nil || badOffset != nil {
		return nil, errors.New("its " + connectPrefix + "topic, partition or offset header is missing or impossible")
	}
	l.source.Partition = int32(number)
	l.source.Offset = position
	return l, nil
}
