package budget

import (
	"fmt"
	"slices"
)

// Action is what follows when a limit or an alert is reached.
type Action string

// The actions, the mildest first. Each of them notifies.
const (
	Notify Action = "NOTIFY"
	Pause  Action = "PAUSE"
	Fail   Action = "FAIL"
)

// Gravity is higher for an action that does more.
func (a Action) Gravity() int { return slices.Index([]Action{Notify, Pause, Fail}, a) }

// IsGraverThan orders actions.
func (a Action) IsGraverThan(other Action) bool { return a.Gravity() > other.Gravity() }

// Alert is a threshold for each table of a stage. It has either Ratio or Records.
type Alert struct {
	Ratio   float64 `json:"ratio,omitempty"   key:"ratio"   min:"0" max:"1"`
	Records int64   `json:"records,omitempty" key:"records" min:"0"`
	Action  Action  `json:"action"            key:"action"  enum:"NOTIFY,PAUSE,FAIL" default:"NOTIFY"`
}

func (a Alert) String() string {
	if a.Records > 0 {
		return fmt.Sprintf("%s at %d rows", a.Action, a.Records)
	}
	return fmt.Sprintf("%s at %.4g%%", a.Action, 100*a.Ratio)
}
