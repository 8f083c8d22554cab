package processor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// ErrSecondMember refuses a member of a job that can have only one.
var ErrSecondMember = errors.New("this job can have only one member")

func (m *Member) secondMemberError(found string) error {
	why := "several share an error limit only through Redis; set env.budget.redis_url on all of them"
	if m.job.AllOrNothing {
		why = "commit = ALL_OR_NOTHING makes its run one transaction"
	}
	return retry.Permanent(fmt.Errorf("%s, and %w: %s", found, ErrSecondMember, why))
}

func newMemberID() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%.80s-%d-%s", strings.ToValidUTF8(host, ""), os.Getpid(), strings.ToLower(rand.Text()[:6]))
}

// register checks that the member can count budgets with the others, and at first makes its limits the group's.
func (m *Member) register(ctx context.Context) error {
	m.announce()
	if err := m.report(ctx); err != nil {
		return err
	}
	if m.started {
		return m.registerAgain(ctx)
	}
	limits := m.job.Limits
	if err := m.secureBudget(ctx, &limits); err != nil {
		return err
	}
	if err := m.letters.ForgetRolledBack(ctx, m.db); err != nil {
		return err
	}
	// Read before clearing the halt, so that a halt in between is still seen.
	state, err := m.readState(ctx, m.db)
	if err != nil {
		return err
	}
	m.jobState = state
	if err := m.refuseAtCap(ctx, &limits); err != nil {
		return err
	}
	if limits.MaxPendingLetters > 0 {
		if err := m.cap.Register(ctx, m.db); err != nil {
			return err
		}
	}
	m.pause.follow(m.pause.mark(), state.PauseReason, m.log)
	m.policy.Store(&budget.Policy{Generation: state.BudgetGeneration, Limits: limits})
	return m.jobState.Start(ctx, m.db, limits.Encode())
}

// registerAgain leaves the group's limits and its halt as they are.
func (m *Member) registerAgain(ctx context.Context) error {
	if err := m.followState(ctx); err != nil {
		return err
	}
	if m.db.Settings.InMemory() {
		return nil // its protocol keeps a second member out
	}
	return m.secureBudget(ctx, &m.policy.Load().Limits)
}

// secureBudget sees to it that no older member can spend the budget a second time, in a counter of its own.
func (m *Member) secureBudget(ctx context.Context, limits *budget.Limits) error {
	if !limits.Gated() && !m.job.AllOrNothing {
		return nil
	}
	if err := m.refuseSecondMember(ctx); err != nil {
		return err
	}
	if err := m.refuseOtherRedis(ctx); err != nil {
		return err
	}
	// Those that are left have fallen silent, but may be only frozen.
	members, err := m.jobState.Members(ctx, m.db)
	if err != nil {
		return err
	}
	var silent []store.Member
	for _, other := range members {
		if other.ID == m.id {
			break
		}
		if !other.SharesBudget || !m.sharesBudget() || other.Silence > 2*store.Heartbeat && m.presence.Lacks(ctx, other.ID) {
			silent = append(silent, other)
		}
	}
	return m.evict(ctx, silent)
}

// refuseAtCap keeps a job from starting while letters are at their cap. One that is running or paused has started.
func (m *Member) refuseAtCap(ctx context.Context, limits *budget.Limits) error {
	if limits.MaxPendingLetters == 0 || m.jobState.PauseReason != "" {
		return nil
	}
	members, err := m.jobState.Members(ctx, m.db)
	if err != nil || slices.ContainsFunc(members, func(other store.Member) bool { return other.Joined && other.Alive() }) {
		return err
	}
	if err = budget.CheckCap(ctx, m.db, limits); errors.As(err, new(*budget.CapError)) {
		return retry.Permanent(fmt.Errorf("the job may not start: %w", err))
	}
	return err
}

// refuseSecondMember fails if an older member is running that this one cannot count with. One that was
// just killed looks the same, until it has missed its heartbeats.
func (m *Member) refuseSecondMember(ctx context.Context) error {
	if m.db.Settings.InMemory() {
		count, err := offsets.CountMembers(ctx, m.admin, m.job.Pipeline.Source.Group)
		if count > 0 {
			return m.secondMemberError("the group has a member, or one that was killed within its session timeout")
		}
		return err
	}
	firstSeen := map[string]int64{}
	for {
		members, err := m.jobState.Members(ctx, m.db)
		if err != nil {
			return err
		}
		inDoubt := false
		for _, other := range members {
			if other.ID == m.id {
				break
			}
			if !other.Alive() || other.SharesBudget && m.sharesBudget() {
				continue
			}
			if seenAt, known := firstSeen[other.ID]; known && other.SeenAt != seenAt {
				return m.secondMemberError("member " + other.ID + " is running")
			}
			firstSeen[other.ID] = other.SeenAt
			inDoubt = true
		}
		if !inDoubt {
			return nil
		}
		if !sleep(ctx, store.Heartbeat/4) {
			return ctx.Err()
		}
		if err := m.report(ctx); err != nil {
			return err
		}
	}
}
