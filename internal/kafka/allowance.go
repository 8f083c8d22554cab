package kafka

import (
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// allowanceBytes is how much a consumer may have decompressed that has not been polled.
	allowanceBytes = 32 << 20
	// fetchGoal is what one fetch should decompress to. A refusal makes the client pause, so it is well below the
	// allowance.
	fetchGoal = allowanceBytes / 4
)

// Allowance bounds the decompressed records that wait inside a consumer, and sizes its fetches to stay within that.
type Allowance struct {
	codecs rationed
	// share returns the part of its usual size that a fetch may have now.
	share func() float64

	mu sync.Mutex
	// held is what each partition has waiting, and total their sum.
	held  map[Place]int
	total int
	// fetched and expanded are the sizes of the compressed batches since the last poll.
	fetched, expanded int

	// These are for the goroutine that polls. The largest are as the consumer was configured.
	fetchBytes, largestFetch, largestPartition int32
}

// NewAllowance returns the allowance of one consumer. The client must be from NewAdmin.
func NewAllowance(admin *kgo.Client, share func() float64) *Allowance {
	a := &Allowance{held: map[Place]int{}, share: share}
	a.codecs = newRationed(admin, a.hasRoom)
	return a
}

// Options go to the consumer, which must then be passed to Begin, and its every poll to Polled.
func (a *Allowance) Options() []kgo.Opt {
	return []kgo.Opt{kgo.WithDecompressor(a.codecs), kgo.WithHooks(a)}
}

func (a *Allowance) hasRoom() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.total < allowanceBytes
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (a *Allowance) OnFetchBatchRead(_ kgo.BrokerMetadata, topic string, partition int32, batch kgo.FetchBatchMetrics) {
	memory := memoryOf(batch)
	if memory == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held[Place{Topic: topic, Partition: partition}] += memory
	a.total += memory
	a.fetched += batch.CompressedBytes
	a.expanded += memory
}

// Polled frees what a poll has taken. Its partitions may have ErrNoRoom, which needs nothing more.
func (a *Allowance) Polled(consumer *kgo.Client, fetches kgo.Fetches) {
	a.mu.Lock()
	defer a.mu.Unlock()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		log := Place{Topic: fetched.Topic, Partition: fetched.Partition}
		a.total -= a.held[log]
		delete(a.held, log)
		// The client drops some records without a poll, as at a pause or a rebalance, and they stay counted here. If
		// that count were never cleared it could refuse every later batch, so it starts again at each refusal.
		if errors.Is(fetched.Err, ErrNoRoom) {
			clear(a.held)
			a.total = 0
		}
	})
	a.resize(consumer)
}

// Begin gives the consumer's first fetches a share of their usual size.
func (a *Allowance) Begin(consumer *kgo.Client, share float64) {
	a.largestFetch = consumer.OptValue(kgo.FetchMaxBytes).(int32)
	a.largestPartition = consumer.OptValue(kgo.FetchMaxPartitionBytes).(int32)
	a.setFetchBytes(consumer, share*float64(a.largestFetch))
}

// resize shrinks fetches at once, and lets them grow by steps.
func (a *Allowance) resize(consumer *kgo.Client) {
	share := a.share()
	size := min(2*float64(a.fetchBytes), share*float64(a.largestFetch))
	if a.expanded > 0 {
		size = min(size, share*fetchGoal*float64(a.fetched)/float64(a.expanded))
	}
	a.fetched = 0
	a.expanded = 0
	a.setFetchBytes(consumer, size)
}

func (a *Allowance) setFetchBytes(consumer *kgo.Client, size float64) {
	a.fetchBytes = max(int32(size), 1)
	consumer.UpdateFetchMaxBytes(a.fetchBytes, min(a.fetchBytes, a.largestPartition))
}
