package trial

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/processor"
)

// accounts counts source rows, and finds the first that would stop a job whose budgets are fresh.
type accounts struct {
	job     *config.Job
	ledger  offsets.Ledger
	budgets budget.Standing
	stop    error
}

func newAccounts(j *config.Job) accounts {
	return accounts{job: j, budgets: budget.Standing{Policy: budget.Policy{Limits: j.Limits()}}}
}

func (a *accounts) add(o outcome) {
	switch {
	case o.window != "":
	case o.verdict == written:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Written: 1})
	case o.verdict == filtered:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Filtered: 1})
	case o.verdict == rejected:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Rejected: 1})
	}
	if a.stop != nil {
		return
	}
	if o.verdict == failed {
		a.stop = fmt.Errorf(
			"the job would fail at line %d, in transform %s; on_panic = REJECT would make the row a dead letter", o.line,
			o.plugin)
	} else if reason := a.halt(o); reason != "" {
		a.stop = &processor.HaltError{Reason: fmt.Sprintf("the job would stop at line %d: %s", o.line, reason)}
	}
}

// halt counts a row against the budgets, and returns why it stops the job, if it does.
func (a *accounts) halt(o outcome) string {
	if o.verdict == rejected && a.job.Handlers[o.Reached].Mode == dlq.Disable {
		return fmt.Sprintf("a bad row, and %s_error_handler has mode = DISABLE", strings.ToLower(o.Reached.String()))
	}
	if refusal := a.budgets.Add(o.Table, o.Reached, o.verdict == rejected); refusal != nil {
		return refusal.String()
	}
	return ""
}
