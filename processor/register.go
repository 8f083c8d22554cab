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
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
)

// ErrSecondMember refuses a member of a job that can have only one.
var ErrSecondMember = errors.New("this job can have only one member")

func (r *registration) secondMemberError(found string) error {
	why := "several members can share an error limit only through Redis; set env.budget.redis_url on all of them"
	if r.job.AllOrNothing {
		why = "commit = ALL_OR_NOTHING makes its run one transaction"
	}
	return retry.Permanent(fmt.Errorf("%s, and %w: %s", found, ErrSecondMember, why))
}

func newMemberID() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%.80s-%d-%s", strings.ToValidUTF8(host, ""), os.Getpid(), strings.ToLower(rand.Text()[:6]))
}

// register checks that the member can count budgets with the others, and at first makes its limits the group's.
func (r *registration) register(ctx context.Context, letters *dlq.Publisher) error {
	r.announce()
	if err := r.report(ctx); err != nil {
		return err
	}
	if r.started {
		return r.registerAgain(ctx)
	}
	limits := r.job.Limits
	if err := r.secureBudget(ctx, &limits); err != nil {
		return err
	}
	if err := letters.ForgetRolledBack(ctx, r.db); err != nil {
		return err
	}
	// Read before clearing the halt, so that a halt in between is still seen.
	state, err := r.readState(ctx, r.db)
	if err != nil {
		return err
	}
	r.jobState = state
	if err := r.refuseAtCap(ctx, &limits); err != nil {
		return err
	}
	if limits.MaxPendingLetters > 0 {
		if err := r.cap.Store.RegisterCap(ctx, r.db); err != nil {
			return err
		}
	}
	r.pause.follow(r.pause.mark(), state.PauseReason, r.log)
	r.policy.Store(&budget.Policy{Generation: state.BudgetGeneration, Limits: limits})
	return r.jobState.Start(ctx, r.db, limits.Encode())
}

// registerAgain is register for a later session. The member is no longer the newest, so it neither sets the group's
// limits nor clears a halt.
func (r *registration) registerAgain(ctx context.Context) error {
	if err := r.followState(ctx); err != nil {
		return err
	}
	if r.db.Settings.InMemory() {
		return nil // its protocol keeps a second member out
	}
	return r.secureBudget(ctx, &r.policy.Load().Limits)
}

// secureBudget makes sure that no other member counts the budget in a counter of its own, where it could spend the
// whole limit a second time. It fails if such a member is running, and evicts those that have fallen silent.
func (r *registration) secureBudget(ctx context.Context, limits *budget.Limits) error {
	if !limits.Gated() && !r.job.AllOrNothing {
		return nil
	}
	if err := r.refuseSecondMember(ctx); err != nil {
		return err
	}
	if err := r.refuseOtherRedis(ctx); err != nil {
		return err
	}
	// Those that are left have fallen silent, but may be only frozen.
	members, err := r.jobState.Members(ctx, r.db)
	if err != nil {
		return err
	}
	var silent []offsets.Member
	for _, other := range members {
		if other.ID == r.id {
			break
		}
		bothUseRedis := other.SharesBudget && r.sharesBudget()
		isSilent := other.Silence > 2*offsets.Heartbeat
		if !bothUseRedis || isSilent && r.presence.Lacks(ctx, other.ID) {
			silent = append(silent, other)
		}
	}
	return r.evict(ctx, silent)
}

// refuseAtCap keeps a job from starting while max_pending_letters is reached. A member may still join a job that is
// already running or paused.
func (r *registration) refuseAtCap(ctx context.Context, limits *budget.Limits) error {
	if limits.MaxPendingLetters == 0 || r.jobState.PauseReason != "" {
		return nil
	}
	members, err := r.jobState.Members(ctx, r.db)
	if err != nil ||
		slices.ContainsFunc(members, func(other offsets.Member) bool { return other.Joined && other.Alive() }) {
		return err
	}
	if err = budget.CheckCap(ctx, r.db, r.counts, limits); errors.As(err, new(*budget.CapError)) {
		return retry.Permanent(fmt.Errorf("the job may not start: %w", err))
	}
	return err
}

// refuseSecondMember fails if an older member is running that this one cannot count with. One that was
// just killed looks the same, until it has missed its heartbeats.
func (r *registration) refuseSecondMember(ctx context.Context) error {
	if r.db.Settings.InMemory() {
		count, err := offsets.CountMembers(ctx, r.admin, r.job.Pipeline.Source.Group)
		if count > 0 {
			return r.secondMemberError("the group has a member, or one that was killed within its session timeout")
		}
		return err
	}
	firstSeen := map[string]int64{}
	for {
		members, err := r.jobState.Members(ctx, r.db)
		if err != nil {
			return err
		}
		inDoubt := false
		for _, other := range members {
			if other.ID == r.id {
				break
			}
			if !other.Alive() || other.SharesBudget && r.sharesBudget() {
				continue
			}
			if seenAt, known := firstSeen[other.ID]; known && other.SeenAt != seenAt {
				return r.secondMemberError("member " + other.ID + " is running")
			}
			firstSeen[other.ID] = other.SeenAt
			inDoubt = true
		}
		if !inDoubt {
			return nil
		}
		if !sleep(ctx, offsets.Heartbeat/4) {
			return ctx.Err()
		}
		if err := r.report(ctx); err != nil {
			return err
		}
	}
}
