package dlq

import (
	"fmt"
	"time"
)

// ActionState is how far an action has come.
type ActionState string

// The states of an action. One that is Interrupted was running when its process was last heard from.
const (
	Running     ActionState = "running"
	Done        ActionState = "done"
	Cancelled   ActionState = "cancelled"
	Failed      ActionState = "failed"
	Interrupted ActionState = "interrupted"
)

// TheJob is who does what a job does by itself.
const TheJob = "the job"

// Tally counts the letters of an action.
type Tally struct {
	Selected int64 `json:"selected"`
	// Done are those that the action has dealt with. For a replay it is the sum of the other four.
	Done       int64 `json:"done"`
	Replayed   int64 `json:"replayed"`
	Superseded int64 `json:"superseded"`
	Failing    int64 `json:"failing"`
	// Skipped could not be tried, and are unchanged.
	Skipped int64 `json:"skipped"`
}

// Add adds another's counts.
func (t *Tally) Add(other Tally) {
	t.Selected += other.Selected
	t.Done += other.Done
	t.Replayed += other.Replayed
	t.Superseded += other.Superseded
	t.Failing += other.Failing
	t.Skipped += other.Skipped
}

// Action is an entry of the activity log.
type Action struct {
	ID        string `json:"id"`
	Who       string `json:"who"`
	Action    string `json:"action"`
	Selection string `json:"selection"`
	// Note is a reason or a repair.
	Note    string      `json:"note"`
	State   ActionState `json:"state"`
	Outcome string      `json:"outcome"`
	Started time.Time   `json:"started"`
	Updated time.Time   `json:"updated"`
	Tally
	// Payload is what a letter's message was replaced by. Only Payload reads it back.
	Payload []byte `json:"-"`
	// Repair is all that a replay changed in its letters, so that verify can do the same. It is not read back here.
	Repair []byte `json:"-"`
}

// ActionID returns an id that sorts by time.
func ActionID(at time.Time, suffix string) string {
	return fmt.Sprintf("%012x-%.19s", at.UnixMilli(), suffix)
}
