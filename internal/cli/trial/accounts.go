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

func (a *accounts) add(f fate) {
	switch {
	case f.window != "":
	case f.verdict == written:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Written: 1})
	case f.verdict == filtered:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Filtered: 1})
	case f.verdict == rejected:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Rejected: 1})
	}
	if a.stop != nil {
		return
	}
	if f.verdict == failed {
		a.stop = fmt.Errorf("the job would fail at line %d, in transform %s; on_panic = REJECT would make the row a dead letter", f.line, f.plugin)
	} else if reason := a.halt(f); reason != "" {
		a.stop = &processor.HaltError{Reason: fmt.Sprintf("the job would stop at line %d: %s", f.line, reason)}
	}
}

// halt counts a row against the budgets, and returns why it stops the job, if it does.
func (a *accounts) halt(f fate) string {
	if f.verdict == rejected && a.job.Handlers[f.Reached].Mode == dlq.Disable {
		return fmt.Sprintf("a bad row, and %s_error_handler has mode = DISABLE", strings.ToLower(f.Reached.String()))
	}
	if refusal := a.budgets.Add(f.Table, f.Reached, f.verdict == rejected); refusal != nil {
		return refusal.String()
	}
	return ""
}
