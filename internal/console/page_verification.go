package console

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/usage"
)

type verificationPageView struct {
	frame
	verificationView
}

func (j *servedJob) verificationPath() string { return j.Path() + "/verification" }

func (c *Console) verificationPage(w http.ResponseWriter, r *request) error {
	latest := r.job.verification.Load()
	if latest == nil {
		return redirect(w, r, r.job.Path()+"/tables")
	}
	view := verificationPageView{frame: c.frame(r, "Verification").inTab("tables"), verificationView: latest.view()}
	return render(w, r, http.StatusOK, "verification", view)
}

func startVerification(w http.ResponseWriter, r *request) error {
	form, err := readForm(w, r)
	if err != nil {
		return err
	}
	asked := audit.Request{Tables: form["table"], Who: r.visitor.Name}
	if asked.Since, err = r.job.parseTyped(form.Get("since")); err != nil {
		return usage.Errorf("since %v", err)
	}
	if asked.Rate, err = strconv.ParseFloat(cmp.Or(form.Get("rate"), "0"), 64); err != nil || !(asked.Rate >= 0) {
		return usage.Error("The rate must be a number of rows a second.")
	}
	for column := range strings.SplitSeq(form.Get("skip_columns"), ",") {
		if column = strings.TrimSpace(column); column != "" {
			asked.SkipColumns = append(asked.SkipColumns, column)
		}
	}
	if err := r.job.verifyInBackground(asked, nil); err != nil {
		return err
	}
	return redirect(w, r, r.job.verificationPath())
}

// shownVerification returns the one that the visitor's page has shown, since a colleague may have started another.
func shownVerification(w http.ResponseWriter, r *request) (*verification, error) {
	form, err := readForm(w, r)
	if err != nil {
		return nil, err
	}
	latest := r.job.verification.Load()
	if latest == nil || latest.view().ID != form.Get("id") {
		return nil, failf(http.StatusConflict, "That is no longer the latest verification. Look at the tables again.")
	}
	return latest, nil
}

func startRepair(w http.ResponseWriter, r *request) error {
	shown, err := shownVerification(w, r)
	if err != nil {
		return err
	}
	asked := shown.request
	asked.Who = r.visitor.Name
	if err := r.job.verifyInBackground(asked, new(shown.view().Plan())); err != nil {
		return err
	}
	return redirect(w, r, r.job.verificationPath())
}

func cancelVerification(w http.ResponseWriter, r *request) error {
	shown, err := shownVerification(w, r)
	if err != nil {
		return err
	}
	shown.cancel()
	return redirect(w, r, r.job.verificationPath())
}
