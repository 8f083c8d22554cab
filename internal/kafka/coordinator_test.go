package kafka_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/spillway/spillway/internal/kafka"
)

func TestOnlyAMissingCoordinatorIsWaitedFor(t *testing.T) {
	t.Parallel()
	for last, want := range map[error]error{nil: nil, kerr.GroupIDNotFound: nil,
		kerr.GroupAuthorizationFailed: kerr.GroupAuthorizationFailed} {
		asked := 0
		_, err := kafka.AskCoordinator(t.Context(), func() (kadm.DescribedGroups, error) {
			asked++
			switch asked {
			case 1:
				return nil, &kadm.ShardErrors{Errs: []kadm.ShardError{{Err: kerr.CoordinatorNotAvailable}}}
			case 2:
				return kadm.DescribedGroups{"g": {Err: kerr.CoordinatorLoadInProgress}}, nil
			default:
				return kadm.DescribedGroups{"g": {Err: last}}, nil
			}
		})
		if asked != 3 || !errors.Is(err, want) {
			t.Errorf("with %v as the third answer: asked %d times and got %v", last, asked, err)
		}
	}
}
