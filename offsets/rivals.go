package offsets

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
)

// Consumers that share a group share its partitions, and so must put their rows in the same place. Two things see to
// that.
// The group's protocol is named after the bookkeeping, and a broker admits only consumers that agree on one. And in the
// bookkeeping, each member says what it writes.

// ErrRival is wrapped by the error for a job that would share its messages with something else.
var ErrRival = errors.New("each would get only a part of the messages")

// FormerProtocol is that of the members of format 1, and of many other consumers.
const FormerProtocol = "cooperative-sticky"

// Protocol returns the name under which a job's members assign partitions.
func Protocol(owner Job, setup Setup) string {
	identity := []string{owner.Name, owner.UID}
	if owner.UID == NoUID {
		identity = append(identity, setup.Destinations...)
	}
	return fmt.Sprintf("spillway-%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", identity)))
}

// Rival returns why a member may not run beside another of the same bookkeeping, or nil.
func Rival(setup Setup, other Member) error {
	var difference string
	switch theirs := other.Setup; {
	case !theirs.IsKnown():
		return nil
	case !slices.Equal(theirs.Destinations, setup.Destinations):
		difference = fmt.Sprintf("writes to %s, while this file names %s",
			listSome(theirs.Destinations), listSome(setup.Destinations))
	case theirs.Group != setup.Group:
		difference = fmt.Sprintf("is in group %s, while this file names %s", theirs.Group, setup.Group)
	default:
		return nil
	}
	return retry.Permanent(fmt.Errorf("member %s of this job is running and %s, so %w; "+
		"give a copy its own job.name and consumer.group, "+
		"or stop every member before this change", other.ID, difference, ErrRival))
}

// Rivals returns the members that one with a setup may not run beside, alive or not.
func Rivals(setup Setup, members []Member) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(other Member) bool { return Rival(setup, other) == nil })
}

// RefuseRunningRival fails if one of the Rivals reports within a few heartbeats.
func RefuseRunningRival(ctx context.Context, pool *db.Pool, store Store, setup Setup) error {
	members, err := store.Members(ctx, pool)
	if err != nil {
		return err
	}
	rival, found, err := awaitHeartbeat(ctx, pool, store, Rivals(setup, members))
	if err != nil || !found {
		return err
	}
	return Rival(setup, rival)
}

// Occupants says whose the members of a group are.
type Occupants int

// The kinds of occupants.
const (
	// Ours also covers a group that is empty.
	Ours Occupants = iota
	// Unsettled is a group in a rebalance, during which a broker does not tell.
	Unsettled
	// Older are members of this job that have format 1.
	Older
	// Elsewhere are members of this job that reached the bookkeeping at another address, and do not report to it here.
	// Either they are dead, or they use the original database and we were started on a copy.
	Elsewhere
	Strangers
)

// Occupancy is who is in a job's consumer group.
type Occupancy struct {
	Occupants Occupants
	group     string
	members   []kafka.GroupMember
	// address is where members that are Elsewhere had the bookkeeping.
	address string
}

// Occupancy judges the group's members. The bookkeeping is nil unless it has our format and knows the job.
func (g *Group) Occupancy(ctx context.Context, bookkeeping *db.Pool, setup Setup) (Occupancy, error) {
	described, err := kafka.DescribeGroup(ctx, g.client, g.name)
	found := Occupancy{group: g.name, members: described.Members}
	if err != nil || len(described.Members) == 0 {
		return found, err
	}
	switch {
	case described.Protocol == FormerProtocol:
		found.Occupants, err = g.olderOrStrangers(ctx, described.Members)
	case described.Protocol != "" && !strings.HasPrefix(described.Protocol, Protocol(g.owner, setup)):
		found.Occupants = Strangers
	default:
		err = g.judgeByBookkeeping(ctx, bookkeeping, setup, described.Protocol != "", &found)
	}
	return found, err
}

// olderOrStrangers goes by the client id and by the stamps, as older members have no other mark.
func (g *Group) olderOrStrangers(ctx context.Context, members []kafka.GroupMember) (Occupants, error) {
	clientID := g.client.OptValue(kgo.ClientID)
	// A client id that a variable sets may differ between members, so only the default is compared.
	isStranger := func(member kafka.GroupMember) bool {
		return clientID == kafka.ClientID && member.ClientID != kafka.ClientID
	}
	if slices.ContainsFunc(members, isStranger) {
		return Strangers, nil
	}
	offsets, err := g.fetch(ctx)
	for _, held := range offsets {
		if held.stamped && held.generation == noGeneration {
			return Older, nil
		}
	}
	return Strangers, err
}

