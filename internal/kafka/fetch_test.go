package kafka_test

import (
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/kafka"
)

// traffic counts what a client reads.
type traffic struct{ answers, bytes atomic.Int64 }

func (c *traffic) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, bytes int, _, _ time.Duration, _ error) {
	c.answers.Add(1)
	c.bytes.Add(int64(bytes))
}

type fixture struct {
	*e2e.Broker
	*kafka.Fetcher
	traffic
	t              *testing.T
	address, topic string
}

func newFixture(t *testing.T, address string, configs map[string]string) *fixture {
	f := &fixture{Broker: e2e.NewBroker(t, address), t: t, address: address, topic: "fetch-" + rand.Text()}
	f.CreateTopic(f.topic, 2, configs)
	f.Fetcher = kafka.NewFetcher([]kgo.Opt{kgo.SeedBrokers(address), kgo.WithHooks(&f.traffic)})
	t.Cleanup(f.Close)
	return f
}

func onBothBrokers(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("embedded", func(t *testing.T) { test(t, newFixture(t, e2e.FakeKafka(t), nil)) })
	t.Run("real", func(t *testing.T) { test(t, newFixture(t, testenv.Kafka(t), nil)) })
}

// fill sends batches of ten messages, each of which begins with its partition and offset.
func (f *fixture) fill(partition int32, count, padding int) {
	for offset := 0; offset < count; offset += 10 {
		var batch []*kgo.Record
		for i := offset; i < offset+10; i++ {
			batch = append(
				batch,
				&kgo.Record{
					Topic:     f.topic,
					Partition: partition,
					Value:     fmt.Appendf(nil, "%d/%d %s", partition, i, strings.Repeat("x", padding)),
				},
			)
		}
		f.Send(batch...)
	}
}

// present returns which of the first partition's offsets hold a message.
func (f *fixture) present(offsets ...int64) (present []int64) {
	f.t.Helper()
	var places []kafka.Place
	for _, offset := range offsets {
		places = append(places, kafka.Place{Topic: f.topic, Offset: offset})
	}
	for place := range f.fetch(places...) {
		present = append(present, place.Offset)
	}
	slices.Sort(present)
	return present
}

func (f *fixture) fetch(places ...kafka.Place) map[kafka.Place]*kgo.Record {
	f.t.Helper()
	found, err := f.Fetch(f.t.Context(), places)
	f.must(err)
	return found
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func TestFetchFindsExactlyWhatIsThere(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, f *fixture) {
		f.fill(0, 200, 2000)
		f.fill(1, 200, 0)
		f.DeleteRecords(f.topic, 0, 35)
		anyPlace := rapid.Custom(func(t *rapid.T) kafka.Place {
			return kafka.Place{
				Topic:     f.topic,
				Partition: rapid.Int32Range(0, 2).Draw(t, "partition"),
				Offset:    rapid.Int64Range(-2, 210).Draw(t, "offset"),
			}
		})
		rapid.Check(t, func(t *rapid.T) {
			places := rapid.SliceOfN(anyPlace, 0, 30).Draw(t, "places")
			found := f.fetch(places...)
			for _, p := range places {
				isThere := p.Offset < 200 && (p.Partition == 0 && p.Offset >= 35 || p.Partition == 1 && p.Offset >= 0)
				if record := found[p]; (record != nil) != isThere ||
					isThere && !strings.HasPrefix(string(record.Value), fmt.Sprintf("%d/%d ", p.Partition, p.Offset)) {
					t.Fatalf("at %v: %v", p, record)
				}
			}
			for p := range found {
				if !slices.Contains(places, p) {
					t.Fatalf("%v was not asked for", p)
				}
			}
		})
		e2e.EqualList(t, "far past the end", f.present(40, math.MaxInt64), 40)
	})
}

