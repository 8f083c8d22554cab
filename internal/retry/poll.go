package retry

import (
	"context"
	"time"
)

// Forever is the patience of a Poll that only its context ends.
const Forever time.Duration = 1<<63 - 1

// Poll calls try until it is done, with a pause between calls, and returns the error of the last call. Once patience
// has passed, a call that is not done is the last one too. If ctx ends during a pause, Poll returns ctx.Err().
//
// It is for short waits that are part of normal work, such as for a lock or a rebalance. An outage, which is logged
// and shown in the job's status, belongs to a Watch.
func Poll(ctx context.Context, pause, patience time.Duration, try func() (done bool, err error)) error {
	began := time.Now()
	for {
		done, err := try()
		if done || time.Since(began) >= patience {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Sleep waits for a duration. If ctx ends first, it returns ctx.Err().
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
