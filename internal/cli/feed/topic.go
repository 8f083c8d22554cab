package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

const askTimeout = 15 * time.Second

type topic struct {
	admin *kgo.Client
	name  string
}

func (t topic) exists(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	exists, err := kafka.TopicExists(ctx, t.admin, t.name)
	if err != nil {
		return false, fmt.Errorf("ask Kafka about topic %s: %w", t.name, err)
	}
	return exists, nil
}

func (t topic) create(ctx context.Context, partitions int32) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	const brokersDefault = -1
	if _, err := kadm.NewClient(t.admin).
		CreateTopic(ctx, partitions, brokersDefault, nil, t.name); err != nil &&
		!errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("create topic %s: %w", t.name, err)
	}
	return nil
}

func (t topic) readLimit(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	limit, err := kafka.MessageLimit(ctx, t.admin, t.name)
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return 0, fmt.Errorf("ask Kafka about topic %s: %w", t.name, err)
	}
	return limit, nil
}
