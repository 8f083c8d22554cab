// Package feed is the feed command: it produces a file's messages to a job's topic.
package feed

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/cli/datafile"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
)

const (
	deliveryTimeout = 30 * time.Second
	// batchOverhead is more than a record batch adds to its one record.
	batchOverhead = 128
	// headerOverhead is the most that the two lengths of a header take.
	headerOverhead = 10
	// bufferedBytes bounds the messages that wait for their acknowledgement.
	bufferedBytes = 16 << 20
)

// Options says what to produce.
type Options struct {
	Topic string
	// Partitions is zero unless a missing topic is to be created.
	Partitions int32
	// File names the messages' file, and Key the field of their keys, if they have one.
	File, Key string
	Messages  iter.Seq2[datafile.Message, error]
	// Preview is nil, or the same messages. It is read first, so that a file with a mistake sends nothing.
	Preview iter.Seq2[datafile.Message, error]
	// SchemaID, unless it is zero, frames each message for a schema registry.
	SchemaID uint32
}

// Result is what the broker has acknowledged.
type Result struct {
	Topic string `json:"topic"`
	Sent  int64  `json:"sent"`
	// WithoutKey counts those that had no value for the key's field.
	WithoutKey int64 `json:"without_key"`
	// Unconfirmed were produced and not acknowledged, so they may or may not be in the topic.
	Unconfirmed          int64 `json:"unconfirmed"`
	FirstUnconfirmedLine int   `json:"first_unconfirmed_line,omitempty"`
}

// Print says how many messages were sent.
func (r *Result) Print(w io.Writer) {
	noun := "messages"
	if r.Sent == 1 {
		noun = "message"
	}
	fmt.Fprintf(w, "Sent %s %s to %s", inspect.Grouped(r.Sent), noun, r.Topic)
	if r.WithoutKey > 0 {
		fmt.Fprintf(w, ", %s without a key", inspect.Grouped(r.WithoutKey))
	}
	if r.Unconfirmed > 0 {
		fmt.Fprintf(w, "; %s more, from line %d, were not acknowledged", inspect.Grouped(r.Unconfirmed),
			r.FirstUnconfirmedLine)
	}
	fmt.Fprintln(w, ".")
}

type feeder struct {
	Options
	// limit is the topic's max.message.bytes.
	limit int

	mu      sync.Mutex
	result  Result
	failure error
}

// Run produces the messages in order and waits for them to be acknowledged. Its result holds on failure too.
func Run(ctx context.Context, source pipeline.SourceSettings, o Options) (*Result, error) {
	f := &feeder{Options: o, result: Result{Topic: o.Topic}}
	admin, err := kafka.NewAdmin(source.Config)
	if err != nil {
		return &f.result, err
	}
	defer admin.Close()
	to := topic{admin: admin, name: o.Topic}
	exists, err := to.exists(ctx)
	if err == nil && !exists && o.Partitions == 0 {
		err = fmt.Errorf("topic %s does not exist; --create-topic makes it", o.Topic)
	}
	if err == nil {
		f.limit, err = to.readLimit(ctx)
	}
	if err == nil {
		err = f.preview(ctx)
	}
	if err == nil && !exists {
		err = to.create(ctx, o.Partitions)
	}
	if err == nil {
		err = f.produce(ctx, source)
	}
	return &f.result, err
}

func (f *feeder) preview(ctx context.Context) error {
	if f.Preview == nil {
		return nil
	}
	var all, keyed int
	for message, err := range f.Preview {
		if err == nil {
			_, err = f.record(message)
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		all++
		if message.Key != nil {
			keyed++
		}
	}
	if f.Key != "" && all > 0 && keyed == 0 {
		return &datafile.Error{File: f.File, Problem: "no message has a value for --key " + f.Key}
	}
	return nil
}

// record makes a message's record, and fails if it is too large. The client would refuse only that record and still
// send the later ones, which would leave a gap in the file.
func (f *feeder) record(message datafile.Message) (*kgo.Record, error) {
	record := &kgo.Record{Topic: f.Topic, Key: message.Key, Value: message.Value, Headers: message.Headers}
	if f.SchemaID != 0 && record.Value != nil {
		record.Value = append(registry.AppendHeader(nil, f.SchemaID), record.Value...)
	}
	size := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value) + headerOverhead
	}
	if size+batchOverhead > f.limit {
		return nil, &datafile.Error{File: f.File, Line: message.Line, Problem: fmt.Sprintf(
			"this message has %d bytes, too many for the max.message.bytes of topic %s, which is %d", size, f.Topic, f.limit)}
	}
	return record, nil
}

func (f *feeder) produce(ctx context.Context, source pipeline.SourceSettings) error {
	producer, err := kgo.NewClient(append(kafka.Options(source.Config),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(partitionByKey)),
		kgo.ProducerBatchMaxBytes(int32(f.limit)),
		kgo.MaxBufferedBytes(max(bufferedBytes, f.limit)),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.AllowIdempotentProduceCancellation(),
	)...)
	if err != nil {
		return err
	}
	defer producer.Close()
	// An interrupt stops the reading only, so that the count of what was sent is exact.
	sending, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var waiting sync.WaitGroup
	var stop error
	for message, err := range f.Messages {
		var record *kgo.Record
		if err == nil {
			record, err = f.record(message)
		}
		stop = cmp.Or(ctx.Err(), err)
		if stop != nil || sending.Err() != nil {
			break
		}
		waiting.Add(1)
		producer.Produce(sending, record, func(record *kgo.Record, err error) {
			defer waiting.Done()
			f.count(message.Line, record, err)
			if err != nil {
				abandon()
			}
		})
	}
	// Closing fails the records of a broker that neither answers nor hangs up.
	defer time.AfterFunc(2*deliveryTimeout, producer.Close).Stop()
	waiting.Wait()
	return cmp.Or(f.failure, stop)
}

func (f *feeder) count(line int, record *kgo.Record, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.result.Unconfirmed++
		f.result.FirstUnconfirmedLine = min(line, cmp.Or(f.result.FirstUnconfirmedLine, line))
		f.failure = cmp.Or(f.failure, fmt.Errorf("produce line %d to %s: %w", line, f.Topic, err))
		return
	}
	f.result.Sent++
	if f.Key != "" && record.Key == nil {
		f.result.WithoutKey++
	}
}

// partitionByKey hashes a key as Java's producer does. Messages with none share a partition, which keeps their order.
func partitionByKey(topic string) func(*kgo.Record, int) int {
	keyed := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(record *kgo.Record, partitions int) int {
		if record.Key == nil {
			return 0
		}
		return keyed.Partition(record, partitions)
	}
}
