package processor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
)

// workerQueueWait is how long polling waits for a full worker before it pauses that worker's partitions.
// Waiting is cheaper, since a pause throws away what has been fetched.
const workerQueueWait = 500 * time.Millisecond

// groupConsumer is the member's side of Kafka's consumer group. rebalance.go has its callbacks.
type groupConsumer struct {
	*services
	registration          *registration
	assignment            *assignment
	stop                  *stopSignal
	batchRun              *batchRun
	claimer               *claimer
	committer             *offsetCommitter
	letters               *dlq.Publisher
	workers               []*worker
	holder                *holder
	client                *groupClient
	offsetsDue, reviewDue signal

	// closed is made by leave, and closed once the client can make no more callbacks.
	closed chan struct{}
}

// groupClient holds the consumer's Kafka client, for the parts that are built before it.
type groupClient struct{ atomic.Pointer[kgo.Client] }

// membership returns the member's id and generation in the group.
func (c *groupClient) membership() (string, int32) { return c.Load().GroupMetadata() }

func (c *groupConsumer) join(allowance *kafka.Allowance) (*kgo.Client, error) {
	source := c.job.Pipeline.Source
	options := append(kafka.Options(source.Config),
		kgo.ConsumerGroup(source.Group),
		kgo.Balancers(c.registration.balancers()...),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(c.onAssigned),
		kgo.AdjustFetchOffsetsFn(c.onOffsetsFetched),
		kgo.OnPartitionsRevoked(c.onRevoked),
		kgo.OnPartitionsLost(c.onLost),
		kgo.HeartbeatInterval(time.Second),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A transactional log ends in a marker, which the position must pass too.
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxBytes(2<<20),
		kgo.FetchMaxPartitionBytes(256<<10),
		kgo.MaxConcurrentFetches(4),
		kgo.FetchMaxWait(250*time.Millisecond),
		kgo.MetadataMaxAge(max(source.DiscoveryInterval, time.Second)),
	)
	options = append(options, allowance.Options()...)
	if source.Pattern == nil {
		options = append(options, kgo.ConsumeTopics(source.Topics...))
	} else {
		excluded := slices.Clone(source.Excluded)
		for i, topic := range excluded {
			excluded[i] = "^" + regexp.QuoteMeta(topic) + "$"
		}
		options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics(source.Pattern.String()),
			kgo.ConsumeExcludeTopics(excluded...))
	}
	if source.InstanceID != "" {
		options = append(options, kgo.InstanceID(source.InstanceID))
	}
	consumer, err := kgo.NewClient(append(options, source.ConsumerOptions...)...)
	if err != nil {
		return nil, fmt.Errorf("kafka.config: %w", err)
	}
	c.client.Store(consumer)
	allowance.Begin(consumer, c.shared.firstShare())
	return consumer, nil
}

// leave commits what is safe to and leaves the group, so that the others need not wait for a timeout.
func (c *groupConsumer) leave(consumer *kgo.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	if err := c.committer.commitOffsets(ctx, nil); err != nil {
		c.log.Warn(
			"the group's offsets are behind the database; the next owner of these partitions updates them",
			"error",
			err,
		)
	}
	c.assignment.disown(idsOf(c.assignment.partitions()))
	ctx, cancel = context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	consumer.AllowRebalance()
	left := consumer.LeaveGroupContext(ctx) == nil
	closed := make(chan struct{})
	c.closed = closed
	go func() {
		defer close(closed)
		consumer.Close()
	}()
	if left { // else it would wait on the same broker
		<-closed
	}
}

// poll gives fetched records to their workers. It holds off rebalances only while it does so, and never blocks then.
func (c *groupConsumer) poll(ctx context.Context, consumer *kgo.Client, allowance *kafka.Allowance) {
	for ctx.Err() == nil {
		fetches := consumer.PollFetches(ctx)
		allowance.Polled(consumer, fetches)
		// Errors come first. If one says that a log was cut back, the records of this poll may be from the new log.
		fetches.EachError(func(topic string, number int32, err error) {
			c.stop.fail(c.fetchError(kafka.Partition{Topic: topic, Number: number}, err))
		})
		if ctx.Err() == nil {
			fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
				c.dispatch(consumer, kafka.Partition{Topic: fetched.Topic, Number: fetched.Partition}, fetched.Records)
			})
		}
		consumer.AllowRebalance()
		for _, w := range c.workers {
			w.throttle(ctx)
		}
	}
}

func (c *groupConsumer) dispatch(consumer *kgo.Client, id kafka.Partition, records []*kgo.Record) {
	p := c.assignment.find(id)
	if p == nil || len(records) == 0 {
		return
	}
	c.holder.pauseIfFull(p)
	next := records[len(records)-1].Offset + 1
	end := c.batchRun.ends[id]
	if c.job.Streaming || next < end {
		p.worker.enqueue(p, records, next)
		return
	}
	consumer.PauseFetchPartitions(byTopic([]kafka.Partition{id}))
	for len(records) > 0 && records[len(records)-1].Offset >= end {
		records = records[:len(records)-1]
	}
	p.worker.enqueue(p, records, end)
}

// fetchError returns the reason to stop, or nil for a failure that the client gets over by itself.
func (c *groupConsumer) fetchError(id kafka.Partition, err error) error {
	var lost *kgo.ErrDataLoss
	var tooLarge *kgo.ErrDecompressTooLarge
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, kgo.ErrClientClosed), errors.Is(err, kafka.ErrNoRoom):
		return nil
	case errors.As(err, &lost):
		return rejoin("the log of %s was cut back to offset %d", id, lost.ResetTo)
	case errors.Is(err, kerr.OffsetOutOfRange):
		// The next session finds out why.
		return rejoin("offset %d is no longer in the log of %s", c.assignment.fetchOffset(id), id)
	case errors.As(err, &tooLarge):
		return fmt.Errorf("%s: %s; to skip those messages, run `spillway reset JOB --topic %s --partition %d --to %d`",
			id, kafka.DescribeTooLarge(tooLarge), id.Topic, id.Number, tooLarge.NextOffset)
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return offsets.RefuseGroup(
			fmt.Sprintf(
				"group %s has members that do not belong to this job, or that run an older Spillway",
				c.job.Pipeline.Source.Group,
			),
		)
	case errors.Is(err, kerr.FencedInstanceID):
		return fmt.Errorf("another member has joined with this one's group.instance.id, %s; give each its own",
			c.job.Pipeline.Source.InstanceID)
	case retry.IsPermanent(kafka.Final(err)):
		return fmt.Errorf("consume %s in group %s: %w", id.Topic, c.job.Pipeline.Source.Group, err)
	case errors.As(err, new(*kgo.ErrGroupSession)), id.Number < 0, kerr.IsRetriable(err), errors.As(err, new(net.Error)):
		c.log.Warn("the consumer will retry", "error", err)
		return nil
	default:
		return fmt.Errorf("consume %s: %w", id, err)
	}
}
