package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"
)

const coordinatorPatience = 15 * time.Second

// AskCoordinator repeats a request about a group while its coordinator is being chosen or is loading, as on a
// new cluster's first request and after a broker's restart. A group that does not exist is no error.
func AskCoordinator[Answer interface{ Error() error }](ctx context.Context, ask func() (Answer, error)) (Answer, error) {
	return backoff.Retry(ctx, func() (Answer, error) {
		answer, err := ask()
		if err == nil {
			err = answer.Error()
		}
		switch {
		case err == nil || errors.Is(err, kerr.GroupIDNotFound):
			return answer, nil
		case errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress) || errors.Is(err, kerr.NotCoordinator):
			return answer, err
		default:
			return answer, backoff.Permanent(err)
		}
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(coordinatorPatience))
}
