//go:build integration

package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// expectClosed checks that every operation of the API refuses a client.
func expectClosed(t *testing.T, c client, status int) {
	t.Helper()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		for _, path := range operations(t, method) {
			c.send(method, "/api/v1"+strings.NewReplacer("{name}", c.job, "{id}", "1").Replace(path), `{"filter":{}}`).
				expect(status)
		}
	}
}

func TestTokensAndRoles(t *testing.T) {
	t.Parallel()
	stranger := serve(t, finishedJob(t, embedded(t), withTokens, 2))
	expectClosed(t, stranger, http.StatusUnauthorized)
	expectClosed(t, stranger.as(operatorToken[1:]), http.StatusUnauthorized)
	queue := "/jobs/" + stranger.job + "/letters"
	e2e.Equal(t, "the way in", stranger.page(queue).expect(http.StatusSeeOther).Header.Get("Location"),
		"/login?next="+url.QueryEscape(queue))
	expectAbsent(t, "the sign-in page", stranger.page("/login").expect(http.StatusOK).text, stranger.job)

	reader := stranger.as(readerToken)
	for _, action := range []string{"/replay", "/ignore", "/purge", "/erase", "/pause", "/resume"} {
		reader.post(action, `{"filter":{}}`).expect(http.StatusForbidden, "read-only")
	}
	expectAbsent(t, "a reader's page", reader.page(queue).expect(http.StatusOK, "Read-only", `id="export"`).text,
		`id="replay"`)
	reader.post("/export", `{"filter":{}}`).expect(http.StatusOK, "NULL_NOT_ALLOWED")

	stranger.send(http.MethodPost, "/login", "token=wrong").expect(http.StatusUnauthorized, "not one of")
	welcome := stranger.send(http.MethodPost, "/login", "next=//elsewhere.example&token="+operatorToken).
		expect(http.StatusSeeOther)
	e2e.Equal(t, "the page after signing in", welcome.Header.Get("Location"), "/")
	cookie := welcome.Cookies()[0]
	e2e.Equal(t, "the cookie is hidden from scripts", cookie.HttpOnly, true)
	expectAbsent(t, "the cookie", cookie.Value, operatorToken)
	expectClosed(t, stranger.with("Cookie", cookie.Name+"=9"+cookie.Value), http.StatusUnauthorized)
	stranger.with("Cookie", cookie.Name+"="+cookie.Value).act("ignore", `{"filter":{}}`)
	e2e.EqualList(t, "the activity", reader.activity(), "on-call ignore done", "support export done")
}

func TestOtherSitesReadAndChangeNothing(t *testing.T) {
	t.Parallel()
	api := serve(t, finishedJob(t, embedded(t), "", 2))
	queue := "/jobs/" + api.job + "/letters"
	for _, header := range [][2]string{
		{"Host", "elsewhere.example"}, {"Host", "localhost.elsewhere.example"}, {"Origin", "http://elsewhere.example"},
		{"Origin", "null"},
		{"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		foreign := api.with(header[0], header[1])
		expectClosed(t, foreign, http.StatusForbidden)
		expectAbsent(t, "the refusal", foreign.page(queue).expect(http.StatusForbidden).text, api.job)
		foreign.send(http.MethodPost, "/jobs/"+api.job+"/export", "format=csv").expect(http.StatusForbidden)
	}
	link := api.with("Sec-Fetch-Site", "cross-site").with("Sec-Fetch-Mode", "navigate")
	link.with("Sec-Fetch-Dest", "iframe").page(queue).expect(http.StatusForbidden)
	page := link.with("Sec-Fetch-Dest", "document").page(queue).expect(http.StatusOK)
	e2e.Contains(t, "the policy", page.Header.Get("Content-Security-Policy"), "default-src 'none'",
		"frame-ancestors 'none'")
	e2e.Equal(t, "pending letters", api.with("Origin", api.root).count(""), 2)
	e2e.EqualList(t, "the activity", api.activity())
}

func TestAListedHostIsLetIn(t *testing.T) {
	t.Parallel()
	api := serve(t, finishedJob(t, embedded(t), withTokens+"http.hosts = [spillway.example]", 1)).as(readerToken)
	e2e.Equal(t, "pending letters",
		api.with("Host", "Spillway.example").with("Origin", "https://spillway.example").count(""), 1)
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	t.Parallel()
	options := embedded(t)
	s := e2e.New(t, options)
	other := e2e.New(t, options)
	s.WriteJob(e2e.Job{Env: `http.listen = "0.0.0.0:0"`})
	s.Run("run").Expect(2, "needs a token")
	s.WriteJob(e2e.Job{})
	s.Run("console", "--listen", ":0").Expect(2, "needs a token")
	other.WriteJob(e2e.Job{Env: "job.name = " + s.Name})
	s.Run("console", "--listen", "0", other.JobFile).Expect(2, "are both the job")
	s.WriteJob(e2e.Job{Env: withTokens})
	other.WriteJob(e2e.Job{Env: "http.token = " + readerToken})
	s.Run("console", "--listen", "0", other.JobFile).Expect(2, "different tokens")
	e2e.Run(t, "console").Expect(2, "one job file, several")
}
