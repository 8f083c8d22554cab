package chain

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spillway/spillway/row"
)

// StepRejection is why a source row left the chain. Exactly one of Rejection and Bug is set.
type StepRejection struct {
	// Plugin is the Name of the link at fault.
	Plugin    string
	Rejection *row.Rejection
	// Bug is a panic or an error that is not a rejection. Its text may quote the row.
	Bug error
	// Stack is that of a panic.
	Stack string
}

func errorFailure(plugin string, err error) *StepRejection {
	if rejection := rejectionIn(err); rejection != nil {
		// One rejection may serve many rows, so each row gets a copy that is its own to change.
		own := *rejection
		return &StepRejection{Plugin: plugin, Rejection: &own}
	}
	return &StepRejection{Plugin: plugin, Bug: err}
}

func panicFailure(plugin string, cause any) *StepRejection {
	if over, isOver := cause.(overLimit); isOver {
		return errorFailure(plugin, over.rejection)
	}
	return &StepRejection{Plugin: plugin, Bug: panicError(cause), Stack: string(debug.Stack())}
}

// panicError does not wrap its cause: a panic is a bug even when its value is a rejection.
func panicError(cause any) error { return fmt.Errorf("panic: %v", cause) }

// failed is err != nil, except that a nil *row.Rejection returned as an error is a success.
func failed(err error) bool {
	return err != nil && err != (*row.Rejection)(nil) //nolint:errorlint // Wrapping a nil rejection is a bug.
}

func rejectionIn(err error) *row.Rejection {
	rejection, _ := errors.AsType[*row.Rejection](err)
	return rejection
}
