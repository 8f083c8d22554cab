// Package control pauses and resumes a whole job, through its bookkeeping.
package control

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
)

// Outcome is what has come of a pause or a resume.
type Outcome struct {
	// Changed is false if the job was already as asked.
	Changed  bool     `json:"changed"`
	Message  string   `json:"message"`
	Warnings []string `json:"warnings"`
}

// resetAdvice names no flag, since the console and the API show it too.
const resetAdvice = "resume again and reset the error budgets"

// Print shows the outcome on the command line.
func (o *Outcome) Print(w io.Writer) {
	fmt.Fprintln(w, o.Message)
	for _, warning := range o.Warnings {
		fmt.Fprintln(w, "warning:", strings.Replace(warning, resetAdvice, "resume with --reset-budget", 1))
	}
}

// withState runs body in a transaction. A job that has not run gets its bookkeeping, so that it can start paused.
func withState(ctx context.Context, j *config.Job, body func(*db.Tx, store.State) error) error {
	if j.Bookkeeping.InMemory() {
		return usage.Error("a job with no SQL sink needs env.bookkeeping to be paused, as its members share nothing else")
	}
	pool, err := db.Open(j.Bookkeeping, 1, j.SeparateStore || j.Creates())
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := store.CheckPlace(ctx, pool, j.Name); err != nil {
		return err
	}
	if err := store.Create(ctx, pool); err != nil {
		return fmt.Errorf("open the bookkeeping in %s: %w", j.Bookkeeping.OwnPlace(), err)
	}
	state, err := store.Open(ctx, pool, j.Name)
	if err != nil {
		return err
	}
	return pool.InTx(ctx, func(tx *db.Tx) error { return body(tx, state) })
}

// Pause keeps every member from writing until Resume, across restarts.
func Pause(ctx context.Context, j *config.Job, who string) (*Outcome, error) {
	outcome := &Outcome{
		Message:  "paused; each member finishes its batch, and stays in the consumer group",
		Warnings: []string{},
	}
	return outcome, withState(ctx, j, func(tx *db.Tx, state store.State) error {
		changed, err := state.Pause(ctx, tx, "paused by "+who+" at "+time.Now().UTC().Format(time.RFC3339))
		if err != nil {
			return err
		}
		if !changed {
			outcome.Message = "already paused: " + state.PauseReason
			return nil
		}
		outcome.Changed = true
		_, err = state.Log(ctx, tx, dlq.Action{Who: who, Action: "pause", Outcome: "paused"})
		return err
	})
}

// Resume clears a pause or a halt, so that the row which caused it is tried again. At the cap on pending letters
// it fails with a *budget.CapError.
func Resume(ctx context.Context, j *config.Job, who string, resetBudget bool) (*Outcome, error) {
	outcome := &Outcome{Message: "resumed", Warnings: []string{}}
	return outcome, withState(ctx, j, func(tx *db.Tx, state store.State) error {
		policy, err := state.PolicyInForce(ctx, tx, j.Limits())
		if err != nil {
			return err
		}
		reason := cmp.Or(state.PauseReason, state.HaltReason)
		if reason == "" {
			outcome.Message = "the job was not paused"
		} else if err := budget.CheckCap(ctx, tx, store.Budgets{Job: j.Name}, &policy.Limits); err != nil {
			return fmt.Errorf("the job may not resume: %w", err)
		}
		if resetBudget {
			outcome.Message += "; budgets start afresh"
			outcome.Warnings = warmUps(policy)
			err = state.CloseBudgets(ctx, tx, state.BudgetGeneration)
		} else {
			outcome.Warnings, err = spentBudgets(ctx, tx, j, state, policy)
		}
		changesNothing := reason == "" && !resetBudget
		if err != nil || changesNothing {
			return err
		}
		if state.HaltReason != "" {
			outcome.Warnings = append(outcome.Warnings,
				"a process that runs only this job has exited, so start it again; one that runs several goes on by itself")
		}
		if err := state.Resume(ctx, tx); err != nil {
			return err
		}
		outcome.Changed = true
		_, err = state.Log(ctx, tx, dlq.Action{Who: who, Action: "resume", Note: reason, Outcome: outcome.Message})
		return err
	})
}

// IsResumed reports whether the bookkeeping shows that a job is not halted.
func IsResumed(ctx context.Context, j *config.Job) bool {
	if j.Bookkeeping.InMemory() {
		return false
	}
	pool, err := db.Open(j.Bookkeeping, 1, false)
	if err != nil {
		return false
	}
	defer pool.Close()
	ctx, cancel := context.WithTimeout(ctx, db.LockTimeout)
	defer cancel()
	state, err := store.Read(ctx, pool, j.Name)
	return err == nil && state.HaltReason == ""
}

// warmUps warns that a fresh ratio does not protect the job at once.
func warmUps(policy budget.Policy) []string {
	var longest int64
	for _, limit := range policy.Stages {
		if limit.MaxRatio > 0 || slices.ContainsFunc(limit.Alerts, func(a budget.Alert) bool { return a.Ratio > 0 }) {
			longest = max(longest, limit.MinRecords)
		}
	}
	if longest <= 1 {
		return []string{}
	}
	return []string{
		fmt.Sprintf("no ratio applies until max_error_ratio_min_records = %d rows have entered again", longest),
	}
}

// spentBudgets warns of each budget that has no room left.
func spentBudgets(
	ctx context.Context, q db.Querier, j *config.Job, state store.State, policy budget.Policy,
) ([]string, error) {
	standing, err := budget.ReadStanding(ctx, q, store.Budgets{Job: j.Name}, state.Identity(), j.Redis, policy)
	warnings := []string{}
	for _, refusal := range standing.Spent() {
		warnings = append(warnings, fmt.Sprintf("the budget has no room left, so the next bad row stops the job again: %s; "+
			"raise the limit, or %s", refusal, resetAdvice))
	}
	return warnings, err
}
