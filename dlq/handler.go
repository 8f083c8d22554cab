package dlq

import (
	"slices"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/row"
)

// Mode is what a stage does with a bad row.
type Mode string

// The modes of an error handler.
const (
	Disable Mode = "DISABLE"
	Log     Mode = "LOG"
	Route   Mode = "ROUTE"
)

// Overflow is what happens when letters fill their queue while a destination is failing.
type Overflow string

// The values of queue_overflow_policy.
const (
	OverflowFail  Overflow = "FAIL"
	OverflowBlock Overflow = "BLOCK"
	OverflowDrop  Overflow = "DROP"
)

// Handler is one stage's error handler.
type Handler struct {
	Mode                Mode
	MaxErrorRecords     int64
	MaxErrorRatio       float64
	RatioMinRecords     int64
	OnExceed            budget.Action
	QueueCapacity       int
	Overflow            Overflow
	IncludeOriginalData bool
	// KeepsMessage stores a letter's message. IncludeOriginalData publishes it too.
	KeepsMessage          bool
	IncludeStacktrace     bool
	OriginalDataMaxLength int
	// Window is zero where rows are counted for good. Alerts have the mildest first.
	Window time.Duration
	Alerts []budget.Alert
	// RejectOnPanic is on_panic = REJECT.
	RejectOnPanic bool
	// Retry is empty unless Mode is Route.
	Retry Retry
	// These are where letters go, and all nil unless Mode is Route. A stage never has both Table and File.
	Topic *LetterTopic
	Table *ErrorTable
	File  *ErrorFile
}

// Retry says which letters the job replays by itself, and how long it waits before each try.
type Retry struct {
	Codes []row.Code
	After []time.Duration
}

// Wait returns the time until the next try at a letter that has had some, if there is to be one.
func (r Retry) Wait(code row.Code, tries int) (time.Duration, bool) {
	if tries >= len(r.After) || !slices.Contains(r.Codes, code) {
		return 0, false
	}
	return r.After[tries], true
}
