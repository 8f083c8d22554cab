package kafka

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// DefaultMessageLimit is about the brokers' default max.message.bytes.
	DefaultMessageLimit = 1 << 20
	// SmallestBatch is the lowest limit that a producer can be given.
	SmallestBatch = 512
	// BatchOverhead is more than a record batch adds to its one record.
	BatchOverhead = 256
)

// MessageLimit returns a topic's max.message.bytes, or the default for a topic that we may not describe.
func MessageLimit(ctx context.Context, client *kgo.Client, topic string) int {
	described, _ := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	for _, resource := range described {
		for _, config := range resource.Configs {
			if limit, err := strconv.Atoi(config.MaybeValue()); config.Key == "max.message.bytes" && err == nil {
				return limit
			}
		}
	}
	return DefaultMessageLimit
}
