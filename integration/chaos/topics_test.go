//go:build integration

package chaos

import (
	"context"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

type topicPartition struct {
	topic     string
	partition int32
}

// offsets has no entry for a partition that is at 0.
type offsets map[topicPartition]int64

func (o offsets) sum() (total int64) {
	for _, offset := range o {
		total += offset
	}
	return total
}

// ask repeats a question until Kafka answers it. A broker may be down or frozen, so each try is short.
func ask[T any](t *testing.T, what string, question func(context.Context) (T, error)) (answer T) {
	t.Helper()
	e2e.Eventually(t, what, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		var err error
		answer, err = question(ctx)
		return err == nil
	})
	return answer
}

func groupOffsets(t *testing.T, box *e2e.Sandbox) offsets {
	t.Helper()
	return ask(t, "the group's offsets", func(ctx context.Context) (offsets, error) {
		fetched, err := box.Admin.FetchOffsets(ctx, box.Group)
		if err != nil {
			return nil, err
		}
		committed := offsets{}
		fetched.Each(func(o kadm.OffsetResponse) {
			if o.At > 0 {
				committed[topicPartition{o.Topic, o.Partition}] = o.At
			}
		})
		return committed, fetched.Error()
	})
}

func endOffsets(t *testing.T, box *e2e.Sandbox, topics ...string) offsets {
	t.Helper()
	return ask(t, "the end offsets", func(ctx context.Context) (offsets, error) {
		listed, err := box.Admin.ListEndOffsets(ctx, topics...)
		if err != nil {
			return nil, err
		}
		ends := offsets{}
		listed.Each(func(o kadm.ListedOffset) {
			if o.Offset > 0 {
				ends[topicPartition{o.Topic, o.Partition}] = o.Offset
			}
		})
		return ends, listed.Error()
	})
}

// producer sends the feed, and knows where the acknowledged messages end.
type producer struct {
	t      *testing.T
	client *kgo.Client

	mu      sync.Mutex
	acked   offsets
	failure error
}

func newProducer(t *testing.T, brokers []string) *producer {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.UnknownTopicRetries(-1), kgo.MaxBufferedRecords(1<<20), kgo.ProducerBatchMaxBytes(64<<10))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return &producer{t: t, client: client, acked: offsets{}}
}

// send does not wait.
func (p *producer) send(records []*kgo.Record) {
	for _, record := range records {
		p.client.Produce(context.Background(), record, p.note)
	}
}

func (p *producer) note(record *kgo.Record, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.failure = err
		return
	}
	p.acked[topicPartition{record.Topic, record.Partition}] = record.Offset + 1
}

// flush waits until all that was sent is acknowledged, and returns where it ends.
func (p *producer) flush() offsets {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), e2e.Patience)
	defer cancel()
	err := p.client.Flush(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || p.failure != nil {
		p.t.Fatal("producing:", err, p.failure)
	}
	return maps.Clone(p.acked)
}

// tail reads topics from their start, a stretch at a time.
type tail struct {
	t      *testing.T
	box    *e2e.Sandbox
	topics []string
	client *kgo.Client
	next   offsets
}

func newTail(t *testing.T, box *e2e.Sandbox, brokers []string, topics ...string) *tail {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topics...),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return &tail{t: t, box: box, topics: topics, client: client, next: offsets{}}
}

// catchUp visits every record up to the topics' ends as of now.
func (r *tail) catchUp(visit func(*kgo.Record)) {
	ctx, cancel := context.WithTimeout(r.t.Context(), e2e.Patience)
	defer cancel()
	for partition, end := range endOffsets(r.t, r.box, r.topics...) {
		for r.next[partition] < end {
			fetches := r.client.PollFetches(ctx)
			if ctx.Err() != nil {
				r.t.Fatalf("reading %v: %v", r.topics, fetches.Err())
			}
			fetches.EachRecord(func(record *kgo.Record) {
				at := topicPartition{record.Topic, record.Partition}
				if record.Offset != r.next[at] {
					r.t.Fatalf("%+v went from offset %d to %d, so Kafka itself has lost messages", at, r.next[at], record.Offset)
				}
				r.next[at]++
				visit(record)
			})
		}
	}
}
