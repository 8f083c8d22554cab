package dlq

import (
	"fmt"
	"hash/fnv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The places of a letter's keys that are not positions among its rows.
const (
	// MessagePlace has the key of the Kafka message, for a letter whose row key is unknown.
	MessagePlace = -1
	// LastingPlace stands for those of a letter's rows that nothing can supersede.
	LastingPlace = -2
)

// fewKeys is the most keys of letters that a batch reads in full. With more, it looks up the hashes of its own rows.
const fewKeys = 500

// KeyHash is the same for all the rows of a record's partition whose keys may be equal.
func KeyHash(record *kgo.Record, bucketKey string) int64 {
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%s\x00%d\x00%s", record.Topic, record.Partition, bucketKey)
	return int64(hash.Sum64() >> 1)
}
