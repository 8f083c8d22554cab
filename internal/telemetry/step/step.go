// Package step names the steps of the commit protocol, so that a test can stop a process at any of them.
package step

// Step is a point in the commit protocol.
type Step string

// The steps, in the order that a batch passes them.
const (
	Claimed         Step = "claimed"
	Batched         Step = "batched"
	Fenced          Step = "fenced"
	RowsWritten     Step = "rows-written"
	BudgetReserved  Step = "budget-reserved"
	LettersStored   Step = "letters-stored"
	PositionSaved   Step = "position-saved"
	SinkCommitted   Step = "sink-committed" // only where the bookkeeping is in another database
	Committed       Step = "committed"
	LettersSent     Step = "letters-sent"
	LettersMarked   Step = "letters-marked"
	OffsetCommitted Step = "offset-committed"
)

// The steps of a replay's transaction.
const (
	ReplayLocked    Step = "replay-locked"
	ReplayWritten   Step = "replay-written"
	ReplaySettled   Step = "replay-settled"
	ReplayCommitted Step = "replay-committed"
)

// Observer, if a test sets it before the job starts, is called at every step.
var Observer func(Step)

// Reached announces a step.
func Reached(s Step) {
	if Observer != nil {
		Observer(s)
	}
}
