package fake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
)

// Broker has a topic of one partition for each table. It listens on no socket.
type Broker struct {
	// Addresses mean something only to a client that has the Dialer.
	Addresses []string
	Dialer    kgo.Opt

	cluster *kfake.Cluster
}

// NewBroker starts one whose topics are empty.
func NewBroker(topics []string) (*Broker, error) {
	network := &kfake.VirtualNetwork{}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(network.Listen), kfake.SeedTopics(1, topics...))
	if err != nil {
		return nil, fmt.Errorf("start FakeSource's broker: %w", err)
	}
	return &Broker{Addresses: cluster.ListenAddrs(), Dialer: kgo.Dialer(network.DialContext), cluster: cluster}, nil
}

// Close drops all the messages.
func (b *Broker) Close() { b.cluster.Close() }

// Fill produces a table's rows. If paced, it waits for the table's interval between its splits.
func (b *Broker) Fill(ctx context.Context, table *Table, paced bool) error {
	const batchBytes = 256 << 10
	producer, err := kgo.NewClient(kgo.SeedBrokers(b.Addresses...), b.Dialer, kgo.DisableClientMetrics(),
		kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer producer.Close()
	var batch []*kgo.Record
	made := 0
	bytes := 0
	split := (table.Rows() + table.Splits - 1) / table.Splits
	for message := range table.Messages(rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))) {
		record := &kgo.Record{Topic: table.Topic, Value: message.JSON}
		format.SetChange(record, message.Change)
		batch = append(batch, record)
		made++
		bytes += len(record.Value)
		pauses := paced && made%split == 0 && made < table.Rows()
		if !pauses && bytes < batchBytes && made < table.Rows() {
			continue
		}
		if err := producer.ProduceSync(ctx, batch...).FirstErr(); err != nil {
			return fmt.Errorf("make FakeSource's rows: %w", err)
		}
		batch = batch[:0]
		bytes = 0
		if pauses {
			select {
			case <-time.After(table.Interval):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
