package processor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// lookInterval paces a member that waits for others to be gone.
const lookInterval = store.Heartbeat / 4

// namedBalancer is the cooperative-sticky strategy under the job's own protocol.
type namedBalancer struct {
	kgo.GroupBalancer
	protocol string
}

func (b namedBalancer) ProtocolName() string { return b.protocol }

func (m *Member) balancers() []kgo.GroupBalancer {
	protocol := offsets.Protocol(m.jobState.Job, m.setup)
	if limits := m.job.Limits; m.db.Settings.InMemory() && limits.Gated() {
		protocol += "-" + m.id // no other member may count beside this one, and only the broker can keep it out
	}
	balancers := []kgo.GroupBalancer{namedBalancer{GroupBalancer: kgo.CooperativeStickyBalancer(), protocol: protocol}}
	if m.amongOlder {
		balancers = append(balancers, kgo.CooperativeStickyBalancer())
	}
	return balancers
}

// deadMembersGoneBy returns when the group will have dropped the members that are dead by now.
func (m *Member) deadMembersGoneBy() time.Time {
	const margin = 5 * time.Second
	return time.Now().Add(kafka.SessionTimeout(m.job.Pipeline.Source.Config) + margin)
}

// checkGroup fails if the group has members that are not this job's, and waits out those that may only have died.
// The broker has the last word, but by then the save modes have been applied.
func (m *Member) checkGroup(ctx context.Context) error {
	deadline := m.deadMembersGoneBy()
	for told := false; ; {
		var found offsets.Occupancy
		err := m.runPhase(ctx, "check the consumer group", func(ctx context.Context) (err error) {
			found, err = m.group.Occupancy(ctx, m.db, m.setup)
			if err == nil && found.Occupants == offsets.Older && !m.db.Settings.InMemory() {
				err = m.group.RemoveNamesake(ctx, found)
			}
			return err
		})
		late := time.Now().After(deadline)
		switch {
		case err != nil:
			return err
		case found.Occupants == offsets.Ours, found.Occupants == offsets.Unsettled && late:
			return nil
		case found.Occupants == offsets.Older && m.db.Settings.InMemory():
			m.amongOlder = true // with no bookkeeping to migrate, they go on working
			return nil
		case found.Occupants == offsets.Strangers, late:
			return found.Refusal()
		case found.Occupants != offsets.Unsettled && !told:
			m.log.Warn(found.String() + "; waiting for their sessions to time out")
			told = true
		}
		if !sleep(ctx, lookInterval) {
			return ctx.Err()
		}
	}
}

// closeGroupIfUpgraded stops offering the older members' protocol once they are gone, as it admits strangers too.
func (m *Member) closeGroupIfUpgraded(ctx context.Context) error {
	if !m.amongOlder {
		return nil
	}
	group, err := kafka.DescribeGroup(ctx, m.admin, m.job.Pipeline.Source.Group)
	if err != nil || group.Protocol != offsets.Protocol(m.jobState.Job, m.setup) {
		return err
	}
	m.amongOlder = false
	return rejoin("its older members are gone")
}

// enrol adds the member to the bookkeeping, unless another that is running there writes other tables.
func (m *Member) enrol(ctx context.Context) error {
	firstSeen := map[string]int64{}
	var deadline time.Time
	for {
		var rivals []store.Member
		err := m.runPhase(ctx, "enrol as a member", func(ctx context.Context) (err error) {
			rivals, err = m.enrolUnlessRivals(ctx)
			return err
		})
		if err != nil || len(rivals) == 0 {
			return err
		}
		if deadline.IsZero() {
			deadline = m.deadMembersGoneBy().Add(store.MemberLifetime)
		}
		for _, rival := range rivals {
			seenAt, known := firstSeen[rival.ID]
			if known && rival.SeenAt != seenAt || time.Now().After(deadline) {
				return offsets.Rival(m.setup, rival)
			}
			firstSeen[rival.ID] = rival.SeenAt
		}
		err = m.runPhase(ctx, "remove dead members", func(ctx context.Context) error { return m.evictDead(ctx, rivals) })
		if err != nil {
			return err
		}
		if !sleep(ctx, lookInterval) {
			return ctx.Err()
		}
	}
}

// enrolUnlessRivals holds the job's row, so that of two that start at once the second sees the first.
func (m *Member) enrolUnlessRivals(ctx context.Context) (rivals []store.Member, err error) {
	err = m.db.InTx(ctx, func(tx *db.Tx) error {
		if err := m.jobState.Lock(ctx, tx); err != nil {
			return err
		}
		members, err := m.jobState.Members(ctx, tx)
		if err != nil {
			return err
		}
		rivals = offsets.Rivals(m.setup, members)
		if len(rivals) > 0 {
			return nil
		}
		return m.jobState.Enrol(ctx, tx, store.Member{ID: m.id, SharesBudget: m.sharesBudget(), Setup: m.setup})
	})
	return rivals, err
}

// evictDead asks the group too, since a member that is only cut off from its database is silent as well.
func (m *Member) evictDead(ctx context.Context, rivals []store.Member) error {
	if slices.ContainsFunc(rivals, store.Member.Alive) {
		return nil
	}
	if slices.ContainsFunc(rivals, func(rival store.Member) bool { return rival.Setup.Group == m.setup.Group }) {
		count, err := offsets.CountMembers(ctx, m.admin, m.setup.Group)
		if err != nil || count > 0 {
			return err
		}
	}
	return m.evict(ctx, rivals)
}

// evict removes silent members that may not run beside this one. One that was only frozen can then commit nothing
// until it has enrolled again, as the newer of the two.
func (m *Member) evict(ctx context.Context, silent []store.Member) error {
	if len(silent) == 0 {
		return nil
	}
	return m.db.InTx(ctx, func(tx *db.Tx) error {
		positions, err := m.positions.Lock(ctx, tx)
		if err != nil {
			return err
		}
		for _, other := range silent {
			owned := slices.DeleteFunc(slices.Clone(positions), func(p offsets.Position) bool { return p.Owner != other.ID })
			if err := m.positions.FenceOut(ctx, tx, owned); err != nil {
				return err
			}
			if err := m.jobState.Leave(ctx, tx, other.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

func evicted() error {
	return rejoin("this member was silent for so long that another took it for dead")
}

// recordSetup says what a table that is new to the job will lack, and remembers the tables for the next start.
func (m *Member) recordSetup(ctx context.Context) error {
	if m.started {
		return nil
	}
	omissions, err := offsets.Omissions(ctx, m.db, m.jobState.Job, m.setup.Destinations)
	if err != nil {
		return fmt.Errorf("compare the job's tables with its last run's: %w", err)
	}
	if omissions != "" {
		m.log.Warn(omissions)
		action := store.Action{Who: store.TheJob, Action: "redirect", Note: omissions, Outcome: "writing to other tables"}
		if _, err := m.jobState.Log(ctx, m.db, action); err != nil {
			return err
		}
	}
	return m.jobState.SetLastSetup(ctx, m.db, m.setup)
}
