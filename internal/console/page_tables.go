package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/app/inspect"
)

// shownTables keeps the page of a large mirror small. Its search box finds the others.
const shownTables = 200

type tablesBody struct {
	Tables []inspect.Target `json:"tables"`
}

func listTables(r *request) (tablesBody, error) {
	targets, err := inspect.ReadTargets(r.Context(), r.job.Job)
	return tablesBody{Tables: targets}, err
}

type tablesView struct {
	frame
	Search string
	Tables []inspect.Target
	// Matching counts the tables that match the search, shown or not.
	Matching int
	// Verification is nil unless a page of this console has started one, and the visitor may see it.
	Verification *verificationView
}

// LettersOf links to a table's pending letters.
func (v tablesView) LettersOf(table string) string {
	return v.Job.Path() + "/letters?" + url.Values{"target": {table}}.Encode()
}

func (c *Console) tablesPage(w http.ResponseWriter, r *request) error {
	targets, err := inspect.ReadTargets(r.Context(), r.job.Job)
	if err != nil {
		return err
	}
	view := tablesView{frame: c.frame(r, "Tables").inTab("tables"), Search: strings.TrimSpace(r.URL.Query().Get("search"))}
	targets = slices.DeleteFunc(targets, func(t inspect.Target) bool {
		return !strings.Contains(strings.ToLower(t.Table), strings.ToLower(view.Search))
	})
	view.Matching = len(targets)
	view.Tables = targets[:min(len(targets), shownTables)]
	if latest := r.job.verification.Load(); latest != nil && r.visitor.IsOperator() {
		view.Verification = new(latest.view())
	}
	return render(w, r, http.StatusOK, "tables", view)
}
