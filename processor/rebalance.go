package processor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

// handoverWait bounds how long a rebalance waits for our work. Fencing makes it safe not to wait at
// all; waiting only spares the next owner some repeated letters.
const handoverWait = 2 * time.Second

func (m *Member) onAssigned(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
	m.mu.Lock()
	m.joined = true
	for _, id := range flatten(assigned) {
		m.unclaimed[id] = true
	}
	m.mu.Unlock()
	m.reviewDue.raise()
}

// onOffsetsFetched claims new partitions and starts each at its position in SQL, whatever the group
// holds. A rebalance cancels it, and then calls it again for those that are still ours.
func (m *Member) onOffsetsFetched(ctx context.Context, starts map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	m.addUnclaimed(starts)
	var partitions []*partition
	for topic, numbers := range starts {
		for number := range numbers {
			partitions = append(partitions, &partition{id: kafka.Partition{Topic: topic, Number: number}, feed: m.job.Pipeline.Source.FeedOf(topic), activeAt: time.Now()})
		}
	}
	if len(partitions) == 0 {
		return starts, nil
	}
	m.disown(idsOf(partitions))
	if err := m.watch.Retry(ctx, "claim partitions", func(ctx context.Context) error { return m.claim(ctx, partitions) }); err != nil {
		m.fail(err)
		return nil, err
	}
	for _, p := range partitions {
		starts[p.id.Topic][p.id.Number] = kgo.NewOffset().At(p.fetched.Load()).WithEpoch(-1)
	}
	m.own(partitions)
	m.log.Info("partitions assigned", "partitions", len(partitions))
	m.offsetsDue.raise()
	return starts, nil
}

// addUnclaimed puts back what the client leaves out: a partition whose group offset it could not read.
func (m *Member) addUnclaimed(starts map[string]map[int32]kgo.Offset) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id := range m.unclaimed {
		if starts[id.Topic] == nil {
			starts[id.Topic] = map[int32]kgo.Offset{}
		}
		starts[id.Topic][id.Number] = kgo.NewOffset()
	}
}

// own gives each partition to the lane that has fewest.
func (m *Member) own(partitions []*partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	load := map[*worker]int{}
	for _, p := range m.owned {
		load[p.worker]++
	}
	for _, p := range partitions {
		p.worker = slices.MinFunc(m.workers, func(a, b *worker) int { return load[a] - load[b] })
		load[p.worker]++
		m.owned[p.id] = p
		delete(m.unclaimed, p.id)
	}
}

func (m *Member) ownedPartitions() []*partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.owned))
}

// disown stops new work on partitions, and returns those that were ours.
func (m *Member) disown(ids []kafka.Partition) []*partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	var gone []*partition
	for _, id := range ids {
		if p := m.owned[id]; p != nil {
			p.revoked.Store(true)
			gone = append(gone, p)
			delete(m.owned, id)
		}
	}
	return gone
}

// onRevoked lets the transactions in flight end and their letters go out, then commits.
func (m *Member) onRevoked(ctx context.Context, consumer *kgo.Client, revoked map[string][]int32) {
	if gone := m.disown(flatten(revoked)); len(gone) > 0 {
		wait, cancel := context.WithTimeout(ctx, handoverWait)
		defer cancel()
		for _, l := range m.workers {
			if slices.ContainsFunc(gone, func(p *partition) bool { return p.worker == l }) && l.takeTurn(wait) {
				l.endTurn()
			}
		}
		for m.holdsAny(gone) && sleep(wait, 20*time.Millisecond) {
			continue
		}
		commit, cancel := context.WithTimeout(ctx, handoverWait)
		defer cancel()
		_ = m.commitOffsets(commit, gone) // the next owner commits them otherwise
		m.log.Info("partitions revoked", "partitions", len(gone))
	}
	m.release(consumer, revoked)
}

func (m *Member) holdsAny(partitions []*partition) bool {
	holds := m.letters.Holds()
	return slices.ContainsFunc(partitions, func(p *partition) bool {
		_, held := holds[p.id]
		return held
	})
}

func (m *Member) onLost(_ context.Context, consumer *kgo.Client, lost map[string][]int32) {
	if gone := m.disown(flatten(lost)); len(gone) > 0 {
		m.log.Warn("partitions lost; rejoining the group", "partitions", len(gone))
	}
	m.release(consumer, lost)
}

func (m *Member) release(consumer *kgo.Client, topics map[string][]int32) {
	ids := flatten(topics)
	m.holding.Lock()
	m.letters.Forget(ids)
	m.holding.Unlock()
	consumer.ResumeFetchPartitions(topics) // a pause would outlive the assignment
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range ids {
		delete(m.unclaimed, id)
	}
}
