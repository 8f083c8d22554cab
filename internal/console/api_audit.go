package console

import (
	"net/http"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/usage"
)

// A verification and a trace run within their request, so they end when their client leaves.

// maxFindings is how many an answer lists.
const maxFindings = 1000

type verifyBody struct {
	Tables      []string `json:"tables"`
	Since       string   `json:"since"`
	Rate        float64  `json:"rate"`
	SkipColumns []string `json:"skip_columns"`
	Repair      bool     `json:"repair"`
}

type verifyAnswer struct {
	Summary       *audit.Summary  `json:"summary"`
	Findings      []audit.Finding `json:"findings"`
	TotalFindings int64           `json:"total_findings"`
}

func (a *verifyAnswer) add(finding audit.Finding) error {
	a.TotalFindings++
	if len(a.Findings) < maxFindings {
		a.Findings = append(a.Findings, finding)
	}
	return nil
}

func verify(w http.ResponseWriter, r *request) error {
	body, err := readJSON[verifyBody](w, r)
	if err != nil {
		return err
	}
	result := verifyAnswer{Findings: []audit.Finding{}}
	asked := audit.Request{
		Tables: body.Tables, SkipColumns: body.SkipColumns, Rate: body.Rate, Who: r.visitor.Name, Found: result.add,
	}
	asked.Since, err = dlq.ParseMoment(body.Since, r.job.Coercer)
	if err != nil {
		return usage.Errorf("since %v", err)
	}
	if body.Repair {
		asked.ConfirmRepair = func(*audit.Summary) error { return nil }
	}
	result.Summary, err = verifyAlone(r, asked)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, result)
}

// verifyAlone lets the next one begin before its own answer is sent.
func verifyAlone(r *request, asked audit.Request) (*audit.Summary, error) {
	if !r.job.verifying.TryLock() {
		return nil, errVerifying
	}
	defer r.job.verifying.Unlock()
	auditor, err := app.OpenAuditor(r.job.Job)
	if err != nil {
		return nil, err
	}
	defer auditor.Close()
	return auditor.Verify(r.Context(), asked)
}

type traceBody struct {
	Where   []string `json:"where"`
	Key     *string  `json:"key"`
	Offset  string   `json:"offset"`
	Table   string   `json:"table"`
	Since   string   `json:"since"`
	Until   string   `json:"until"`
	Explain bool     `json:"explain"`
}

func trace(w http.ResponseWriter, r *request) error {
	body, err := readJSON[traceBody](w, r)
	if err != nil {
		return err
	}
	query := audit.Query{Where: body.Where, Key: body.Key, Offset: body.Offset, Table: body.Table, Explain: body.Explain}
	query.Since, err = dlq.ParseMoment(body.Since, r.job.Coercer)
	if err != nil {
		return usage.Errorf("since %v", err)
	}
	query.Until, err = dlq.ParseMoment(body.Until, r.job.Coercer)
	if err != nil {
		return usage.Errorf("until %v", err)
	}
	auditor, err := app.OpenAuditor(r.job.Job)
	if err != nil {
		return err
	}
	defer auditor.Close()
	story, err := auditor.Trace(r.Context(), query)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, story)
}
