package console

import (
	"net/http"

	"github.com/spillway/spillway/dlq"
)

type activityView struct {
	frame
	Actions []dlq.Action
	Pager   pager
}

func (c *Console) activityPage(w http.ResponseWriter, r *request) error {
	here := newPlace(r.job.Path()+"/activity", r.URL.Query())
	page, err := r.job.queue.Activity(r.Context(), here.Get("cursor"), defaultPageSize)
	if err != nil {
		return err
	}
	return render(w, r, http.StatusOK, "activity", activityView{
		frame: c.frame(r, "Activity").inTab("activity"), Actions: page.Actions, Pager: here.pager(page.Next),
	})
}
