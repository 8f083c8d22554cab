package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// serverSideProtocol stands for a group whose partitions the broker assigns, as Kafka 4 can.
const serverSideProtocol = "consumer"

// Group is a consumer group as its coordinator sees it.
type Group struct {
	// Protocol is the one that all members have agreed on. A broker does not tell it during a rebalance.
	Protocol string
	Members  []GroupMember
	// Assigned has the partitions of all members. It is known when Protocol is, except for a group that the broker
	// assigns.
	Assigned map[Partition]bool
}

// GroupMember is a consumer that is in a group. One that has died stays until its session times out.
type GroupMember struct {
	ClientID, Host string
	// InstanceID is nil unless it is a static member.
	InstanceID *string
}

// SessionTimeout returns how long a group keeps a member of a source that has fallen silent.
func SessionTimeout(source Config) time.Duration {
	const usual = 45 * time.Second
	// Options can be read only through a client. This one has nothing to do, and so connects to nothing.
	client, err := kgo.NewClient(append(Options(source), source.ConsumerOptions...)...)
	if err != nil {
		return usual // the consumer will report what is wrong with them
	}
	defer client.Close()
	return client.OptValue(kgo.SessionTimeout).(time.Duration)
}

// DescribeGroup returns a group of either kind. One that does not exist has no members.
func DescribeGroup(ctx context.Context, client *kgo.Client, name string) (Group, error) {
	admin := kadm.NewClient(client)
	described, err := AskCoordinator(ctx, func() (kadm.DescribedGroups, error) { return admin.DescribeGroups(ctx, name) })
	if err != nil {
		return Group{}, fmt.Errorf("describe group %s: %w", name, err)
	}
	classic := described[name]
	if classic.Err != nil || classic.State == "Dead" {
		return describeServerSideGroup(ctx, admin, name)
	}
	group := Group{Assigned: map[Partition]bool{}}
	if classic.State == "Stable" {
		group.Protocol = classic.Protocol
		classic.AssignedPartitions().Each(func(topic string, number int32) {
			group.Assigned[Partition{Topic: topic, Number: number}] = true
		})
	}
	for _, m := range classic.Members {
		group.Members = append(group.Members, GroupMember{ClientID: m.ClientID, Host: m.ClientHost, InstanceID: m.InstanceID})
	}
	return group, nil
}

func describeServerSideGroup(ctx context.Context, admin *kadm.Client, name string) (Group, error) {
	described, err := AskCoordinator(ctx, func() (kadm.DescribedConsumerGroups, error) {
		return admin.DescribeConsumerGroups(ctx, name)
	})
	if err != nil && !isUntold(err) {
		return Group{}, fmt.Errorf("describe group %s: %w", name, err)
	}
	group := Group{Protocol: serverSideProtocol}
	for _, m := range described[name].Members {
		group.Members = append(group.Members, GroupMember{ClientID: m.ClientID, Host: m.ClientHost, InstanceID: m.InstanceID})
	}
	return group, nil
}
