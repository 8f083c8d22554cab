package dlq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/kafka"
)

const (
	// deliveryTimeout bounds one try at producing. A try that is given up may still reach the broker, and the letter
	// is then on the topic twice under one id.
	deliveryTimeout = 8 * time.Second
)

// cuts are the ever smaller forms in which a letter is offered to its topic.
var cuts = []int{whole, 1024, 100}

var letterHeaders = []kgo.RecordHeader{{Key: VersionHeader, Value: []byte(strconv.Itoa(SchemaVersion))}}

// TopicExists reports whether a topic is there.
func TopicExists(ctx context.Context, client *kgo.Client, name string) (bool, error) {
	exists, err := kafka.TopicExists(ctx, client, name)
	if err != nil {
		return false, fmt.Errorf("dead-letter topic %s: %w", name, err)
	}
	return exists, nil
}

func createTopic(ctx context.Context, client *kgo.Client, topic *LetterTopic) error {
	if exists, err := TopicExists(ctx, client, topic.Name); exists || err != nil {
		return err
	}
	retention := strconv.FormatInt(topic.Retention.Milliseconds(), 10)
	if topic.Retention < 0 {
		retention = "-1"
	}
	settings := map[string]*string{"retention.ms": &retention}
	_, err := kadm.NewClient(client).CreateTopic(ctx, topic.Partitions, topic.ReplicationFactor, settings, topic.Name)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("create the dead-letter topic %s: %w", topic.Name, err)
	}
	return nil
}

// topicWriter produces one stage's letters. One goroutine uses it.
type topicWriter struct {
	topic     *LetterTopic
	dataChars int
	admin     *kgo.Client
	options   []kgo.Opt
	// producer is made for the topic's size limit, and made again after a failure in case that has changed.
	producer *kgo.Client
	limit    int
	// registry is nil unless letters are framed. The id is asked for with each new producer.
	registry *registry.Client
	schemaID uint32
}

// registryFor returns the source's registry if a topic's letters are framed for it.
func registryFor(j *Options, topic *LetterTopic) *registry.Client {
	for _, feed := range j.Source.Feeds {
		if topic.Avro && feed.Format.Registry != nil {
			return feed.Format.Registry
		}
	}
	return nil
}

func (w *topicWriter) close() {
	if w.producer != nil {
		w.producer.Close()
		w.producer = nil
	}
}

// send returns once the broker has acknowledged every letter.
func (w *topicWriter) send(ctx context.Context, letters []*Letter) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	err := w.connect(ctx)
	if err == nil {
		err = w.produce(ctx, letters)
	}
	if err != nil {
		w.close()
		return fmt.Errorf("dead-letter topic %s: %w", w.topic.Name, err)
	}
	return nil
}

func (w *topicWriter) connect(ctx context.Context) (err error) {
	if w.producer != nil {
		return nil
	}
	if w.registry != nil {
		w.schemaID, err = w.registry.RegisterAvro(ctx, w.topic.Name+"-value", avroSchema)
		if err != nil {
			return err
		}
	}
	// A missing topic is no error here, as the produce request will report it.
	w.limit, err = kafka.MessageLimit(ctx, w.admin, w.topic.Name)
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	w.producer, err = kgo.NewClient(append(slices.Clone(w.options),
		kgo.DefaultProduceTopic(w.topic.Name),
		kgo.ProducerBatchMaxBytes(int32(w.limit)),
		kgo.ProducerLinger(2*time.Millisecond),
		kgo.RecordRetries(3), // so that the broker's reason is reported, and not a timeout
		kgo.AllowIdempotentProduceCancellation(),
	)...)
	return err
}

func (w *topicWriter) produce(ctx context.Context, letters []*Letter) error {
	records := make([]*kgo.Record, len(letters))
	for i, l := range letters {
		for _, cut := range cuts {
			if cut == whole && l.publishedSize() > w.limit {
				continue
			}
			var err error
			records[i], err = w.encode(l, cut)
			if err != nil {
				return err
			}
			if len(records[i].Value)+kafka.BatchOverhead <= w.limit {
				break
			}
		}
	}
	results := w.producer.ProduceSync(ctx, records...)
	for _, result := range results {
		if !isTooLarge(result.Err) {
			if result.Err != nil {
				return result.Err
			}
			continue
		}
		// The limit is lower than we knew, and one large letter fails its neighbours too.
		if err := w.produceAlone(ctx, letters[slices.Index(records, result.Record)]); err != nil {
			return err
		}
	}
	return nil
}

func (w *topicWriter) produceAlone(ctx context.Context, l *Letter) error {
	var err error
	for _, cut := range cuts {
		var record *kgo.Record
		record, err = w.encode(l, cut)
		if err != nil {
			return err
		}
		if err = w.producer.ProduceSync(ctx, record).FirstErr(); !isTooLarge(err) {
			break
		}
	}
	return err
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

// encode stamps a record with the time of the failure, so that an old message's letter does not expire at once.
func (w *topicWriter) encode(l *Letter, cut int) (*kgo.Record, error) {
	encode := record.json
	if w.topic.Avro {
		encode = record.avro
	}
	value, err := encode(newRecord(l, w.dataChars, cut))
	if w.registry != nil {
		value = append(registry.AppendHeader(nil, w.schemaID), value...)
	}
	return &kgo.Record{Key: []byte(l.ID), Value: value, Headers: letterHeaders, Timestamp: l.Occurred}, err
}
