package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

const (
	deliveryTimeout = 30 * time.Second
)

// sender produces messages to the partitions that they came from.
type sender struct {
	*Redrive
	// limits are the topics' sizes of a batch, and producers holds one for each size.
	limits    map[string]int
	producers map[int]*kgo.Client
}

func (r *Redrive) newSender() *sender {
	return &sender{Redrive: r, limits: map[string]int{}, producers: map[int]*kgo.Client{}}
}

func (s *sender) close() {
	for _, producer := range s.producers {
		producer.Close()
	}
}

// send gives each entry its outcome once the broker has answered for it, unless there is an error.
func (s *sender) send(ctx context.Context, entries []*entry) error {
	byTopic := map[string][]*entry{}
	for _, e := range entries {
		byTopic[e.letter.source.Topic] = append(byTopic[e.letter.source.Topic], e)
	}
	for topic, entries := range byTopic {
		if err := s.sendInOrder(ctx, s.limit(ctx, topic), entries); err != nil {
			return fmt.Errorf("produce to topic %s: %w", topic, err)
		}
	}
	return nil
}

func (s *sender) limit(ctx context.Context, topic string) int {
	if s.limits[topic] == 0 {
		s.limits[topic], _ = kafka.MessageLimit(ctx, s.client, topic) // a wrong guess costs only time
	}
	return s.limits[topic]
}

func (s *sender) sendInOrder(ctx context.Context, limit int, entries []*entry) error {
	for len(entries) > 0 {
		fitting := 0
		for fitting < len(entries) && entries[fitting].letter.message.size()+kafka.BatchOverhead <= limit {
			fitting++
		}
		if err := s.produce(ctx, limit, entries[:fitting]...); err != nil {
			return err
		}
		// One that is refused fails its neighbours too, and one above the limit may fit once compressed,
		// as it did before. Alone, each gets an answer of its own.
		tried := min(fitting+1, len(entries))
		for _, e := range entries[:tried] {
			if e.outcome != sent {
				if err := s.produce(ctx, kafka.LargestBatch, e); err != nil {
					return err
				}
			}
		}
		entries = entries[tried:]
	}
	return nil
}

func (s *sender) produce(ctx context.Context, limit int, entries ...*entry) (failure error) {
	producer, err := s.producer(limit)
	if err != nil {
		return err
	}
	records := make([]*kgo.Record, len(entries))
	entryOf := make(map[*kgo.Record]*entry, len(entries))
	for i, e := range entries {
		// The timestamp is the present, since retention might take a message with its old one at once.
		to := e.letter.source
		m := e.letter.message
		records[i] = &kgo.Record{Topic: to.Topic, Partition: to.Partition, Key: m.key, Value: m.value, Headers: m.headers}
		entryOf[records[i]] = e
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	for _, result := range producer.ProduceSync(ctx, records...) {
		switch e := entryOf[result.Record]; {
		case result.Err == nil:
			e.outcome = sent
		case isAboutTheMessage(result.Err):
			e.leave(NotAccepted, "%s: %v", describe(e.letter.source), result.Err)
		default:
			failure = cmp.Or(failure, result.Err)
		}
	}
	return failure
}

func isAboutTheMessage(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) ||
		errors.Is(err, kerr.InvalidRecord)
}

func (s *sender) producer(limit int) (*kgo.Client, error) {
	if producer := s.producers[limit]; producer != nil {
		return producer, nil
	}
	codec := kgo.SnappyCompression()
	if limit == kafka.LargestBatch {
		codec = kgo.GzipCompression()
	}
	producer, err := kgo.NewClient(append(kafka.Options(s.Cluster),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(limit)),
		kgo.ProducerBatchCompression(codec),
		kgo.AllowIdempotentProduceCancellation(),
	)...)
	if err == nil {
		s.producers[limit] = producer
	}
	return producer, err
}
