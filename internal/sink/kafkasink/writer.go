package kafkasink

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
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// writer is one worker's records for a Kafka sink.
type writer struct {
	*Sink
	records []*kgo.Record
	units   []int
	values  []string
	hasher  kgo.TopicPartitioner
	began   time.Time
}

// NewWriter implements sink.External.
func (p *Sink) NewWriter() sink.Writer {
	return &writer{Sink: p, hasher: kgo.StickyKeyPartitioner(nil).ForTopic("")}
}

func (w *writer) Write(ctx context.Context, _ sink.Txs, units []sink.Unit) error {
	clear(w.records)
	w.records = w.records[:0]
	w.units = w.units[:0]
	w.began = time.Now()
	return sink.EachRow(units, w.position, "Kafka", func(r sink.Row) (*row.Rejection, error) { return w.add(ctx, r) })
}

func (*writer) Committed() {}

func (w *writer) add(ctx context.Context, from sink.Row) (*row.Rejection, error) {
	r := from.Row
	before := from.Before
	if r.Change == row.UpdateBefore {
		return nil, nil // it goes with its new image, where the format can say so
	}
	record, rejection := w.encode(from, r, before)
	if rejection != nil {
		return rejection, nil
	}
	if before != nil && !w.HasChanges {
		// On a compacted topic, the row's old key would otherwise stay for good.
		gone := *before
		gone.Change = row.Delete
		if old, unusable := w.encode(from, gone, nil); unusable == nil && !bytes.Equal(old.Key, record.Key) {
			if _, err := w.put(ctx, from, old); err != nil {
				return nil, err
			}
		}
	}
	return w.put(ctx, from, record)
}

func (w *writer) put(ctx context.Context, from sink.Row, record *kgo.Record) (*row.Rejection, error) {
	rejection, err := w.address(ctx, from, record, time.Time{})
	if rejection != nil {
		// The topic may have been made or enlarged just before this row was sent, so only fresh facts reject it.
		rejection, err = w.address(ctx, from, record, w.began)
	}
	if rejection == nil && err == nil {
		w.records = append(w.records, record)
		w.units = append(w.units, from.Unit)
	}
	return rejection, err
}

// address chooses a record's partition, by what has been read of its topic since a time.
func (w *writer) address(
	ctx context.Context, from sink.Row, record *kgo.Record, since time.Time,
) (*row.Rejection, error) {
	topic, err := w.describe(ctx, record.Topic, since)
	switch size := len(record.Key) + len(record.Value) + kafka.BatchOverhead; {
	case err != nil:
		return nil, err
	case topic.partitions == 0:
		return w.noRoute("does not exist", record.Topic), nil
	case size > topic.limit:
		return row.Reject(row.TooLarge, "",
			fmt.Sprintf("the message has %d bytes, and its topic accepts at most %d", size, topic.limit)), nil
	}
	record.Partition = w.partition(record, from, topic.partitions)
	if int(record.Partition) >= topic.partitions {
		return w.noRoute(fmt.Sprintf("has no partition %d", record.Partition), record.Topic), nil
	}
	return nil, nil
}

func (w *writer) noRoute(predicate, topic string) *row.Rejection {
	return &row.Rejection{
		Code:    row.NoRoute,
		Fields:  w.TopicFields,
		Message: "the row's topic " + predicate,
		Detail:  "got " + db.Storable(topic, 100),
	}
}

func (w *writer) encode(from sink.Row, r row.Row, before *row.Row) (*kgo.Record, *row.Rejection) {
	record := &kgo.Record{Topic: w.FixedTopic}
	if record.Topic == "" {
		w.values = w.values[:0]
		for _, name := range w.TopicFields {
			position, _ := r.Schema.Find(name)
			if r.At(position).IsMissing() {
				return nil, row.Reject(row.NoRoute, name, name+" has no value, and it chooses the topic")
			}
			w.values = append(w.values, r.At(position).Text())
		}
		var allowed bool
		record.Topic, allowed = w.Topic(w.source, from.Topic, r.Table, w.values)
		if !allowed {
			return nil, w.noRoute("is not one that rows may be sent to", record.Topic)
		}
	}
	for _, name := range w.KeyFields {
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
	if r.Change == row.Delete && !w.HasChanges {
		if record.Key == nil {
			return nil, row.Reject(row.MissingKey, "",
				"the row is a delete, and its tombstone needs a key; set partition_key_fields, or use a format for change "+
					"events such as debezium_json")
		}
		return record, nil
	}
	var rejection *row.Rejection
	record.Value, rejection = w.Encoders[w.source.FeedOf(from.Topic)].Encode([]byte{}, r, before)
	return record, rejection
}

// partition puts a key where Java's producer does. Rows with none stay with their source partition's, in its order.
func (w *writer) partition(record *kgo.Record, from sink.Row, partitions int) int32 {
	switch {
	case w.Partition >= 0:
		return w.Partition
	case len(w.Markers) > 0:
		marked := slices.IndexFunc(w.Markers,
			func(marker string) bool { return bytes.Contains(record.Value, []byte(marker)) })
		if marked >= 0 {
			return int32(marked)
		}
		hash := fnv.New32a()
		hash.Write(record.Value)
		return int32(len(w.Markers)) + int32(hash.Sum32()%uint32(max(partitions-len(w.Markers), 1)))
	case record.Key != nil:
		return int32(w.hasher.Partition(record, partitions))
	default:
		return from.Partition % int32(partitions)
	}
}

func (w *writer) Flush(ctx context.Context, units []sink.Unit) error {
	var records []*kgo.Record
	for i, record := range w.records {
		if sink.IsAccepted(units, w.units[i]) {
			records = append(records, record)
		}
	}
	return retry.Ask(ctx, "the Kafka sink's brokers", func() error { return w.produce(ctx, records) })
}
