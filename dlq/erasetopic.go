package dlq

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/kafka"
)

// scanTopic passes over a topic that we may not read, which cleanTopic then reports.
func (e *eraser) scanTopic(ctx context.Context, topic string, visit func(*letterCopy)) error {
	err := e.queue.Fetcher.Walk(ctx, topic, func(record *kgo.Record) {
		if c := parseRecord(record); c != nil {
			visit(c)
		}
	})
	if err != nil && !kafka.IsForbidden(err) {
		return fmt.Errorf("dead-letter topic %s: %w", topic, err)
	}
	return nil
}

// parseRecord returns nil for a record that is no letter of Spillway's.
func parseRecord(record *kgo.Record) *letterCopy {
	if record.Value == nil || !IsLetterID(string(record.Key)) {
		return nil
	}
	c := &letterCopy{cells: map[string]string{idColumn: string(record.Key)}, occurred: record.Timestamp}
	if !c.parseJSON(record.Value) && !c.parseAvro(record.Value) {
		c.value = record.Value // it is of a schema that we do not know, so it may hold anything
	}
	return c
}

func (c *letterCopy) parseJSON(value []byte) bool {
	var fields map[string]json.RawMessage
	if !bytes.HasPrefix(value, []byte("{")) || json.Unmarshal(value, &fields) != nil {
		return false
	}
	for _, name := range copyColumns {
		c.cells[name] = jsonLayout{}.text(fields[name])
	}
	// A field that is missing stays as it is.
	_ = json.Unmarshal(fields[timeColumn], &c.occurred)
	_ = json.Unmarshal(fields["original_key"], &c.key)
	_ = json.Unmarshal(fields["original_value"], &c.value)
	_ = json.Unmarshal(fields["original_headers"], &c.headers)
	return true
}

func (c *letterCopy) parseAvro(value []byte) bool {
	codec, err := avroCodec()
	if err != nil {
		return false
	}
	_, body, _ := registry.CutHeader(string(value))
	native, _, err := codec.NativeFromBinary([]byte(body))
	fields, isRecord := native.(map[string]any)
	if err != nil || !isRecord {
		return false
	}
	for name, field := range fields {
		if union, isUnion := field.(map[string]any); isUnion {
			for _, field = range union {
				fields[name] = field
			}
		}
		switch field := field.(type) {
		case string:
			c.cells[name] = field
		case int64:
			c.cells[name] = strconv.FormatInt(field, 10)
		}
	}
	c.occurred, _ = fields[timeColumn].(time.Time)
	c.key, _ = fields["original_key"].([]byte)
	c.value, _ = fields["original_value"].([]byte)
	headers, _ := fields["original_headers"].([]any)
	for _, each := range headers {
		header, _ := each.(map[string]any)
		name, _ := header["key"].(string)
		union, _ := header["value"].(map[string]any)
		value, _ := union["bytes"].([]byte)
		c.headers = append(c.headers, MessageHeader{Key: name, Value: value})
	}
	return true
}

// partitionCopies is what one partition of a dead-letter topic holds of the erased messages.
type partitionCopies struct {
	// records are those that hold data, in order.
	records []copyRecord
	// leading is how many of them come before the first record of anything else.
	leading   int
	hasOthers bool
	// buried has the keys whose last record is a tombstone.
	buried map[string]bool
}

type copyRecord struct {
	id     string
	offset int64
	at     time.Time
}

