package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/spillway/spillway/internal/retry"
)

const coordinatorPatience = 15 * time.Second

// AskCoordinator repeats a request about a group while its coordinator is being chosen or is loading, as on a
// new cluster's first request and after a broker's restart. A group that does not exist is no error.
func AskCoordinator[Answer interface{ Error() error }](
	ctx context.Context, ask func() (Answer, error),
) (Answer, error) {
	var answer Answer
	err := retry.Poll(ctx, 100*time.Millisecond, coordinatorPatience, func() (done bool, err error) {
		answer, err = ask()
		if err == nil {
			err = answer.Error()
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return true, nil
		}
		return !lacksCoordinator(err), err
	})
	return answer, err
}

func lacksCoordinator(err error) bool {
	return errors.Is(err, kerr.CoordinatorNotAvailable) ||
		errors.Is(err, kerr.CoordinatorLoadInProgress) ||
		errors.Is(err, kerr.NotCoordinator)
}
