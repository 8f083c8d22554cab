package offsets

import (
	"context"
	"maps"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

// longestDelay ends the search for messages that have no real timestamp.
const longestDelay = 30 * 365 * 24 * time.Hour

// Delay returns the age of the oldest message at or after some offsets, to a second or to 2%. It searches by Kafka's
// index of times, so it fetches no message, and its cost does not grow with the partitions.
func (logs Logs) Delay(ctx context.Context, client *kgo.Client, next map[kafka.Partition]int64) (time.Duration, error) {
	now := time.Now()
	unread := func(p kafka.Partition) int64 { return max(next[p], logs[p].Start) }
	suspects := maps.Clone(logs)
	maps.DeleteFunc(suspects, func(p kafka.Partition, log Log) bool { return unread(p) >= log.End })
	if len(suspects) == 0 {
		return 0, nil
	}
	var least time.Duration
	for most := longestDelay; most-least > max(time.Second, least/50); {
		age := time.Second
		if least > 0 {
			age = time.Duration(math.Sqrt(float64(least)) * math.Sqrt(float64(most)))
		}
		firstYounger, err := suspects.After(ctx, client, now.Add(-age))
		if err != nil {
			return 0, err
		}
		older := maps.Clone(suspects)
		maps.DeleteFunc(older, func(p kafka.Partition, _ Log) bool { return firstYounger[p] <= unread(p) })
		if len(older) == 0 {
			most = age
			continue
		}
		least = age
		suspects = older
	}
	return least.Round(time.Second), nil
}
