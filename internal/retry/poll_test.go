package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollEndsWhenDoneOutOfPatienceOrCancelled(t *testing.T) {
	errLast := errors.New("the last call's")
	for name, c := range map[string]struct {
		patience          time.Duration
		doneAt, wantCalls int
		want              error
	}{
		"done":            {patience: Forever, doneAt: 3, wantCalls: 3, want: errLast},
		"out of patience": {patience: 4 * time.Second, wantCalls: 5, want: errLast},
		"cancelled":       {patience: Forever, wantCalls: 10, want: context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 9500*time.Millisecond)
			defer cancel()
			calls := 0
			err := Poll(ctx, time.Second, c.patience, func() (bool, error) {
				calls++
				return calls == c.doneAt, errLast
			})
			if calls != c.wantCalls || !errors.Is(err, c.want) {
				t.Errorf("%s: got %v after %d calls", name, err, calls)
			}
		})
	}
}
