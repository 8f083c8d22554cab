package outlet

import (
	"bytes"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// mailbag is one worker's records for a Kafka sink.
type mailbag struct {
	*producer
	records []*kgo.Record
	units   []int
	values  []string
	hasher  kgo.TopicPartitioner
	began   time.Time
}

func (p *producer) newParcel() parcel {
	return &mailbag{producer: p, hasher: kgo.StickyKeyPartitioner(nil).ForTopic("")}
}

func (m *mailbag) reset() {
	clear(m.records)
	m.records = m.records[:0]
	m.units = m.units[:0]
	m.began = time.Now()
}

func (m *mailbag) add(ctx context.Context, from source, r row.Row, before *row.Row) (*row.Rejection, error) {
	if r.Change == row.UpdateBefore {
		return nil, nil // it goes with its new image, where the format can say so
	}
	record, rejection := m.encode(from, r, before)
	if rejection != nil {
		return rejection, nil
	}
	if before != nil && !m.HasChanges {
		// On a compacted topic, the row's old key would otherwise stay for good.
		gone := *before
		gone.Change = row.Delete
		if old, unusable := m.encode(from, gone, nil); unusable == nil && !bytes.Equal(old.Key, record.Key) {
			if _, err := m.put(ctx, from, old); err != nil {
				return nil, err
			}
		}
	}
	return m.put(ctx, from, record)
}

func (m *mailbag) put(ctx context.Context, from source, record *kgo.Record) (*row.Rejection, error) {
	rejection, err := m.address(ctx, from, record, time.Time{})
	if rejection != nil {
		// The topic may have been made or enlarged just before this row was sent, so only fresh facts reject it.
		rejection, err = m.address(ctx, from, record, m.began)
	}
	if rejection == nil && err == nil {
		m.records = append(m.records, record)
		m.units = append(m.units, from.unit)
	}
	return rejection, err
}

// address chooses a record's partition, by what has been read of its topic since a time.
func (m *mailbag) address(ctx context.Context, from source, record *kgo.Record, since time.Time) (*row.Rejection, error) {
	topic, err := m.describe(ctx, record.Topic, since)
	switch size := len(record.Key) + len(record.Value) + kafka.BatchOverhead; {
	case err != nil:
		return nil, err
	case topic.partitions == 0:
		return m.noRoute("does not exist", record.Topic), nil
	case size > topic.limit:
		return row.Reject(row.TooLarge, "", fmt.Sprintf("the message takes %d bytes, and its topic takes %d", size, topic.limit)), nil
	}
	record.Partition = m.partition(record, from, topic.partitions)
	if int(record.Partition) >= topic.partitions {
		return m.noRoute(fmt.Sprintf("has no partition %d", record.Partition), record.Topic), nil
	}
	return nil, nil
}

func (m *mailbag) noRoute(predicate, topic string) *row.Rejection {
	return &row.Rejection{Code: row.NoRoute, Fields: m.TopicFields, Message: "the row's topic " + predicate, Detail: "got " + db.Storable(topic, 100)}
}

func (m *mailbag) encode(from source, r row.Row, before *row.Row) (*kgo.Record, *row.Rejection) {
	record := &kgo.Record{Topic: m.FixedTopic}
	if record.Topic == "" {
		m.values = m.values[:0]
		for _, name := range m.TopicFields {
			position, _ := r.Schema.Find(name)
			if r.At(position).IsMissing() {
				return nil, row.Reject(row.NoRoute, name, name+" has no value, and it chooses the topic")
			}
			m.values = append(m.values, r.At(position).Text())
		}
		var allowed bool
		record.Topic, allowed = m.Topic(m.job, from.topic, r.Table, m.values)
		if !allowed {
			return nil, m.noRoute("is not one that rows may be sent to", record.Topic)
		}
	}
	for _, name := range m.KeyFields {
		position, _ := r.Schema.Find(name)
		if r.Change == row.Delete && r.At(position).Kind() == row.Absent {
			return nil, row.Reject(row.MissingKey, name, name+" has no value, and the delete's key needs it")
		}
		record.Key = r.At(position).AppendJSON(append(jsonscan.AppendQuoted(append(record.Key, ','), name), ':'))
	}
	if record.Key != nil {
		record.Key[0] = '{'
		record.Key = append(record.Key, '}')
	}
	if r.Change == row.Delete && !m.HasChanges {
		if record.Key == nil {
			return nil, row.Reject(row.MissingKey, "", "the row is a delete, and its tombstone needs a key; set partition_key_fields, or a format of change events")
		}
		return record, nil
	}
	var rejection *row.Rejection
	record.Value, rejection = m.Encoders[m.job.Source.FeedOf(from.topic)].Encode([]byte{}, r, before)
	return record, rejection
}

// partition puts a key where Java's producer does. Rows with none stay with their source partition's, in its order.
func (m *mailbag) partition(record *kgo.Record, from source, partitions int) int32 {
	switch {
	case m.Partition >= 0:
		return m.Partition
	case len(m.Markers) > 0:
		marked := slices.IndexFunc(m.Markers, func(marker string) bool { return bytes.Contains(record.Value, []byte(marker)) })
		if marked >= 0 {
			return int32(marked)
		}
		hash := fnv.New32a()
		hash.Write(record.Value)
		return int32(len(m.Markers)) + int32(hash.Sum32()%uint32(max(partitions-len(m.Markers), 1)))
	case record.Key != nil:
		return int32(m.hasher.Partition(record, partitions))
	default:
		return from.partition % int32(partitions)
	}
}

func (m *mailbag) send(ctx context.Context, accepted func(int) bool) error {
	var records []*kgo.Record
	for i, record := range m.records {
		if accepted(m.units[i]) {
			records = append(records, record)
		}
	}
	return m.produce(ctx, records)
}
