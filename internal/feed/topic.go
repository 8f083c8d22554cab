package feed

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const askTimeout = 15 * time.Second

type topic struct {
	admin *kgo.Client
	name  string
}

func (t topic) exists(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	details, err := kadm.NewClient(t.admin).ListTopics(ctx, t.name)
	if err == nil {
		err = details[t.name].Err
	}
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, fmt.Errorf("ask Kafka about topic %s: %w", t.name, err)
	}
	return err == nil, nil
}

func (t topic) create(ctx context.Context, partitions int32) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	const brokersDefault = -1
	if _, err := kadm.NewClient(t.admin).CreateTopic(ctx, partitions, brokersDefault, nil, t.name); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("create topic %s: %w", t.name, err)
	}
	return nil
}

// readLimit returns max.message.bytes within what the client can send, or the brokers' default if we may not know it.
func (t topic) readLimit(ctx context.Context) int {
	const smallest, usual, largest = 512, 1 << 20, 64 << 20
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	described, _ := kadm.NewClient(t.admin).DescribeTopicConfigs(ctx, t.name)
	for _, resource := range described {
		for _, config := range resource.Configs {
			if limit, err := strconv.Atoi(config.MaybeValue()); config.Key == "max.message.bytes" && err == nil {
				return min(max(limit, smallest), largest)
			}
		}
	}
	return usual
}
