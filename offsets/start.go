package offsets

import (
	"fmt"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/kafka"
)

// StartMode is where a job begins in a partition that it has no position in.
type StartMode string

// The values of start_mode.
const (
	StartGroupOffsets StartMode = "group_offsets"
	StartEarliest     StartMode = "earliest"
	StartLatest       StartMode = "latest"
	StartTimestamp    StartMode = "timestamp"
	StartSpecific     StartMode = "specific_offsets"
)

// Start holds start_mode and its companions.
type Start struct {
	Mode StartMode
	// Timestamp goes with StartTimestamp, and Offsets with StartSpecific.
	Timestamp time.Time
	Offsets   map[kafka.Partition]int64
	// LatestWithoutGroupOffset is an explicit auto.offset.reset = latest.
	LatestWithoutGroupOffset bool
	// End, unless zero, bounds a BATCH run.
	End time.Time
	// ByPattern is set if the job finds its topics by a pattern, and so gains some while it runs.
	ByPattern bool
}

// DescribeStarts lists new positions as "orders-0 at 120, orders-1 at 98".
func DescribeStarts(positions []Position) string {
	starts := make([]string, len(positions))
	for i, position := range positions {
		starts[i] = fmt.Sprintf("%s at %d", position.Partition, position.Next.Offset)
	}
	return strings.Join(starts, ", ")
}
