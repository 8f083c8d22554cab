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

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
)

// Group is a job's consumer group. Its offsets follow the positions, for tools that watch lag, and
// carry a stamp by which a change from outside is noticed.
type Group struct {
	client   *kgo.Client
	name     string
	instance *string
	store    Store
	owner    Job
	// isThePosition is set for a job that has no database. The group's offsets are then all that it has to start from.
	isThePosition bool
}

// NewGroup returns the group of a job. The client need not be a member of it.
func NewGroup(client *kgo.Client, source kafka.Config, store Store) *Group {
	j := store.Identity()
	g := &Group{client: client, name: source.Group, store: store, owner: j, isThePosition: j.UID == NoUID}
	if source.InstanceID != "" {
		g.instance = &source.InstanceID
	}
	return g
}

// groupOffset is what the group holds for a partition.
type groupOffset struct {
	offset int64
	// epoch is the leader epoch that it was committed with, or NoEpoch.
	epoch int32
	// stamped is an offset of this very job, and generation and recovery are then those in its stamp.
	stamped              bool
	generation, recovery int64
	// outdated is a stamped offset from before the position was moved back.
	outdated bool
	// fromLostHistory is a stamped offset from after a reset or a recovery that the database does not know.
	fromLostHistory bool
	// byOurName is an offset from this job or from a namesake, whatever has become of its bookkeeping.
	byOurName bool
	// fromOtherSchema is an offset from a namesake with other bookkeeping, where either has a schema of its own.
	fromOtherSchema bool
	// waitingSince is as in the Mark, for an offset by our name.
	waitingSince time.Time
}

func (g *Group) fetch(ctx context.Context) (map[kafka.Partition]groupOffset, error) {
	fetched, err := kafka.AskCoordinator(ctx,
		func() (kadm.OffsetResponses, error) { return kadm.NewClient(g.client).FetchOffsets(ctx, g.name) })
	if err != nil {
		return nil, fmt.Errorf("read the offsets of group %s: %w", g.name, err)
	}
	offsets := map[kafka.Partition]groupOffset{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			offsets[kafka.Partition{Topic: o.Topic, Number: o.Partition}] = g.interpret(o.Offset)
		}
	})
	return offsets, nil
}

func (g *Group) interpret(committed kadm.Offset) groupOffset {
	held := groupOffset{offset: committed.At, epoch: committed.LeaderEpoch}
	by, isStamp := parseStamp(committed.Metadata)
	if !isStamp || by.Name != g.owner.Name {
		return held
	}
	held.byOurName = by.UID != NoUID
	held.stamped = by.UID == g.owner.UID
	eitherHasSchema := strings.HasSuffix(by.UID, InOwnSchema) || strings.HasSuffix(g.owner.UID, InOwnSchema)
	held.fromOtherSchema = held.byOurName && !held.stamped && eitherHasSchema
	held.generation = by.Generation
	held.recovery = by.Recovery
	held.waitingSince = by.waitingSince
	if by.Generation == noGeneration {
		by.Generation = g.owner.Generation
	}
	order := by.CompareHistory(g.owner)
	held.outdated = held.stamped && order < 0
	held.fromLostHistory = held.stamped && order > 0
	return held
}

// Mark is an offset for the group, and the newest leader epoch that was read before it.
type Mark struct {
	Offset int64
	Epoch  int32
	// WaitingSince is zero unless the member is waiting for its bookkeeping, where it cannot store that.
	WaitingSince time.Time
}

// Membership returns a consumer's member id and generation, as kgo.Client.GroupMetadata does.
type Membership func() (string, int32)

// Commit sets the group's offsets.
func (g *Group) Commit(ctx context.Context, member Membership, marks map[kafka.Partition]Mark) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = g.name
	request.InstanceID = g.instance
	byTopic := map[string][]kmsg.OffsetCommitRequestTopicPartition{}
	for partition, mark := range marks {
		entry := kmsg.NewOffsetCommitRequestTopicPartition()
		entry.Partition = partition.Number
		entry.Offset = mark.Offset
		entry.Metadata = new(stamp{g.owner, mark.WaitingSince}.String())
		if g.isThePosition {
			entry.LeaderEpoch = mark.Epoch
		}
		byTopic[partition.Topic] = append(byTopic[partition.Topic], entry)
	}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: partitions})
	}
	// A rebalance refuses commits for a moment, which is no outage.
	const tries = 20
	const pause = 50 * time.Millisecond
	tried := 0
	return retry.Poll(ctx, pause, retry.Forever, func() (bool, error) {
		tried++
		request.MemberID, request.Generation = member()
		err := g.sendCommit(ctx, request)
		if err == nil {
			return true, nil
		}
		rebalancing := errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration)
		return !rebalancing || tried == tries, fmt.Errorf("commit the offsets of group %s: %w", g.name, err)
	})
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
	request.Group = g.name
	request.InstanceID = g.instance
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
	described, err := kafka.DescribeGroup(ctx, client, group)
	return len(described.Members), err
}
