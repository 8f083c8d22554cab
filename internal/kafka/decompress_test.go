package kafka_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/kafka"
)

const largeMessage, largeMessages = 900_000, 60

// onEachCodec fills two partitions with large messages that compress well. Each is followed by a small one that is not
// compressed, which a reader must not take for the next after a batch that it has put off.
func onEachCodec(t *testing.T, test func(*testing.T, *fixture)) {
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(),
		"zstd": kgo.ZstdCompression(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, e2e.FakeKafka(t), nil)
			producer, err := kgo.NewClient(kgo.SeedBrokers(f.address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
				kgo.ProducerLinger(0), kgo.ProducerBatchCompression(codec))
			f.must(err)
			defer producer.Close()
			value := make([]byte, largeMessage)
			for i := range int32(largeMessages) {
				f.must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: f.topic, Partition: i % 2, Value: value}).FirstErr())
				f.Send(&kgo.Record{Topic: f.topic, Partition: i % 2, Value: []byte("small")})
			}
			test(t, f)
		})
	}
}

// expectNext checks that records follow on from an offset, and take no more than some bytes. It returns the offset
// after them.
func expectNext(t *testing.T, records []*kgo.Record, next int64, mostBytes int) int64 {
	t.Helper()
	for _, record := range records {
		if record.Offset != next {
			t.Fatalf("offset %d came in place of %d", record.Offset, next)
		}
		next++
		mostBytes -= len(record.Value)
	}
	if mostBytes < 0 {
		t.Fatalf("%d records came at once", len(records))
	}
	return next
}

func TestReadersBoundWhatTheyDecompress(t *testing.T) {
	onEachCodec(t, func(t *testing.T, f *fixture) {
		for next := int64(0); next < largeMessages; {
			stretch, err := f.Fetcher.Read(t.Context(), kafka.Place{Topic: f.topic, Offset: next})
			f.must(err)
			next = expectNext(t, stretch.Records, next, 6<<20)
			e2e.Equal(t, "the next offset", stretch.Next, next)
		}
		e2e.EqualList(t, "by their places", f.present(0, 31, 58), 0, 31, 58)

		admin, err := kafka.NewAdmin(kafka.Config{Brokers: []string{f.address}})
		f.must(err)
		defer admin.Close()
		allowance := kafka.NewAllowance(admin, func() float64 { return 1 })
		consumer, err := kgo.NewClient(append(allowance.Options(), kgo.SeedBrokers(f.address), kgo.ConsumeTopics(f.topic),
			kgo.FetchMaxPartitionBytes(50<<20))...)
		f.must(err)
		defer consumer.Close()
		allowance.Begin(consumer, 1)
		for next := []int64{0, 0}; slices.Min(next) < largeMessages; {
			fetches := consumer.PollFetches(t.Context())
			allowance.Polled(consumer, fetches)
			if count := fetches.NumRecords(); count > 2*40 {
				t.Fatalf("%d records came in one poll", count)
			}
			fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
				if !errors.Is(fetched.Err, kafka.ErrNoRoom) {
					f.must(fetched.Err)
				}
				next[fetched.Partition] = expectNext(t, fetched.Records, next[fetched.Partition], 34<<20)
			})
		}
	})
}
