//go:build integration

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

type verifyAnswer struct {
	Summary  struct{ Checked, Missing, Different, Repaired int }
	Findings []struct{ Finding string }
	Total    int `json:"total_findings"`
}

// loadedJob has written some rows to the table t, and then filtered the id -1 and rejected the id -2.
func loadedJob(t *testing.T, env string, rows int) *e2e.Sandbox {
	t.Helper()
	s := e2e.New(t, embedded(t))
	s.Exec("CREATE TABLE t (id bigint PRIMARY KEY, country varchar(2) NOT NULL)")
	s.WriteJob(e2e.Job{Env: env, Transform: `Sql { query = "select * from dual where id <> -1" }`})
	var messages []string
	for id := range rows {
		messages = append(messages, fmt.Sprintf(`{"id":%d,"country":"FR"}`, id))
	}
	s.Produce(append(messages, `{"id":-1,"country":"FR"}`, `{"id":-2}`)...)
	s.Run("run").Expect(0)
	return s
}

func TestTheAPIVerifiesAndRepairs(t *testing.T) {
	t.Parallel()
	const rows = 1100
	s := loadedJob(t, withTokens, rows)
	api := serve(t, s).as(operatorToken)
	api.as(readerToken).post("/verify", "").expect(http.StatusForbidden, "read-only")
	api.post("/verify", `{"since":"soon"}`).expect(http.StatusBadRequest, "since must be")
	api.post("/verify", `{"rate":-1}`).expect(http.StatusBadRequest, "rate must be")
	api.post("/verify", `{"tables":["nowhere"]}`).expect(http.StatusBadRequest, "nowhere")
	api.get("").expect(http.StatusOK, `"verifications":[]`)
	api.post("/verify", "").expect(http.StatusOK, `"checked":1100`, `"findings":[]`)

	s.Exec("UPDATE t SET country = 'fr' WHERE id = 7")
	api.post("/verify", `{"tables":["t"],"since":"1h"}`).expect(http.StatusOK, `"total_findings":1`,
		`"key":{"id":"7"},"columns":[{"column":"country","expected":"FR","stored":"fr"}]`)
	api.post("/verify", `{"skip_columns":["country"]}`).expect(http.StatusOK, `"total_findings":0`)

	s.Exec("DELETE FROM t WHERE id >= 50")
	found := decode[verifyAnswer](api.post("/verify", "{}"), http.StatusOK)
	e2e.Equal(t, "the findings that are listed", len(found.Findings), 1000)
	e2e.Equal(t, "all findings", found.Total, 1051)
	e2e.Equal(t, "rows, with no repair asked for", s.Count("t"), 50)

	s.Produce(`{"id":-1}`)
	s.Run("run").Expect(0)
	status := decode[e2e.Status](api.get(""), http.StatusOK)
	e2e.Equal(t, "verified tables", len(status.Verifications), 1)
	e2e.Equal(t, "differences", status.Verifications[0].Differences, 1051)
	e2e.EqualList(t, "verified up to", status.Verifications[0].UpTo, e2e.NextOffset{Topic: s.Name, Offset: rows + 2})
	e2e.Equal(t, "reasons", len(status.FilterCounts), 1)
	e2e.Equal(t, "filtered rows", status.FilterCounts[0].Rows, 2)
	e2e.Contains(t, "the status", strings.Join(strings.Fields(s.Run("status").Expect(0).Stdout), " "),
		"BECAUSE 2 transform 1 (Sql): WHERE id <> -1 is not true", "Z 1,051 1 "+s.Name+" 0:1102")

	repaired := decode[verifyAnswer](api.post("/verify", `{"repair":true}`), http.StatusOK)
	e2e.Equal(t, "repaired rows", repaired.Summary.Repaired, 1051)
	e2e.Equal(t, "rows after the repair", len(s.Rows("SELECT id FROM t WHERE country = 'FR'")), rows)
	e2e.Equal(t, "differences after the repair", s.Status().Verifications[0].Differences, 0)
	e2e.EqualList(t, "the activity", api.activity(), "on-call repair done")
	activity := "/jobs/" + s.Name + "/activity"
	api.page(activity).expect(http.StatusOK, "<b>Repair</b>", "rows repaired")
	s.Exec("UPDATE spillway_activity SET state = 'running', outcome = '', done = 500") // as it was on the way
	api.page(activity).expect(http.StatusOK, "500 of 1,051 rows")
}

