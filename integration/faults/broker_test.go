//go:build integration

package faults

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// A real broker cannot be told to give the answers of this file, so the embedded one does.
func faultyBroker(t *testing.T) (*pipeline, *kfake.Cluster) {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(cluster.Close)
	return newPipeline(t, e2e.Options{Kafka: cluster.ListenAddrs()[0], SQL: e2e.SQLite, NoRedis: true, Partitions: 2},
		keylessTable), cluster
}

func TestAPartitionThatCannotBeFetchedIsAStall(t *testing.T) {
	t.Parallel()
	p, cluster := faultyBroker(t)
	p.WriteJob(e2e.Job{Streaming: true})
	p.feed(10)
	fault := cluster.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: p.Name, Partitions: []int32{1}, Err: kerr.CorruptMessage, Count: -1},
	)
	member := p.start()
	p.awaitStall("CORRUPT_MESSAGE")
	fault.Remove()
	p.finish(member)
}

func TestAPartitionWhoseGroupOffsetCouldNotBeReadIsStillConsumed(t *testing.T) {
	t.Parallel()
	p, cluster := faultyBroker(t)
	p.WriteJob(e2e.Job{Streaming: true})
	p.feed(10)
	// The fault begins with the joining, which is after the member's own first look at the offsets.
	cluster.ControlKey(kmsg.SyncGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.DropControl()
		cluster.Fault(
			kfake.Fault{
				Keys:       []kmsg.Key{kmsg.OffsetFetch},
				Topic:      p.Name,
				Partitions: []int32{1},
				Err:        kerr.UnknownTopicOrPartition,
				Count:      1,
			},
		)
		return nil, nil, false
	})
	member := p.start()
	p.awaitLog(member, "UNKNOWN_TOPIC_OR_PARTITION")
	p.finish(member)
}