func TestFetchKeepsNullApartFromEmpty(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, f *fixture) {
		headers := []kgo.RecordHeader{{Key: "null"}, {Key: "empty", Value: []byte{}}}
		f.Send(&kgo.Record{Topic: f.topic, Key: []byte{}, Headers: headers})
		r := f.fetch(kafka.Place{Topic: f.topic})[kafka.Place{Topic: f.topic}]
		e2e.Equal(t, "the record", fmt.Sprintf("%#v %#v %#v", r.Key, r.Value, r.Headers),
			fmt.Sprintf("%#v %#v %#v", []byte{}, []byte(nil), headers))
	})
}

func TestFetchIsCheapForDenseAndSparseOffsets(t *testing.T) {
	f := newFixture(t, testenv.Kafka(t), nil)
	const count, size = 3000, 1000
	f.fill(0, count, size)
	e2e.EqualList(t, "sparse", f.present(5, 1000, 2000, 2999), 5, 1000, 2000, 2999)
	if read := f.bytes.Load(); read > count*size/20 {
		t.Errorf("four messages took %d bytes", read)
	}
	all := make([]int64, count)
	before := f.answers.Load()
	for i := range all {
		all[i] = int64(i)
	}
	e2e.EqualList(t, "dense", f.present(all...), all...)
	if requests := f.answers.Load() - before; requests > 10 {
		t.Errorf("three megabytes took %d requests", requests)
	}
}

func TestFetchFromADeletedTopic(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, f *fixture) {
		f.fill(0, 10, 0)
		e2e.EqualList(t, "before", f.present(3), 3)
		_, err := f.Admin.DeleteTopic(t.Context(), f.topic)
		f.must(err)
		e2e.Eventually(t, "the topic to go", func() bool { return f.Ends(f.topic) == nil })
		e2e.EqualList(t, "after", f.present(3))
		e2e.Equal(t, "in topics that cannot be", len(f.fetch(kafka.Place{Topic: "no such!"}, kafka.Place{})), 0)
		e2e.Equal(t, "partitions made by asking", len(f.Ends(f.topic)), 0)
	})
}

func TestFetchFromACompactedTopic(t *testing.T) {
	f := newFixture(t, testenv.Kafka(t),
		map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
	for i, key := range []string{"a", "b", "a", "a", "c"} {
		f.Send(
			&kgo.Record{
				Topic:     f.topic,
				Key:       []byte(key),
				Value:     []byte("v"),
				Timestamp: time.Now().Add(time.Duration(i-10) * time.Second),
			},
		)
	}
	e2e.Eventually(t, "compaction", func() bool { return slices.Equal(f.present(0, 1, 2, 3, 4, 5), []int64{1, 3, 4}) })
}

func TestTransactions(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, f *fixture) {
		producer, err := kgo.NewClient(kgo.SeedBrokers(f.address), kgo.TransactionalID(f.topic),
			kgo.RecordPartitioner(kgo.ManualPartitioner()))
		f.must(err)
		defer producer.Close()
		begin := func(value string) {
			f.must(producer.BeginTransaction())
			f.must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: f.topic, Value: []byte(value)}).FirstErr())
		}
		begin("committed")
		f.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
		begin("aborted")
		f.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
		begin("open")
		f.Send(&kgo.Record{Topic: f.topic, Value: []byte("behind the open one")})
		e2e.EqualList(t, "a marker is no message, and an open transaction hides none", f.present(0, 1, 5), 0, 5)

		stretch, err := f.Fetcher.Read(t.Context(), kafka.Place{Topic: f.topic})
		f.must(err)
		e2e.Equal(t, "the committed records", len(stretch.Records), 1)
		e2e.Equal(t, "the next offset", stretch.Next, 4)
		f.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	})
}

func TestFetchFailsWhenTheBrokerIsDown(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: this test waits out the client's retries")
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, cluster.ListenAddrs()[0], nil)
	f.fill(0, 10, 0)
	e2e.EqualList(t, "while it is up", f.present(3), 3)
	cluster.Close()
	if found, err := f.Fetch(t.Context(), []kafka.Place{{Topic: f.topic, Offset: 3}}); err == nil {
		t.Fatalf("no error, and %d messages", len(found))
	}
}
