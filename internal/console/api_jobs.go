package console

import (
	"context"
	"net/http"
	"sync"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/app/control"
	"github.com/spillway/spillway/internal/app/inspect"
)

// jobReport is a job's status, or why there is none. One job's outage does not hide the others.
type jobReport struct {
	Name   string          `json:"name"`
	Status *inspect.Status `json:"status"`
	Error  string          `json:"error,omitempty"`
}

func (j *servedJob) report(ctx context.Context) jobReport {
	status, err := inspect.ReadStatus(ctx, j.Job)
	if err != nil {
		return jobReport{Name: j.Name, Error: err.Error()}
	}
	return jobReport{Name: j.Name, Status: status}
}

// askEach asks about all the jobs at once.
func askEach[Answer any](jobs []*servedJob, ask func(*servedJob) Answer) []Answer {
	answers := make([]Answer, len(jobs))
	var asking sync.WaitGroup
	for i, j := range jobs {
		asking.Go(func() { answers[i] = ask(j) })
	}
	asking.Wait()
	return answers
}

type jobsBody struct {
	Jobs     []jobReport   `json:"jobs"`
	Failures []app.Failure `json:"failures"`
}

func (c *Console) listJobs(r *request) (jobsBody, error) {
	reports := askEach(c.jobs(), func(j *servedJob) jobReport { return j.report(r.Context()) })
	return jobsBody{Jobs: reports, Failures: c.listFailures("")}, nil
}

func getStatus(r *request) (*inspect.Status, error) {
	return inspect.ReadStatus(r.Context(), r.job.Job)
}

func pause(w http.ResponseWriter, r *request) error {
	if _, err := readJSON[struct{}](w, r); err != nil {
		return err
	}
	outcome, err := control.Pause(r.Context(), r.job.Job, r.visitor.Name)
	r.job.statuses.noteChange()
	if err != nil {
		return err
	}
	return writeOutcome(w, r, outcome)
}

func writeOutcome(w http.ResponseWriter, r *request, outcome *control.Outcome) error {
	outcome.Message = r.language.Message(outcome.Message)
	for i, warning := range outcome.Warnings {
		outcome.Warnings[i] = r.language.Message(warning)
	}
	return writeJSON(w, http.StatusOK, outcome)
}

type resumeBody struct {
	ResetBudget bool `json:"reset_budget"`
}

func resume(w http.ResponseWriter, r *request) error {
	body, err := readJSON[resumeBody](w, r)
	if err != nil {
		return err
	}
	outcome, err := control.Resume(r.Context(), r.job.Job, r.visitor.Name, body.ResetBudget)
	r.job.statuses.noteChange()
	if err != nil {
		return err
	}
	return writeOutcome(w, r, outcome)
}
