package kafka

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Retention says which of a partition's messages may be gone.
type Retention struct {
	// Start is the first offset that has not expired.
	Start int64
	// Compacted is set too for a topic that we may not describe.
	Compacted bool
}

// Retention describes a place's partition.
func (f *Fetcher) Retention(ctx context.Context, log Place) (Retention, error) {
	client, err := f.connect()
	if err != nil {
		return Retention{}, err
	}
	admin := kadm.NewClient(client)
	starts, err := admin.ListStartOffsets(ctx, log.Topic)
	if err == nil {
		err = starts[log.Topic][log.Partition].Err
	}
	if err != nil {
		return Retention{}, fmt.Errorf("find the start of topic %s: %w", log.Topic, err)
	}
	retention := Retention{Start: starts[log.Topic][log.Partition].Offset, Compacted: true}
	described, err := admin.DescribeTopicConfigs(ctx, log.Topic)
	if err != nil && !isUntold(err) {
		return Retention{}, fmt.Errorf("read the cleanup.policy of topic %s: %w", log.Topic, err)
	}
	for _, resource := range described {
		for _, config := range resource.Configs {
			if config.Key == "cleanup.policy" {
				retention.Compacted = strings.Contains(config.MaybeValue(), "compact")
			}
		}
	}
	return retention, nil
}
