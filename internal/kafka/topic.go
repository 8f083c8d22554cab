package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// DefaultMessageLimit is about the brokers' default max.message.bytes.
	DefaultMessageLimit = 1 << 20
	// SmallestBatch is the lowest limit that a producer can be given.
	SmallestBatch = 512
	// LargestBatch bounds a topic that sets no real limit.
	LargestBatch = 64 << 20
	// BatchOverhead is more than a record batch adds to its one record.
	BatchOverhead = 256
)

// TopicExists reports whether a topic is there.
func TopicExists(ctx context.Context, client *kgo.Client, name string) (bool, error) {
	details, err := kadm.NewClient(client).ListTopics(ctx, name)
	if err = cmp.Or(err, details[name].Err); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, nil
	}
	return err == nil, err
}

// untold are the answers of a cluster that will never describe a topic to us.
var untold = []error{
	kerr.TopicAuthorizationFailed,
	kerr.ClusterAuthorizationFailed,
	kerr.UnsupportedVersion,
	kerr.InvalidRequest,
}

// MessageLimit returns a topic's max.message.bytes within what a producer can be given, or the default
// for a topic that we may not describe. With an error it returns the default too.
func MessageLimit(ctx context.Context, client *kgo.Client, topic string) (int, error) {
	described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	for _, resource := range described {
		err = cmp.Or(err, resource.Err)
		for _, config := range resource.Configs {
			if limit, err := strconv.Atoi(config.MaybeValue()); config.Key == "max.message.bytes" && err == nil {
				return min(max(limit, SmallestBatch), LargestBatch), nil
			}
		}
	}
	if err == nil || isUntold(err) {
		return DefaultMessageLimit, nil
	}
	return DefaultMessageLimit, fmt.Errorf("read max.message.bytes: %w", err)
}

func isUntold(err error) bool {
	// The client's error for a request that the broker does not know is not exported.
	return slices.ContainsFunc(untold, func(answer error) bool { return errors.Is(err, answer) }) ||
		strings.Contains(err.Error(), "broker is too old")
}

var topicNameForm = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// IsTopicName reports whether Kafka allows a topic this name.
func IsTopicName(name string) bool {
	return topicNameForm.MatchString(name) && name != "." && name != ".."
}