func (e *eraser) cleanTopic(ctx context.Context, topic string) error {
	place := "dead-letter topic " + topic
	partitions := map[int32]*partitionCopies{}
	err := e.queue.Fetcher.Walk(ctx, topic, func(record *kgo.Record) {
		if partitions[record.Partition] == nil {
			partitions[record.Partition] = &partitionCopies{buried: map[string]bool{}}
		}
		e.noteRecord(partitions[record.Partition], record)
	})
	if kafka.IsForbidden(err) {
		e.report.remains(Remainder{
			Kind: OnLetterTopic, Place: place, Topic: topic,
			Why: "the job's Kafka user may not read it, so its copies stay until the topic's retention has passed",
		})
		return nil
	}
	for _, number := range slices.Sorted(maps.Keys(partitions)) {
		if err == nil && len(partitions[number].records) > 0 {
			err = e.cleanPartition(ctx, kafka.Partition{Topic: topic, Number: number}, partitions[number], place)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	return nil
}

func (e *eraser) noteRecord(p *partitionCopies, record *kgo.Record) {
	id := string(record.Key)
	if !IsLetterID(id) || !e.isErased(id) {
		p.hasOthers = true
		return
	}
	p.buried[id] = record.Value == nil
	c := parseRecord(record)
	if c == nil || !c.hasMessage() && !e.search.isIn(c.cells[messageColumn], c.cells[stacktraceColumn]) {
		return
	}
	p.records = append(p.records, copyRecord{id: id, offset: record.Offset, at: record.Timestamp})
	if !p.hasOthers {
		p.leading++
	}
}

// cleanPartition removes what Kafka can remove without touching any other record, and reports the rest.
func (e *eraser) cleanPartition(
	ctx context.Context, partition kafka.Partition, p *partitionCopies, place string,
) error {
	fetcher := e.queue.Fetcher
	cleanup, err := fetcher.Cleanup(ctx, partition.Topic)
	if err != nil {
		return err
	}
	why := "Kafka cannot delete a record that comes after one which must stay"
	if p.leading > 0 && (cleanup.Deletes || !cleanup.Compacts) {
		end := kafka.Place{Topic: partition.Topic, Partition: partition.Number, Offset: p.records[p.leading-1].offset + 1}
		switch err := fetcher.DeleteBefore(ctx, end); {
		case kafka.IsForbidden(err):
			why = "the job's Kafka user may not delete records"
		case err != nil:
			return err
		default:
			e.report.cleaned(place, int64(p.leading))
			p.records = p.records[p.leading:]
		}
	}
	var keys []string
	var offsets []int64
	var newest time.Time
	for _, record := range p.records {
		if !p.buried[record.id] {
			keys = append(keys, record.id)
			p.buried[record.id] = true
		}
		if e.messages[MessageID(record.id)] != nil {
			offsets = append(offsets, record.offset)
			if record.at.After(newest) {
				newest = record.at
			}
		}
	}
	if cleanup.Compacts && len(keys) > 0 {
		if err := fetcher.SendTombstones(ctx, partition, keys); err != nil {
			return err
		}
	}
	if cleanup.Compacts {
		why = "each has a tombstone, and goes when Kafka next compacts the partition; " +
			"max.compaction.lag.ms bounds that wait"
	}
	if len(offsets) > 0 {
		e.report.remains(remainderOnTopic(OnLetterTopic, place, partition, offsets, why).expiring(cleanup, newest))
	}
	return nil
}

// reportSources says how long the source topics keep the messages.
func (e *eraser) reportSources(ctx context.Context) error {
	if e.queue.job.Pipeline.Source.IsFake() {
		return nil
	}
	grouped := e.byPrefix()
	for _, prefix := range slices.Sorted(maps.Keys(grouped)) {
		isTotal := func(message string) bool { return strings.Contains(message, ".") }
		offsets := offsetsOf(slices.DeleteFunc(grouped[prefix], isTotal))
		partition, known := e.partitions[prefix]
		if !known || len(offsets) == 0 {
			continue
		}
		if err := e.reportSource(ctx, partition, offsets); err != nil {
			return fmt.Errorf("source topic %s: %w", partition.Topic, err)
		}
	}
	return nil
}

func (e *eraser) reportSource(ctx context.Context, partition kafka.Partition, offsets []int64) error {
	const why = "it is not Spillway's to change, and a reset, or a verification that repairs, reads these messages again"
	fetcher := e.queue.Fetcher
	var held []int64
	var newest time.Time
	// Few at a time, as their sizes are unknown.
	for chunk := range slices.Chunk(offsets, 100) {
		places := make([]kafka.Place, len(chunk))
		for i, offset := range chunk {
			places[i] = kafka.Place{Topic: partition.Topic, Partition: partition.Number, Offset: offset}
		}
		records, err := fetcher.Fetch(ctx, places)
		if err != nil {
			return err
		}
		for _, place := range places {
			if record := records[place]; record != nil {
				held = append(held, place.Offset)
				if record.Timestamp.After(newest) {
					newest = record.Timestamp
				}
			}
		}
	}
	if len(held) == 0 {
		return nil
	}
	cleanup, err := fetcher.Cleanup(ctx, partition.Topic)
	remainder := remainderOnTopic(OnSourceTopic, "source topic "+partition.Topic, partition, held, why)
	e.report.remains(remainder.expiring(cleanup, newest))
	return err
}
