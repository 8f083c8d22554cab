package offsets

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// noGeneration is that of a stamp which has none.
const noGeneration = 0

// stamp is the metadata of a group's offset that a job has committed.
// It is spillway:2:ID:HISTORY:NAME, or spillway:1:ID:NAME for format 1 and for a job that has no database.
type stamp struct {
	Job
	// waitingSince is as in a Mark. Unless it is zero, it follows HISTORY as @UNIXTIME.
	waitingSince time.Time
}

func (s stamp) String() string {
	if s.UID == NoUID {
		return fmt.Sprintf("spillway:1:%s:%s", s.UID, s.Name)
	}
	history := s.History()
	if !s.waitingSince.IsZero() {
		history += fmt.Sprintf("@%d", s.waitingSince.Unix())
	}
	return fmt.Sprintf("spillway:2:%s:%s:%s", s.UID, history, s.Name)
}

// History is the generation, followed by a dot and the recovery if there has been one.
func (j Job) History() string {
	if j.Recovery == 0 {
		return strconv.FormatInt(j.Generation, 10)
	}
	return fmt.Sprintf("%d.%d", j.Generation, j.Recovery)
}

// CompareHistory orders two states of one job's bookkeeping. A recovery may have taken the generation back.
func (j Job) CompareHistory(other Job) int {
	return cmp.Or(cmp.Compare(j.Recovery, other.Recovery), cmp.Compare(j.Generation, other.Generation))
}

func parseStamp(metadata string) (stamp, bool) {
	if parts := strings.SplitN(metadata, ":", 4); len(parts) == 4 && strings.HasPrefix(metadata, "spillway:1:") {
		return stamp{Job: Job{UID: parts[2], Generation: noGeneration, Name: parts[3]}}, true
	}
	parts := strings.SplitN(metadata, ":", 5)
	if len(parts) < 5 || !strings.HasPrefix(metadata, "spillway:2:") {
		return stamp{}, false
	}
	history, since, _ := strings.Cut(parts[3], "@")
	first, second, _ := strings.Cut(history, ".")
	generation, generationErr := strconv.ParseInt(first, 10, 64)
	recovery, recoveryErr := strconv.ParseInt(cmp.Or(second, "0"), 10, 64)
	found := stamp{Job: Job{UID: parts[2], Generation: generation, Recovery: recovery, Name: parts[4]}}
	if seconds, err := strconv.ParseInt(since, 10, 64); err == nil {
		found.waitingSince = time.Unix(seconds, 0).UTC()
	}
	return found, generationErr == nil && recoveryErr == nil
}
