package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// topicInterval is how often the cluster is asked about the topics that we own.
const topicInterval = 2 * time.Second

// watchTopics notices what the consumer keeps quiet about: a cluster that is down, a topic that is
// gone or was made again, a partition that cannot be fetched, and the end of a log that compaction has emptied.
func (m *Member) watchTopics(ctx context.Context) error {
	lastFetched := map[*partition]int64{}
	mayBeStale := m.job.Pipeline.Source.InstanceID != ""
	for sleep(ctx, topicInterval) {
		err := m.watch.Retry(ctx, "reach Kafka", func(ctx context.Context) error {
			if err := m.closeGroupIfUpgraded(ctx); err != nil {
				return err
			}
			if mayBeStale && m.self().joined {
				if err := m.renewStaleAssignment(ctx); err != nil {
					return err
				}
				mayBeStale = false
			}
			owned := m.ownedPartitions()
			if len(owned) == 0 {
				return m.admin.Ping(ctx)
			}
			logs, err := offsets.ReadLogs(ctx, m.admin, kafka.TopicsOf(idsOf(owned)))
			if errors.Is(err, offsets.ErrNoTopic) && m.job.Pipeline.Source.Pattern != nil && m.job.Streaming {
				return nil // the group lets go of a deleted topic that only a pattern named
			} else if err != nil {
				return err
			}
			if err := m.checkPartitionCounts(ctx, logs); err != nil {
				return err
			}
			fetched := make(map[*partition]int64, len(owned))
			for _, p := range owned {
				fetched[p] = p.fetched.Load()
				before, known := lastFetched[p]
				if err := m.checkLog(ctx, p, logs[p.id], known && before == fetched[p]); err != nil {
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

// renewStaleAssignment is for a static member, which comes back to its old partitions even if the job's topics have changed.
// The client sees to that only under the names of its own protocols.
func (m *Member) renewStaleAssignment(ctx context.Context) error {
	group, err := kafka.DescribeGroup(ctx, m.admin, m.job.Pipeline.Source.Group)
	if err != nil || group.Protocol == "" { // a rebalance renews it anyway
		return err
	}
	topics, err := offsets.Topics(ctx, m.admin, m.job.Pipeline.Source.Subscription)
	if err != nil {
		return err
	}
	logs, err := offsets.ReadLogs(ctx, m.admin, topics)
	if err != nil {
		return err
	}
	if !maps.EqualFunc(group.Assigned, logs, func(bool, offsets.Log) bool { return true }) {
		m.consumer.Load().ForceRebalance()
	}
	return nil
}

func (m *Member) checkLog(ctx context.Context, p *partition, log offsets.Log, idle bool) error {
	state := p.progress()
	fetched := p.fetched.Load()
	if !offsets.SameTopic(log.TopicID, state.TopicID) {
		return offsets.OutsideChange(offsets.Recreated(state.Position))
	}
	if log.NamesTopicOf(state.Position) {
		return rejoin("Kafka has been upgraded, and now gives topic %s an id", p.id.Topic)
	}
	if err := m.checkEpoch(ctx, p, log); err != nil {
		return err
	}
	end := m.ends[p.id]
	if m.job.Streaming {
		end = log.End
	}
	if !idle || fetched >= end || state.Next.Offset < fetched || p.worker.isPaused() {
		return nil
	}
	empty, err := offsets.IsEmptyRange(ctx, m.admin, p.id, log, fetched, end)
	if err != nil {
		return fmt.Errorf("fetch %s at offset %d: %w", p.id, fetched, err)
	}
	if empty && !m.job.Streaming {
		p.worker.enqueue(p, nil, end)
	}
	return nil
}
