package offsets

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/kafka"
)

// Group is a job's consumer group. Its offsets follow the positions, for tools that watch lag, and
// carry a stamp by which a change from outside is noticed.
type Group struct {
	client         *kgo.Client
	name           string
	instance       *string
	stamp, jobName string
	// isThePosition is set for a job that has no database.
	isThePosition bool
}

// A stamp is this, the id of the job's bookkeeping, a colon and the job's name.
const stampPrefix = "spillway:1:"

// NewGroup returns the group of a job. The client need not be a member of it.
func NewGroup(client *kgo.Client, source job.Source, j books.Job) *Group {
	g := &Group{client: client, name: source.Group, stamp: stampPrefix + j.UID + ":" + j.Name, jobName: j.Name, isThePosition: j.UID == books.NoUID}
	if source.InstanceID != "" {
		g.instance = &source.InstanceID
	}
	return g
}

// groupOffset is what the group holds for a partition.
type groupOffset struct {
	offset  int64
	stamped bool
	// byOurName is an offset from this job or from a namesake, whatever has become of its bookkeeping.
	byOurName bool
}

func (g *Group) fetch(ctx context.Context) (map[job.Partition]groupOffset, error) {
	fetched, err := kafka.AskCoordinator(ctx, func() (kadm.OffsetResponses, error) { return kadm.NewClient(g.client).FetchOffsets(ctx, g.name) })
	if err != nil {
		return nil, fmt.Errorf("read the offsets of group %s: %w", g.name, err)
	}
	offsets := map[job.Partition]groupOffset{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			stamp, isStamp := strings.CutPrefix(o.Metadata, stampPrefix)
			uid, name, _ := strings.Cut(stamp, ":")
			offsets[job.Partition{Topic: o.Topic, Number: o.Partition}] = groupOffset{
				offset: o.At, stamped: o.Metadata == g.stamp, byOurName: isStamp && uid != books.NoUID && name == g.jobName,
			}
		}
	})
	return offsets, nil
}

// Membership returns a consumer's member id and generation, as kgo.Client.GroupMetadata does.
type Membership func() (string, int32)

// Commit sets the group's offsets.
func (g *Group) Commit(ctx context.Context, member Membership, offsets map[job.Partition]int64) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.InstanceID = g.name, g.instance
	byTopic := map[string][]kmsg.OffsetCommitRequestTopicPartition{}
	for partition, offset := range offsets {
		entry := kmsg.NewOffsetCommitRequestTopicPartition()
		entry.Partition, entry.Offset, entry.Metadata = partition.Number, offset, &g.stamp
		byTopic[partition.Topic] = append(byTopic[partition.Topic], entry)
	}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: partitions})
	}
	// A rebalance refuses commits for a moment, which is no outage.
	const tries, pause = 20, 50 * time.Millisecond
	for try := 1; ; try++ {
		request.MemberID, request.Generation = member()
		err := g.sendCommit(ctx, request)
		if err == nil {
			return nil
		}
		if try == tries || !errors.Is(err, kerr.RebalanceInProgress) && !errors.Is(err, kerr.IllegalGeneration) {
			return fmt.Errorf("commit the offsets of group %s: %w", g.name, err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (g *Group) sendCommit(ctx context.Context, request *kmsg.OffsetCommitRequest) error {
	response, err := request.RequestWith(ctx, g.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}

// Confirm asks the coordinator whether a consumer is still a member, and so still has what it was assigned.
func (g *Group) Confirm(ctx context.Context, member Membership) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.InstanceID = g.name, g.instance
	request.MemberID, request.Generation = member()
	response, err := request.RequestWith(ctx, g.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	// A member keeps its partitions through a cooperative rebalance until it gives them up.
	if err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		return fmt.Errorf("confirm membership of group %s: %w", g.name, err)
	}
	return nil
}

// CountMembers returns how many members the coordinator counts in a group.
func CountMembers(ctx context.Context, client *kgo.Client, group string) (int, error) {
	described, err := kafka.AskCoordinator(ctx, func() (kadm.DescribedGroups, error) { return kadm.NewClient(client).DescribeGroups(ctx, group) })
	if err != nil {
		return 0, fmt.Errorf("describe group %s: %w", group, err)
	}
	return len(described[group].Members), nil
}
