package kafkasink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/retry"
)

const (
	// deliveryTimeout is well below sqldb.IdleTimeout, since a transaction waits for the answer.
	deliveryTimeout = 8 * time.Second
	// topicLifetime bounds how stale a topic's size limit and partitions can be.
	topicLifetime = 5 * time.Second
	maxTopics     = 4096
)

// Sink is a Kafka sink.
type Sink struct {
	*Settings
	// position is the sink's in the job file.
	position int
	source   *pipeline.SourceSettings
	admin    *kgo.Client
	clients  clients

	mu     sync.Mutex
	topics map[string]topicFacts
	// batchLimits is what each client asks about a topic, once.
	batchLimits sync.Map
}

// topicFacts has no partitions for a topic that does not exist.
type topicFacts struct {
	partitions, limit int
	readAt            time.Time
}

// New returns the sink at a position in the job file. It connects to nothing yet.
func New(settings *Settings, position int, source *pipeline.SourceSettings) (p *Sink, err error) {
	p = &Sink{Settings: settings, position: position, source: source, topics: map[string]topicFacts{}}
	p.clients.options = slices.Concat(kafka.Options(kafka.Config{Brokers: settings.Brokers}), []kgo.Opt{
		kgo.RetryTimeout(2 * time.Second),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytesFn(p.batchLimit),
		kgo.RecordRetries(3), // so that the broker's reason is reported, and not a timeout
		kgo.AllowIdempotentProduceCancellation(),
	}, settings.Options)
	p.admin, err = kgo.NewClient(p.clients.options...)
	return p, err
}

func (p *Sink) batchLimit(topic string) int32 {
	if limit, known := p.batchLimits.Load(topic); known {
		return limit.(int32)
	}
	return kafka.DefaultMessageLimit
}

// Finish implements sink.External.
func (*Sink) Finish() error { return nil }

// Close implements sink.External.
func (p *Sink) Close() {
	p.clients.renew()
	p.admin.Close()
}

// Verify implements sink.External.
func (p *Sink) Verify(ctx context.Context) error {
	if p.FixedTopic == "" {
		return p.admin.Ping(ctx)
	}
	topic, err := p.describe(ctx, p.FixedTopic, time.Now())
	wanted := max(int(p.Partition), len(p.Markers))
	if errors.Is(err, errNoTopic) {
		return retry.Permanent(err)
	} else if err == nil && wanted >= topic.partitions {
		return retry.Permanent(
			fmt.Errorf("the Kafka sink needs partition %d, and topic %s has only %d", wanted, p.FixedTopic, topic.partitions),
		)
	}
	return err
}

var errNoTopic = errors.New("does not exist")

// describe returns facts that were read after since. It fails for a missing topic only if the job file names it.
func (p *Sink) describe(ctx context.Context, name string, since time.Time) (topicFacts, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	facts := p.topics[name]
	if facts.readAt.After(since) && time.Since(facts.readAt) < topicLifetime {
		return facts, nil
	}
	facts = topicFacts{readAt: time.Now()}
	partitions, err := p.countPartitions(ctx, name)
	missing := errors.Is(err, kerr.UnknownTopicOrPartition)
	var limit int
	if err == nil {
		limit, err = kafka.MessageLimit(ctx, p.admin, name)
	}
	switch {
	case missing && p.FixedTopic != "":
		return facts, fmt.Errorf("the Kafka sink's topic %s %w", name, errNoTopic)
	case err != nil && !missing:
		return facts, fmt.Errorf("the Kafka sink's topic %s: %w", name, err)
	case !missing:
		facts.partitions = partitions
		facts.limit = min(limit, p.MaxMessageBytes)
		batchLimit := int32(max(facts.limit, kafka.SmallestBatch))
		if old, known := p.batchLimits.Swap(name, batchLimit); known && old != batchLimit {
			p.clients.renew()
		}
	}
	if len(p.topics) >= maxTopics {
		clear(p.topics)
	}
	p.topics[name] = facts
	return facts, nil
}

// countPartitions asks the broker, where kadm would answer from the client's cache.
func (p *Sink) countPartitions(ctx context.Context, topic string) (int, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, p.admin)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 {
		return 0, errors.New("the broker's answer leaves it out")
	}
	return len(response.Topics[0].Partitions), kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

func (p *Sink) produce(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	results, err := p.clients.produce(ctx, records)
	for _, result := range results {
		topic := result.Record.Topic
		if result.Err != nil {
			// The topic may have changed, or been made again.
			p.mu.Lock()
			delete(p.topics, topic)
			p.mu.Unlock()
			p.clients.renew()
			return fmt.Errorf("produce to %s: %w", topic, result.Err)
		}
	}
	return err
}
