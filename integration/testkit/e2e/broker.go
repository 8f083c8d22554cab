package e2e

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

// FakeKafka starts a broker in this process, and returns its address.
func FakeKafka(t testing.TB) string {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, "starting the embedded broker", err)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

// Broker is a test's own view of Kafka.
type Broker struct {
	// Client produces to the partition that a record names.
	Client *kgo.Client
	Admin  *kadm.Client

	t       testing.TB
	address string
	doomed  []string
}

// NewBroker connects to host:port.
func NewBroker(t testing.TB, address string) *Broker {
	t.Helper()
	client, err := kgo.NewClient(
		kgo.SeedBrokers(address),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10*time.Millisecond),
		kgo.UnknownTopicRetries(-1),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	)
	must(t, "connecting to "+address, err)
	b := &Broker{Client: client, Admin: kadm.NewClient(client), t: t, address: address}
	t.Cleanup(func() {
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _ = b.Admin.DeleteTopics(ctx, b.doomed...) // the test may have stopped its broker
	})
	return b
}

func (b *Broker) context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(b.t.Context(), Patience)
}

// DeleteAtEnd has topics that the job makes deleted with those that the test makes.
func (b *Broker) DeleteAtEnd(topics ...string) { b.doomed = append(b.doomed, topics...) }

// CreateTopic makes a topic that lasts as long as the test, and waits until it is served.
func (b *Broker) CreateTopic(topic string, partitions int, configs map[string]string) {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	settings := map[string]*string{}
	for key, value := range configs {
		settings[key] = &value
	}
	_, err := b.Admin.CreateTopic(ctx, int32(partitions), -1, settings, topic)
	must(b.t, "creating topic "+topic, err)
	if !slices.Contains(b.doomed, topic) {
		b.DeleteAtEnd(topic)
	}
	Eventually(b.t, "leaders for "+topic, func() bool {
		ends, err := b.Admin.ListEndOffsets(ctx, topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == partitions
	})
}

// SetTopicConfig changes one setting of a topic, and waits until the broker has it.
func (b *Broker) SetTopicConfig(topic, key, value string) {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	answers, err := b.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, topic)
	must(b.t, "setting "+key, err)
	must(b.t, "setting "+key, answers[0].Err)
	Eventually(b.t, key+" to be "+value, func() bool { return b.TopicConfig(topic, key) == value })
}

// TopicConfig returns one setting of a topic.
func (b *Broker) TopicConfig(topic, key string) string {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	described, err := b.Admin.DescribeTopicConfigs(ctx, topic)
	must(b.t, "describing "+topic, err)
	must(b.t, "describing "+topic, described[0].Err)
	for _, config := range described[0].Configs {
		if config.Key == key {
			return config.MaybeValue()
		}
	}
	return ""
}

// Send produces records, in order within each partition.
func (b *Broker) Send(records ...*kgo.Record) {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	must(b.t, "producing", b.Client.ProduceSync(ctx, records...).FirstErr())
}

// Ends returns a topic's end offsets by partition, or nil if there is no such topic.
func (b *Broker) Ends(topic string) []int64 {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	var ends []int64
	Eventually(b.t, "the end offsets of "+topic, func() bool {
		listed, err := b.Admin.ListEndOffsets(ctx, topic)
		if err == nil {
			err = listed.Error()
		}
		if err != nil {
			return errors.Is(err, kerr.UnknownTopicOrPartition)
		}
		ends = make([]int64, len(listed[topic]))
		listed.Each(func(end kadm.ListedOffset) { ends[end.Partition] = end.Offset })
		return true
	})
	return ends
}

// Read returns all the records of a topic that has had none deleted; a missing topic has none.
func (b *Broker) Read(topic string) []*kgo.Record {
	b.t.Helper()
	starts := map[int32]kgo.Offset{}
	total := 0
	for partition, end := range b.Ends(topic) {
		starts[int32(partition)] = kgo.NewOffset().AtStart()
		total += int(end)
	}
	if total > 0 {
		total -= b.countDeleted(topic)
	}
	if total == 0 {
		return nil
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(b.address), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}))
	must(b.t, "reading "+topic, err)
	defer consumer.Close()
	ctx, cancel := b.context()
	defer cancel()
	var records []*kgo.Record
	for len(records) < total {
		fetches := consumer.PollFetches(ctx)
		must(b.t, "reading "+topic, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// countDeleted counts the records that are gone from the start of a topic's partitions.
func (b *Broker) countDeleted(topic string) (deleted int) {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	Eventually(b.t, "the start offsets of "+topic, func() bool {
		listed, err := b.Admin.ListStartOffsets(ctx, topic)
		deleted = 0
		listed.Each(func(start kadm.ListedOffset) { deleted += int(start.Offset) })
		return err == nil && listed.Error() == nil
	})
	return deleted
}

// GroupOffsets returns a group's offset in each partition of a topic; 0 where it has none.
func (b *Broker) GroupOffsets(group, topic string) []int64 {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	fetched, err := kafka.AskCoordinator(ctx,
		func() (kadm.OffsetResponses, error) { return b.Admin.FetchOffsets(ctx, group) })
	must(b.t, "reading the offsets of "+group, err)
	offsets := make([]int64, len(b.Ends(topic)))
	for partition, offset := range fetched[topic] {
		offsets[partition] = max(offset.At, 0)
	}
	return offsets
}

// MoveOffset commits a group's offset in a topic's first partition, as another tool would.
func (b *Broker) MoveOffset(group, topic string, to int64) {
	b.t.Helper()
	var moved kadm.Offsets
	moved.AddOffset(topic, 0, to, -1)
	_, err := kafka.AskCoordinator(b.t.Context(),
		func() (kadm.OffsetResponses, error) { return b.Admin.CommitOffsets(b.t.Context(), group, moved) })
	must(b.t, "moving the offset of "+group, err)
}

// DescribeGroup returns what the coordinator says of a group.
func (b *Broker) DescribeGroup(group string) kadm.DescribedGroup {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	described, err := kafka.AskCoordinator(ctx,
		func() (kadm.DescribedGroups, error) { return b.Admin.DescribeGroups(ctx, group) })
	must(b.t, "describing "+group, err)
	return described[group]
}

// GroupMembers returns how many members a group has.
func (b *Broker) GroupMembers(group string) int {
	b.t.Helper()
	return len(b.DescribeGroup(group).Members)
}

// DeleteRecords does what retention does to the records before an offset.
func (b *Broker) DeleteRecords(topic string, partition int32, before int64) {
	b.t.Helper()
	var wanted kadm.Offsets
	wanted.AddOffset(topic, partition, before, -1)
	answers, err := b.Admin.DeleteRecords(b.t.Context(), wanted)
	must(b.t, "deleting records", errors.Join(err, answers.Error()))
}

// FirstOffset returns the offset of the oldest record of a partition that has one.
func (b *Broker) FirstOffset(topic string, partition int32) int64 {
	b.t.Helper()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(b.address),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}}))
	must(b.t, "reading "+topic, err)
	defer consumer.Close()
	ctx, cancel := b.context()
	defer cancel()
	fetches := consumer.PollRecords(ctx, 1)
	must(b.t, "reading "+topic, fetches.Err())
	return fetches.Records()[0].Offset
}
