package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/app"
)

type jobsView struct {
	frame
	Views []jobView
	// Failures are those of files that have no job.
	Failures []app.Failure
	// Troubled counts the jobs and the files that need attention.
	Troubled int
}

func (c *Console) jobsPage(w http.ResponseWriter, r *request) error {
	jobs := c.jobs()
	failures := c.listFailures("")
	if len(jobs) == 1 && len(failures) == 0 {
		return redirect(w, r, jobs[0].Path())
	}
	view := jobsView{frame: c.frame(r, "Jobs")}
	view.Views = askEach(
		jobs,
		func(j *servedJob) jobView { return c.viewJob(r, j, j.recentStatus(r.Context()), failures) },
	)
	slices.SortFunc(view.Views, func(a, b jobView) int {
		return cmp.Or(cmp.Compare(b.trouble(), a.trouble()), strings.Compare(a.Job.Name, b.Job.Name))
	})
	view.Failures = slices.DeleteFunc(failures, func(f app.Failure) bool {
		return slices.ContainsFunc(jobs, func(j *servedJob) bool { return j.Name == f.Job })
	})
	view.Troubled = len(view.Failures)
	for _, v := range view.Views {
		if v.NeedsAttention() {
			view.Troubled++
		}
	}
	return render(w, r, http.StatusOK, "jobs", view)
}

// LagLine is the small chart in the list. It is nil until there is something to draw.
func (v jobView) LagLine() *lineChart {
	if v.Status == nil || len(v.Status.History) < 2 {
		return nil
	}
	return newLineChart(v.Status.History, lagOf)
}
