package processor

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

// handoverWait bounds how long a rebalance waits for our work. Fencing makes it safe not to wait at
// all; waiting only spares the next owner some repeated letters.
const handoverWait = 2 * time.Second

func (c *groupConsumer) onAssigned(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
	c.assignment.assign(flatten(assigned))
	c.reviewDue.raise()
}

// onOffsetsFetched claims new partitions and starts each at its position in SQL, whatever the group
// holds. A rebalance cancels it, and then calls it again for those that are still ours.
func (c *groupConsumer) onOffsetsFetched(
	ctx context.Context, starts map[string]map[int32]kgo.Offset,
) (map[string]map[int32]kgo.Offset, error) {
	c.assignment.addUnclaimed(starts)
	var partitions []*partition
	for topic, numbers := range starts {
		for number := range numbers {
			partitions = append(
				partitions,
				&partition{
					id:       kafka.Partition{Topic: topic, Number: number},
					feed:     c.job.Pipeline.Source.FeedOf(topic),
					activeAt: time.Now(),
				},
			)
		}
	}
	if len(partitions) == 0 {
		return starts, nil
	}
	c.assignment.disown(idsOf(partitions))
	err := c.retryKafka(ctx, "claim partitions",
		func(ctx context.Context) error { return c.claimer.claim(ctx, partitions) })
	if err != nil {
		c.stop.fail(err)
		return nil, err
	}
	for _, p := range partitions {
		starts[p.id.Topic][p.id.Number] = kgo.NewOffset().At(p.fetched.Load()).WithEpoch(-1)
	}
	c.assignment.own(partitions, c.workers)
	c.log.Info("partitions assigned", "partitions", len(partitions))
	c.offsetsDue.raise()
	return starts, nil
}

// onRevoked lets the transactions in flight end and their letters go out, then commits.
func (c *groupConsumer) onRevoked(ctx context.Context, consumer *kgo.Client, revoked map[string][]int32) {
	if gone := c.assignment.disown(flatten(revoked)); len(gone) > 0 {
		wait, cancel := context.WithTimeout(ctx, handoverWait)
		defer cancel()
		for _, w := range c.workers {
			if slices.ContainsFunc(gone, func(p *partition) bool { return p.worker == w }) && w.takeTurn(wait) {
				w.endTurn()
			}
		}
		for c.holdsAny(gone) && sleep(wait, 20*time.Millisecond) {
			continue
		}
		commit, cancel := context.WithTimeout(ctx, handoverWait)
		defer cancel()
		_ = c.committer.commitOffsets(commit, gone) // the next owner commits them otherwise
		c.log.Info("partitions revoked", "partitions", len(gone))
	}
	c.release(consumer, revoked)
}

// holdsAny reports whether any of the partitions has a letter that is not yet published.
func (c *groupConsumer) holdsAny(partitions []*partition) bool {
	holds := c.letters.Holds()
	return slices.ContainsFunc(partitions, func(p *partition) bool {
		_, held := holds[p.id]
		return held
	})
}

func (c *groupConsumer) onLost(_ context.Context, consumer *kgo.Client, lost map[string][]int32) {
	if gone := c.assignment.disown(flatten(lost)); len(gone) > 0 {
		c.log.Warn("partitions lost; rejoining the group", "partitions", len(gone))
	}
	c.release(consumer, lost)
}

// release drops what the member still holds for partitions that it no longer owns.
func (c *groupConsumer) release(consumer *kgo.Client, topics map[string][]int32) {
	ids := flatten(topics)
	c.committer.forgetLetters(ids)
	consumer.ResumeFetchPartitions(topics) // a pause would outlive the assignment
	c.assignment.dropUnclaimed(ids)
}
