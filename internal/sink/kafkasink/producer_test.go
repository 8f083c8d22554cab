package kafkasink

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTopic returns a consumer of a new topic with one partition and a size limit, and the topic's name.
func newTopic(t *testing.T, address, limit string) (*kgo.Client, string) {
	t.Helper()
	name := "sink_" + rand.Text()
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MetadataMinAge(100*time.Millisecond))
	must(t, err)
	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": &limit}, name)
	must(t, err)
	t.Cleanup(func() {
		_, _ = admin.DeleteTopic(context.Background(), name)
		client.Close()
	})
	await(t, "the topic", func() bool {
		ends, err := admin.ListEndOffsets(t.Context(), name)
		return err == nil && ends.Error() == nil
	})
	client.AddConsumeTopics(name)
	return client, name
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.After(time.Minute)
	for tick := time.Tick(50 * time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-deadline:
			t.Fatal("waited in vain for ", what)
		}
	}
}

func producerOf(t *testing.T, address, topic string) *Sink {
	t.Helper()
	p, err := New(&Settings{Brokers: []string{address}, FixedTopic: topic, MaxMessageBytes: math.MaxInt32}, 0, nil)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func sendOne(ctx context.Context, p *Sink, value string) (*row.Rejection, error) {
	w := p.NewWriter().(*writer)
	if rejection, err := w.put(ctx, sink.Row{},
		&kgo.Record{Topic: p.FixedTopic, Value: []byte(value)}); rejection != nil ||
		err != nil {
		return rejection, err
	}
	return nil, w.Flush(ctx, make([]sink.Unit, 1))
}

func mustSend(t *testing.T, p *Sink, value string) {
	t.Helper()
	if rejection, err := sendOne(t.Context(), p, value); rejection != nil || err != nil {
		t.Fatalf("sending %.10s: %v, %v", value, rejection, err)
	}
}

// A broker acknowledges, and drops, a batch whose sequence number it has seen from the same producer.
func TestEveryAcknowledgedRecordIsOnTheTopic(t *testing.T) {
	for name, disturb := range map[string]func(*testing.T, *Sink){
		"after a failure": func(t *testing.T, p *Sink) {
			ended, end := context.WithCancel(t.Context())
			end()
			if p.produce(ended, []*kgo.Record{{Topic: p.FixedTopic, Value: []byte("B")}}) == nil {
				t.Fatal("a record was produced under an ended context")
			}
		},
		"after a new size limit": func(t *testing.T, p *Sink) {
			_, err := kadm.NewClient(p.admin).AlterTopicConfigs(t.Context(),
				[]kadm.AlterConfig{{Name: "max.message.bytes", Value: new("500000")}}, p.FixedTopic)
			must(t, err)
			await(t, "the new limit", func() bool {
				facts, err := p.describe(t.Context(), p.FixedTopic, time.Now())
				return err == nil && facts.limit == 500000
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := testenv.Kafka(t)
			consumer, topic := newTopic(t, address, "900000")
			p := producerOf(t, address, topic)
			mustSend(t, p, "A")
			disturb(t, p)
			mustSend(t, p, "B")
			mustSend(t, p, "C")
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var values []byte
			for len(values) == 0 || values[len(values)-1] != 'C' {
				must(t, ctx.Err())
				consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values = append(values, r.Value...) })
			}
			if string(values) != "ABC" {
				t.Errorf("the topic holds %s", values)
			}
		})
	}
}

func TestATopicThatWasJustMadeTakesTheNextBatch(t *testing.T) {
	t.Parallel()
	address := testenv.Kafka(t)
	client, existing := newTopic(t, address, "900000")
	admin := kadm.NewClient(client)
	name := existing + "_later"
	w := producerOf(t, address, "").NewWriter().(*writer)
	put := func() *row.Rejection {
		rejection, err := w.put(t.Context(), sink.Row{}, &kgo.Record{Topic: name, Value: []byte("A")})
		must(t, err)
		return rejection
	}
	must(t, w.Write(t.Context(), sink.Txs{}, nil))
	if rejection := put(); rejection == nil || rejection.Code != row.NoRoute {
		t.Fatalf("before the topic exists: %v", rejection)
	}

	_, err := admin.CreateTopic(t.Context(), 1, 1, nil, name)
	must(t, err)
	t.Cleanup(func() { _, _ = admin.DeleteTopic(context.Background(), name) })
	await(t, "the topic", func() bool {
		ends, err := admin.ListEndOffsets(t.Context(), name)
		return err == nil && ends.Error() == nil
	})
	must(t, w.Write(t.Context(), sink.Txs{}, nil))
	if rejection := put(); rejection != nil {
		t.Errorf("once it exists: %v", rejection)
	}
}

func TestOnlyARefusalToDescribeATopicMeansTheDefaultLimit(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(cluster.Close)
	address := cluster.ListenAddrs()[0]
	large := strings.Repeat("x", 2<<20)
	_, wide := newTopic(t, address, "8000000")
	answer := func(refusal *kerr.Error) *kfake.FaultHandle {
		return cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: refusal, Count: -1})
	}

	p := producerOf(t, address, wide)
	fault := answer(kerr.RequestTimedOut)
	if rejection, err := sendOne(t.Context(), p, large); rejection != nil || !errors.Is(err, kerr.RequestTimedOut) {
		t.Errorf("while the broker fails: %v, %v", rejection, err)
	}
	fault.Remove()
	mustSend(t, p, large)

	answer(kerr.TopicAuthorizationFailed)
	if rejection, err := sendOne(t.Context(), producerOf(t, address, wide), large); err != nil || rejection == nil ||
		rejection.Code != row.TooLarge {
		t.Errorf("without the right to describe: %v, %v", rejection, err)
	}
}
