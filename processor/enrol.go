package processor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// lookInterval paces a member that waits for others to be gone.
const lookInterval = offsets.Heartbeat / 4

// namedBalancer is the cooperative-sticky strategy under the job's own protocol.
type namedBalancer struct {
	kgo.GroupBalancer
	protocol string
}

func (b namedBalancer) ProtocolName() string { return b.protocol }

func (r *registration) balancers() []kgo.GroupBalancer {
	protocol := offsets.Protocol(r.jobState.Identity(), r.setup)
	if limits := r.job.Limits; r.db.Settings.InMemory() && limits.Gated() {
		protocol += "-" + r.id // no other member may count beside this one, and only the broker can keep it out
	}
	balancers := []kgo.GroupBalancer{namedBalancer{GroupBalancer: kgo.CooperativeStickyBalancer(), protocol: protocol}}
	if r.amongOlder {
		balancers = append(balancers, kgo.CooperativeStickyBalancer())
	}
	return balancers
}

// deadMembersGoneBy returns when the group will have dropped the members that are dead by now.
func (r *registration) deadMembersGoneBy() time.Time {
	const margin = 5 * time.Second
	return time.Now().Add(kafka.SessionTimeout(r.job.Pipeline.Source.Config) + margin)
}

// checkGroup fails if the group has members that are not this job's, and waits for those that may only have died. The
// broker would refuse us too, but only after a save mode such as DROP_DATA had been applied.
func (r *registration) checkGroup(ctx context.Context) error {
	deadline := r.deadMembersGoneBy()
	for told := false; ; {
		var found offsets.Occupancy
		err := r.runPhase(ctx, "check the consumer group", func(ctx context.Context) (err error) {
			found, err = r.group.Occupancy(ctx, r.db, r.setup)
			if err == nil && found.Occupants == offsets.Older && !r.db.Settings.InMemory() {
				err = r.group.RemoveNamesake(ctx, found)
			}
			return err
		})
		late := time.Now().After(deadline)
		switch {
		case err != nil:
			return err
		case found.Occupants == offsets.Ours, found.Occupants == offsets.Unsettled && late:
			return nil
		case found.Occupants == offsets.Older && r.db.Settings.InMemory():
			r.amongOlder = true // with no bookkeeping to migrate, they go on working
			return nil
		case found.Occupants == offsets.Strangers, late:
			return found.Refusal()
		case found.Occupants != offsets.Unsettled && !told:
			r.log.Warn(found.String() + "; waiting for their sessions to time out")
			told = true
		}
		if !sleep(ctx, lookInterval) {
			return ctx.Err()
		}
	}
}

// closeGroupIfUpgraded joins the group again once the members of the older format are gone. Until then this member
// also offers their protocol, under which any other consumer could join.
func (r *registration) closeGroupIfUpgraded(ctx context.Context) error {
	if !r.amongOlder {
		return nil
	}
	group, err := kafka.DescribeGroup(ctx, r.admin, r.job.Pipeline.Source.Group)
	if err != nil || group.Protocol != offsets.Protocol(r.jobState.Identity(), r.setup) {
		return err
	}
	r.amongOlder = false
	return rejoin("its older members are gone")
}

// enrol adds the member to the bookkeeping, unless another that is running there writes other tables.
func (r *registration) enrol(ctx context.Context) error {
	firstSeen := map[string]int64{}
	var deadline time.Time
	for {
		var rivals []offsets.Member
		err := r.runPhase(ctx, "enrol as a member", func(ctx context.Context) (err error) {
			rivals, err = r.enrolUnlessRivals(ctx)
			return err
		})
		if err != nil || len(rivals) == 0 {
			return err
		}
		if deadline.IsZero() {
			deadline = r.deadMembersGoneBy().Add(offsets.MemberLifetime)
		}
		for _, rival := range rivals {
			seenAt, known := firstSeen[rival.ID]
			isBeating := known && rival.SeenAt != seenAt
			if isBeating || time.Now().After(deadline) {
				return offsets.Rival(r.setup, rival)
			}
			firstSeen[rival.ID] = rival.SeenAt
		}
		err = r.runPhase(ctx, "remove dead members", func(ctx context.Context) error { return r.evictDead(ctx, rivals) })
		if err != nil {
			return err
		}
		if !sleep(ctx, lookInterval) {
			return ctx.Err()
		}
	}
}

// enrolUnlessRivals adds this member, unless there are members that write other tables. It locks the job's row, so
// that of two members that start at the same moment the second sees the first.
func (r *registration) enrolUnlessRivals(ctx context.Context) (rivals []offsets.Member, err error) {
	err = r.db.InTx(ctx, func(tx *db.Tx) error {
		if err := r.jobState.Lock(ctx, tx); err != nil {
			return err
		}
		members, err := r.jobState.Members(ctx, tx)
		if err != nil {
			return err
		}
		rivals = offsets.Rivals(r.setup, members)
		if len(rivals) > 0 {
			return nil
		}
		return r.jobState.Enrol(ctx, tx, offsets.Member{ID: r.id, SharesBudget: r.sharesBudget(), Setup: r.setup})
	})
	return rivals, err
}

// evictDead evicts rivals only if the consumer group has lost them too. A member that is merely cut off from its
// database also stops its heartbeats, and it would come back.
func (r *registration) evictDead(ctx context.Context, rivals []offsets.Member) error {
	if slices.ContainsFunc(rivals, offsets.Member.Alive) {
		return nil
	}
	if slices.ContainsFunc(rivals, func(rival offsets.Member) bool { return rival.Setup.Group == r.setup.Group }) {
		count, err := offsets.CountMembers(ctx, r.admin, r.setup.Group)
		if err != nil || count > 0 {
			return err
		}
	}
	return r.evict(ctx, rivals)
}

// evict removes silent members that may not run beside this one. One that was only frozen can then commit nothing
// until it has enrolled again, as the newer of the two.
func (r *registration) evict(ctx context.Context, silent []offsets.Member) error {
	if len(silent) == 0 {
		return nil
	}
	return r.db.InTx(ctx, func(tx *db.Tx) error {
		positions, err := r.positions.Lock(ctx, tx)
		if err != nil {
			return err
		}
		for _, other := range silent {
			owned := slices.DeleteFunc(slices.Clone(positions), func(p offsets.Position) bool { return p.Owner != other.ID })
			if err := r.positions.FenceOut(ctx, tx, owned); err != nil {
				return err
			}
			if err := r.jobState.Leave(ctx, tx, other.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

func evicted() error {
	return rejoin("this member sent no heartbeat for so long that another member took it for dead")
}

// recordSetup says what a table that is new to the job will lack, and remembers the tables for the next start.
func (r *registration) recordSetup(ctx context.Context) error {
	if r.started {
		return nil
	}
	omissions, err := offsets.Omissions(ctx, r.db, r.jobState.Job, r.setup.Destinations)
	if err != nil {
		return fmt.Errorf("compare the job's tables with its last run's: %w", err)
	}
	if omissions != "" {
		r.log.Warn(omissions)
		action := dlq.Action{Who: dlq.TheJob, Action: "redirect", Note: omissions, Outcome: "writing to other tables"}
		if _, err := r.jobState.Log(ctx, r.db, action); err != nil {
			return err
		}
	}
	return r.jobState.SetLastSetup(ctx, r.db, r.setup)
}