func (g *Group) judgeByBookkeeping(
	ctx context.Context, pool *db.Pool, setup Setup, hasOurProtocol bool, found *Occupancy,
) error {
	if !hasOurProtocol {
		found.Occupants = Unsettled
	}
	if pool == nil {
		return nil
	}
	members, err := g.store.Members(ctx, pool)
	if err != nil {
		return err
	}
	last, err := g.store.LastSetup(ctx, pool)
	if err != nil {
		return err
	}
	isCopy := last.IsKnown() && last.Bookkeeping != setup.Bookkeeping
	members = slices.DeleteFunc(members, func(m Member) bool { return m.Setup.Group != g.name })
	if !isCopy {
		if slices.ContainsFunc(members, Member.Alive) {
			found.Occupants = Ours
		}
		return nil
	}
	// A fresh copy has the members' rows too, but nobody renews them.
	_, beating, err := awaitHeartbeat(ctx, pool, g.store, members)
	if beating {
		found.Occupants = Ours
	} else if hasOurProtocol {
		found.Occupants = Elsewhere
		found.address = last.Bookkeeping
	}
	return err
}

// awaitHeartbeat returns the first of some members to report again, if one does so soon.
func awaitHeartbeat(ctx context.Context, pool *db.Pool, store Store, watched []Member) (Member, bool, error) {
	const patience = 4 * Heartbeat
	for began := time.Now(); slices.ContainsFunc(watched, Member.Alive) && time.Since(began) < patience; {
		if err := retry.Sleep(ctx, Heartbeat/4); err != nil {
			return Member{}, false, err
		}
		members, err := store.Members(ctx, pool)
		if err != nil {
			return Member{}, false, err
		}
		for _, now := range members {
			isEarlier := func(before Member) bool { return before.ID == now.ID && before.SeenAt != now.SeenAt }
			if slices.ContainsFunc(watched, isEarlier) {
				return now, true, nil
			}
		}
	}
	return Member{}, false, nil
}

// String says who is in the group.
func (o Occupancy) String() string {
	var names []string
	for _, member := range o.members {
		names = append(names, fmt.Sprintf("%q on %s", member.ClientID, strings.TrimPrefix(member.Host, "/")))
	}
	slices.Sort(names)
	var whose string
	switch o.Occupants {
	case Ours:
		return fmt.Sprintf("group %s has no members but this job's", o.group)
	case Unsettled:
		whose = "that are in a rebalance"
	case Older:
		whose = "of an older Spillway"
	case Elsewhere:
		whose = "whose bookkeeping is in " + o.address + ", of which this job's database may be a copy"
	case Strangers:
		whose = "that are not this job's, such as a connector or a job on another database"
	}
	return fmt.Sprintf("group %s has members (%s) %s", o.group, listSome(slices.Compact(names)), whose)
}

// Refusal returns the error of a member that may not join them.
func (o Occupancy) Refusal() error { return RefuseGroup(o.String()) }

// RefuseGroup returns the error of a member that may not join a group, for a reason.
func RefuseGroup(found string) error {
	return retry.Permanent(fmt.Errorf("%s, so %w; stop them, or set another consumer.group "+
		"(one that was killed stays in the group until its session times out)", found, ErrRival))
}

// RemoveNamesake takes the member that has our group.instance.id out of the group, as our joining would.
func (g *Group) RemoveNamesake(ctx context.Context, found Occupancy) error {
	if !slices.ContainsFunc(found.members, g.isNamesake) {
		return nil
	}
	// The answer for the member does not matter: the group is described again.
	if _, err := kadm.NewClient(g.client).LeaveGroup(ctx, kadm.LeaveGroup(g.name).InstanceIDs(*g.instance)); err != nil {
		return fmt.Errorf("take over group.instance.id %s: %w", *g.instance, err)
	}
	return nil
}

// HasStrayMembers reports whether the group has other members, while no other member reports to this bookkeeping. They
// may be dead, or this database may be a copy of the one that they write.
func (g *Group) HasStrayMembers(ctx context.Context, pool *db.Pool, ownID string) (bool, error) {
	described, err := kafka.DescribeGroup(ctx, g.client, g.name)
	if err != nil || len(slices.DeleteFunc(described.Members, g.isNamesake)) == 0 {
		return false, err
	}
	members, err := g.store.Members(ctx, pool)
	if err != nil {
		return false, err
	}
	others := slices.DeleteFunc(members, func(m Member) bool { return m.ID == ownID })
	_, beating, err := awaitHeartbeat(ctx, pool, g.store, others)
	return !beating, err
}

func (g *Group) isNamesake(m kafka.GroupMember) bool {
	return g.instance != nil && m.InstanceID != nil && *m.InstanceID == *g.instance
}
