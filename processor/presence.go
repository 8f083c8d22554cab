package processor

import (
	"context"
	"fmt"
	"slices"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
)

// missedHeartbeats is how many a member may send to SQL and not to a Redis that it shares, which may have just
// restarted.
const missedHeartbeats = 5

// announce starts writing this member's key in Redis, by which a starting member can tell that both use the same
// server. It does so even if the job has no limits, since a newer member may bring some.
func (r *registration) announce() {
	if r.presence == nil && r.sharesBudget() {
		r.presence = budget.Announce(r.job.Redis, r.jobState.Identity(), r.id)
	}
}

// refuseOtherRedis fails if an older member counts in another Redis, where it could spend the whole budget again.
func (r *registration) refuseOtherRedis(ctx context.Context) error {
	heartbeats := map[string][]int64{}
	for r.presence != nil {
		members, err := r.jobState.Members(ctx, r.db)
		if err != nil {
			return err
		}
		inDoubt := false
		for _, other := range members {
			if other.ID == r.id {
				break
			}
			// One that has stopped beating is not waited for.
			if other.Silence > 2*offsets.Heartbeat || !other.SharesBudget || !r.presence.Lacks(ctx, other.ID) {
				continue
			}
			heartbeats[other.ID] = slices.Compact(append(heartbeats[other.ID], other.SeenAt))
			inDoubt = true
			if len(heartbeats[other.ID]) > missedHeartbeats {
				return retry.Permanent(fmt.Errorf("member %s is running and uses another Redis, or cannot reach this one, so "+
					"%w: all members must have the same Redis in env.budget.redis_url; to change it, stop all of them first",
					other.ID, ErrSecondMember))
			}
		}
		if !inDoubt {
			break
		}
		if !sleep(ctx, offsets.Heartbeat/4) {
			return ctx.Err()
		}
		if err := r.report(ctx); err != nil {
			return err
		}
	}
	return nil
}
