package offsets

import (
	"fmt"
	"strconv"
	"strings"
)

// noGeneration is that of a stamp which has none.
const noGeneration = 0

// stamp is the metadata of a group's offset that a job has committed.
// It is spillway:2:ID:GENERATION:NAME, or spillway:1:ID:NAME for format 1 and for a job that has no database.
type stamp Job

func (s stamp) String() string {
	if s.UID == NoUID {
		return fmt.Sprintf("spillway:1:%s:%s", s.UID, s.Name)
	}
	return fmt.Sprintf("spillway:2:%s:%d:%s", s.UID, s.Generation, s.Name)
}

func parseStamp(metadata string) (stamp, bool) {
	if parts := strings.SplitN(metadata, ":", 4); len(parts) == 4 && strings.HasPrefix(metadata, "spillway:1:") {
		return stamp{UID: parts[2], Generation: noGeneration, Name: parts[3]}, true
	}
	if parts := strings.SplitN(metadata, ":", 5); len(parts) == 5 && strings.HasPrefix(metadata, "spillway:2:") {
		generation, err := strconv.ParseInt(parts[3], 10, 64)
		return stamp{UID: parts[2], Generation: generation, Name: parts[4]}, err == nil
	}
	return stamp{}, false
}
