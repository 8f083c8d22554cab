package console

import (
	"errors"
	"net/http"
	"strings"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/usage"
)

// traceView has neither a Story nor a Mistake until something is searched for.
type traceView struct {
	frame
	// By is where, key or offset.
	By, Text, Table, Since string
	Story                  *audit.Story
	Mistake                string
	Outages                retry.Outages
}

// tracePage takes its search by POST, so that a person's data is in no URL.
func (c *Console) tracePage(w http.ResponseWriter, r *request) error {
	view := traceView{frame: c.frame(r, "Find a row").inTab("trace"), By: "where"}
	if r.Method != http.MethodPost {
		return render(w, r, http.StatusOK, "trace", view)
	}
	form, err := readForm(w, r)
	if err != nil {
		return err
	}
	view.By = form.Get("by")
	view.Text = strings.TrimSpace(form.Get("text"))
	view.Table = strings.TrimSpace(form.Get("table"))
	view.Since = strings.TrimSpace(form.Get("since"))
	view.Story, err = view.search(r)
	if err == nil {
		return render(w, r, http.StatusOK, "trace", view)
	}
	view.Outages = c.outagesBehind(r.job, err)
	switch {
	case errors.As(err, new(usage.Error)):
		view.Mistake = err.Error()
		view.Outages = nil
	case view.Outages == nil:
		view.Mistake = "The search has failed: " + err.Error()
	}
	return render(w, r, statusOf(err), "trace", view)
}

func (v *traceView) search(r *request) (*audit.Story, error) {
	query := audit.Query{Table: v.Table, Explain: true}
	switch {
	case v.By == "key":
		query.Key = &v.Text
	case v.By == "offset":
		query.Offset = v.Text
	case !strings.Contains(v.Text, "="):
		return nil, usage.Error("Write a field and its value, such as `id=4711`. Or search by the message's key.")
	default:
		query.Where = []string{v.Text}
	}
	var err error
	if query.Since, err = r.job.parseTyped(v.Since); err != nil {
		return nil, usage.Errorf("since %v", err)
	}
	auditor, err := app.OpenAuditor(r.job.Job)
	if err != nil {
		return nil, err
	}
	defer auditor.Close()
	return auditor.Trace(r.Context(), query)
}
