package console

import (
	"context"
	"net/http"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/app/inspect"
)

// jobView is all that is shown of one job. Chart is nil if the letters could not be counted.
type jobView struct {
	jobReport
	Job        *servedJob
	CanAct     bool
	Span       span
	Chart      *barChart
	ChartError string
	Ledger     []ledgerPart
	Budgets    []budgetView
}

type budgetView struct {
	inspect.Budget
	Gauges []gauge
}

// Span is the window in words, or empty.
func (b budgetView) Span() string {
	if b.WindowMillis == 0 {
		return ""
	}
	return "last " + budget.Spell(b.Window())
}

func viewJob(ctx context.Context, j *servedJob, v visitor, s span) jobView {
	view := jobView{jobReport: j.report(ctx), Job: j, CanAct: v.IsOperator(), Span: s}
	if view.Status == nil || view.Status.Ledger == nil {
		return view
	}
	view.Ledger = ledgerParts(view.Status)
	for _, b := range view.Status.Budgets {
		view.Budgets = append(view.Budgets, budgetView{Budget: b, Gauges: gaugesOf(b)})
	}
	if line, err := readTimeline(ctx, j.queue, s); err != nil {
		view.ChartError = err.Error()
	} else {
		view.Chart = newBarChart(line, s, j.Path()+"/letters")
	}
	return view
}

type jobsView struct {
	frame
	Views    []jobView
	Failures []app.Failure
}

func (c *Console) jobsPage(w http.ResponseWriter, r *request) error {
	jobs := c.jobs()
	failures := c.listFailures("")
	if len(jobs) == 1 && len(failures) == 0 {
		return redirect(w, r, jobs[0].Path())
	}
	s, err := spanNamed("")
	if err != nil {
		return err
	}
	views := askEach(jobs, func(j *servedJob) jobView { return viewJob(r.Context(), j, r.visitor, s) })
	return render(w, r, http.StatusOK, "jobs", jobsView{frame: c.frame(r, "Jobs"), Views: views, Failures: failures})
}

type overview struct {
	frame
	View     jobView
	Spans    []span
	Failures []app.Failure
}

func (c *Console) overviewPage(w http.ResponseWriter, r *request) error {
	s, err := spanNamed(r.URL.Query().Get("range"))
	if err != nil {
		return err
	}
	return render(w, r, http.StatusOK, "overview", overview{
		frame: c.frame(r, "Overview").inTab("overview"), View: viewJob(r.Context(), r.job, r.visitor, s), Spans: spans,
		Failures: c.listFailures(r.job.Name),
	})
}
