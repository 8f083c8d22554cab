package console

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/audit"
)

// shownFindings is how many a page lists.
const shownFindings = 200

var (
	errVerifying = failf(http.StatusConflict, "This console is verifying the job already. Try again when that has ended.")
	errPlanGrew  = errors.New("more rows differ now than you have confirmed, so nothing was written; look at them again")
)

// verification is one that a page has started. It goes on when the page is closed, and lives only in this process.
type verification struct {
	request audit.Request
	cancel  context.CancelFunc

	mu  sync.Mutex
	now verificationView
}

type verificationView struct {
	ID       string
	Who      string
	Started  time.Time
	Tables   []string
	IsRepair bool
	State    dlq.ActionState
	// Stage, Done and Total are its progress.
	Stage       string
	Done, Total int64
	// Findings are the first of FindingCount. Summary is nil until the end, and after most errors.
	Findings     []audit.Finding
	FindingCount int64
	Summary      *audit.Summary
	Error        string
}

// Plan is what a repair would write now.
func (v verificationView) Plan() (plan audit.Plan) {
	if v.Summary == nil || v.Summary.Repaired > 0 {
		return plan
	}
	for _, table := range v.Summary.Tables {
		plan.Inserts += table.Repairable.Inserts
		plan.Updates += table.Repairable.Updates
		plan.Deletes += table.Repairable.Deletes
	}
	return plan
}

// IsPartial reports whether a table, a row or a value could not be compared.
func (v verificationView) IsPartial() bool {
	wasRefused := func(t audit.TableSummary) bool { return t.NotVerified != "" }
	return v.Summary.Unchecked > 0 || v.Summary.HasUncomparedValues || slices.ContainsFunc(v.Summary.Tables, wasRefused)
}

func (v *verification) view() verificationView {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.now
}

func (v *verification) edit(change func(*verificationView)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change(&v.now)
}

// verifyInBackground repairs too if confirmed is not nil, but never more than that.
func (j *servedJob) verifyInBackground(request audit.Request, confirmed *audit.Plan) error {
	if !j.verifying.TryLock() {
		return errVerifying
	}
	ctx, cancel := context.WithCancel(j.lifetime)
	v := &verification{request: request, cancel: cancel, now: verificationView{
		ID: rand.Text(), Who: request.Who, Started: time.Now(), Tables: request.Tables, IsRepair: confirmed != nil,
		State: dlq.Running,
	}}
	j.verification.Store(v)
	go func() {
		defer cancel()
		summary, err := v.run(ctx, j, confirmed)
		j.statuses.noteChange()
		j.verifying.Unlock()
		v.end(summary, err, ctx.Err() != nil)
	}()
	return nil
}

func (v *verification) run(ctx context.Context, j *servedJob, confirmed *audit.Plan) (*audit.Summary, error) {
	request := v.request
	request.Progress = func(stage string, done, total int64) {
		v.edit(func(now *verificationView) { now.Stage, now.Done, now.Total = stage, done, total })
	}
	request.Found = func(finding audit.Finding) error {
		v.edit(func(now *verificationView) {
			now.FindingCount++
			if len(now.Findings) < shownFindings {
				now.Findings = append(now.Findings, finding)
			}
		})
		return nil
	}
	if confirmed != nil {
		request.ConfirmRepair = func(summary *audit.Summary) error {
			plan := verificationView{Summary: summary}.Plan()
			if plan.Inserts > confirmed.Inserts || plan.Updates > confirmed.Updates || plan.Deletes > confirmed.Deletes {
				return errPlanGrew
			}
			return nil
		}
	}
	auditor, err := app.OpenAuditor(j.Job)
	if err != nil {
		return nil, err
	}
	defer auditor.Close()
	return auditor.Verify(ctx, request)
}

func (v *verification) end(summary *audit.Summary, err error, wasCancelled bool) {
	v.edit(func(now *verificationView) {
		now.Summary = summary
		switch {
		case err == nil:
			now.State = dlq.Done
		case wasCancelled:
			now.State = dlq.Cancelled
		default:
			now.State = dlq.Failed
			now.Error = err.Error()
		}
	})
}
