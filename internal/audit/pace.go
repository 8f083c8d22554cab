package audit

import (
	"context"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/spillway/spillway/internal/retry"
)

// pace keeps a verification to a number of rows a second. Its zero value sets no limit.
type pace struct{ limiter *rate.Limiter }

func newPace(perSecond float64) pace {
	if perSecond == 0 {
		return pace{}
	}
	const burstsPerSecond = 10
	return pace{rate.NewLimiter(rate.Limit(perSecond), int(min(max(perSecond/burstsPerSecond, 1), math.MaxInt32)))}
}

// chunk returns how many rows to take at once, of at most so many.
func (p pace) chunk(most int) int {
	if p.limiter == nil {
		return most
	}
	return min(most, p.limiter.Burst())
}

// wait takes no more rows than a chunk.
func (p pace) wait(ctx context.Context, rows int) error {
	if p.limiter == nil {
		return ctx.Err()
	}
	return retry.Sleep(ctx, p.limiter.ReserveN(time.Now(), rows).Delay())
}