func TestOneVerificationAtATimeUntilItsClientLeaves(t *testing.T) {
	t.Parallel()
	api := serve(t, loadedJob(t, "", 500))
	ctx, leave := context.WithTimeout(t.Context(), e2e.Patience)
	defer leave()
	// At this rate, the one that is let in would take a quarter of an hour.
	statuses := make(chan string, 2)
	for range cap(statuses) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, api.root+"/api/v1/jobs/"+api.job+"/verify",
			strings.NewReader(`{"rate":1}`))
		must(t, err)
		go func() {
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				statuses <- err.Error()
				return
			}
			defer response.Body.Close()
			statuses <- response.Status
		}()
	}
	e2e.Equal(t, "the first answer", <-statuses, "409 Conflict")
	api.post("/verify", "").expect(http.StatusConflict, "verifying the job already")
	api.post("/trace", `{"where":["id=1"]}`).expect(http.StatusOK)
	leave()
	e2e.Eventually(t, "another to be let in", func() bool { return api.post("/verify", "").StatusCode == http.StatusOK })
}

func TestTheAPITraces(t *testing.T) {
	t.Parallel()
	s := loadedJob(t, withTokens, 3)
	s.Exec("UPDATE t SET country = 'DE' WHERE id = 2")
	api := serve(t, s).as(operatorToken)
	api.as(readerToken).post("/trace", `{"where":["id=1"]}`).expect(http.StatusForbidden, "read-only")
	for body, says := range map[string]string{
		`{}`:                             "say which rows",
		`{"where":["id"]}`:               "FIELD=VALUE",
		`{"offset":"1"}`:                 "PARTITION:OFFSET",
		`{"offset":"0:1","since":"x"}`:   "since must be",
		`{"offset":"0:1","until":"x"}`:   "until must be",
		`{"offset":"0:1","repair":true}`: "unknown field",
	} {
		api.post("/trace", body).expect(http.StatusBadRequest, says)
	}
	for body, says := range map[string][]string{
		`{"where":["id=1"],"explain":true}`: {`"outcome":"written"`, `"agreement":"agrees"`, `"transform 1 (Sql)"`},
		`{"offset":"0:2"}`:                  {`"agreement":"different"`, `"stored":"DE"`},
		`{"where":["id=-1"],"since":"1h"}`:  {`"outcome":"filtered"`, "is not true"},
		`{"where":["id=-2"]}`:               {`"outcome":"rejected"`, `"error_id":"` + api.firstID("") + `"`},
		`{"where":["id=1"],"until":"1h"}`:   {`"events":[]`},
		`{"key":"nobody"}`:                  {`"events":[]`},
	} {
		api.post("/trace", body).expect(http.StatusOK, says...)
	}
}

func TestTheConsoleShowsWhatTheJobFindsByItself(t *testing.T) {
	t.Parallel()
	s := loadedJob(t, "", 3)
	s.Exec("DELETE FROM t WHERE id = 2")
	s.WriteJob(e2e.Job{
		Streaming: true, Env: "http.listen = 0, verify.every = 1s",
		Transform: `Sql { query = "select * from dual where id <> -1" }`,
	})
	api := connect(t, s.StartMember(), s.Name)
	e2e.Eventually(t, "the notification", func() bool {
		return strings.Contains(api.get("/notifications").text, `"event":"differs"`)
	})
	api.page("/jobs/"+s.Name+"/activity").expect(http.StatusOK, "<b>Verify</b><small>the job</small>", "1 missing",
		"<code>spillway verify</code>")
}
