package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// topicWatcher asks the cluster about the topics that the member owns partitions of.
type topicWatcher struct {
	*services
	registration *registration
	assignment   *assignment
	batchRun     *batchRun
	client       *groupClient
}

// run notices what the consumer keeps quiet about: a cluster that is down, a topic that is
// gone or was made again, a partition that cannot be fetched, and the end of a log that compaction has emptied.
func (w *topicWatcher) run(ctx context.Context) error {
	lastFetched := map[*partition]int64{}
	mayBeStale := w.job.Pipeline.Source.InstanceID != ""
	for sleep(ctx, w.job.Intervals.WatchTopics) {
		err := w.retryKafka(ctx, "reach Kafka", func(ctx context.Context) error {
			if err := w.registration.closeGroupIfUpgraded(ctx); err != nil {
				return err
			}
			if mayBeStale && w.registration.self().joined {
				if err := w.renewStaleAssignment(ctx); err != nil {
					return err
				}
				mayBeStale = false
			}
			owned := w.assignment.partitions()
			if len(owned) == 0 {
				return w.admin.Ping(ctx)
			}
			logs, err := offsets.ReadLogs(ctx, w.admin, kafka.TopicsOf(idsOf(owned)))
			if errors.Is(err, offsets.ErrNoTopic) && w.job.Pipeline.Source.Pattern != nil && w.job.Streaming {
				return nil // the group lets go of a deleted topic that only a pattern named
			} else if err != nil {
				return err
			}
			if err := w.checkPartitionCounts(ctx, logs); err != nil {
				return err
			}
			fetched := make(map[*partition]int64, len(owned))
			for _, p := range owned {
				fetched[p] = p.fetched.Load()
				before, known := lastFetched[p]
				if err := w.checkLog(ctx, p, logs[p.id], known && before == fetched[p]); err != nil {
					return err
				}
			}
			lastFetched = fetched
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// renewStaleAssignment forces a rebalance if the group's assignment does not cover the job's topics. A static member
// gets its old partitions back without one, even if the job's topics have changed. The client notices that only under
// its own protocol names, and ours are different.
func (w *topicWatcher) renewStaleAssignment(ctx context.Context) error {
	group, err := kafka.DescribeGroup(ctx, w.admin, w.job.Pipeline.Source.Group)
	if err != nil || group.Protocol == "" { // a rebalance renews it anyway
		return err
	}
	topics, err := offsets.Topics(ctx, w.admin, w.job.Pipeline.Source.Subscription)
	if err != nil {
		return err
	}
	logs, err := offsets.ReadLogs(ctx, w.admin, topics)
	if err != nil {
		return err
	}
	if !maps.EqualFunc(group.Assigned, logs, func(bool, offsets.Log) bool { return true }) {
		w.client.Load().ForceRebalance()
	}
	return nil
}

// checkLog fails if a partition's topic was made again or its log cut back. For a partition that is behind and idle,
// it fetches once, since the consumer reports neither a partition that it cannot read nor one whose last offsets hold
// no records.
func (w *topicWatcher) checkLog(ctx context.Context, p *partition, log offsets.Log, idle bool) error {
	state := p.progress()
	fetched := p.fetched.Load()
	if !offsets.SameTopic(log.TopicID, state.TopicID) {
		return offsets.OutsideChange(offsets.Recreated(state.Position))
	}
	if log.NamesTopicOf(state.Position) {
		return rejoin("Kafka has been upgraded, and now gives topic %s an id", p.id.Topic)
	}
	if err := w.checkEpoch(ctx, p, log); err != nil {
		return err
	}
	end := w.batchRun.ends[p.id]
	if w.job.Streaming {
		end = log.End
	}
	isWaitingForWorker := state.Next.Offset < fetched || p.worker.isPaused()
	if !idle || fetched >= end || isWaitingForWorker {
		return nil
	}
	empty, err := offsets.IsEmptyRange(ctx, w.admin, p.id, log, fetched, end)
	if err != nil {
		return fmt.Errorf("fetch %s at offset %d: %w", p.id, fetched, err)
	}
	if empty && !w.job.Streaming {
		p.worker.enqueue(p, nil, end)
	}
	return nil
}
