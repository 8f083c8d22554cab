package dlq

import (
	"fmt"
	"hash/fnv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The places of a letter's keys that are not positions among its rows.
const (
	MessagePlace = -1
	LastingPlace = -2
)

// fewKeys is how many keys are cheaper to read than to look up.
const fewKeys = 500

func KeyHash(record *kgo.Record, rough string) int64 {
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%s\x00%d\x00%s", record.Topic, record.Partition, rough)
	return int64(hash.Sum64() >> 1)
}
