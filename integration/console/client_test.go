//go:build integration

package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// client talks to a console that the test has started. It checks each JSON answer against the description.
type client struct {
	t         *testing.T
	process   *e2e.Process
	root, job string
	headers   map[string]string
}

func (c client) with(name, value string) client {
	headers := map[string]string{}
	maps.Copy(headers, c.headers)
	headers[name] = value
	c.headers = headers
	return c
}

func (c client) as(token string) client { return c.with("Authorization", "Bearer "+token) }

type answer struct {
	*http.Response
	t    *testing.T
	text string
}

var withoutRedirects = &http.Client{
	Timeout: e2e.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// send takes a path from the root.
func (c client) send(method, path, body string) answer {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.root+path, strings.NewReader(body))
	must(c.t, err)
	for name, value := range c.headers {
		request.Header.Set(name, value)
	}
	request.Host = c.headers["Host"]
	response, err := withoutRedirects.Do(request)
	must(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(c.t, err)
	if response.Header.Get("Content-Type") == "application/json" {
		checkAgainstDescription(c.t, response, text)
	}
	return answer{Response: response, t: c.t, text: string(text)}
}

func (c client) page(path string) answer {
	c.t.Helper()
	return c.send(http.MethodGet, path, "")
}

// get and post take a path under the job's in the API.
func (c client) get(path string) answer {
	c.t.Helper()
	return c.page("/api/v1/jobs/" + c.job + path)
}

func (c client) post(path, body string) answer {
	c.t.Helper()
	return c.send(http.MethodPost, "/api/v1/jobs/"+c.job+path, body)
}

func (a answer) expect(status int, says ...string) answer {
	a.t.Helper()
	what := a.Request.Method + " " + a.Request.URL.RequestURI()
	if a.StatusCode != status {
		a.t.Fatalf("%s: status %d, want %d\n%s", what, a.StatusCode, status, a.text)
	}
	e2e.Contains(a.t, "the answer to "+what, a.text, says...)
	return a
}

func decode[Body any](a answer, status int) (body Body) {
	a.t.Helper()
	must(a.t, json.Unmarshal([]byte(a.expect(status).text), &body))
	return body
}

type task struct {
	ID, State, Summary string
	Result             struct{ Selected, Done, Replayed, Failing int }
}

// act starts an action and waits for its end.
func (c client) act(action, body string) task {
	c.t.Helper()
	started := c.post("/"+action, body).expect(http.StatusAccepted)
	return decode[task](c.page(started.Header.Get("Location")+"?wait=60s"), http.StatusOK)
}

type letterPage struct {
	Letters []struct {
		ID string `json:"error_id"`
	}
	Next string
}

func (c client) count(query string) int {
	c.t.Helper()
	return decode[struct{ Count int }](c.get("/selection?"+query), http.StatusOK).Count
}

func (c client) firstID(query string) string {
	c.t.Helper()
	return decode[letterPage](c.get("/letters?"+query), http.StatusOK).Letters[0].ID
}

func (c client) awaitPending(want int) {
	c.t.Helper()
	e2e.Eventually(c.t, fmt.Sprint(want, " pending letters"), func() bool {
		a := c.get("/selection")
		return a.StatusCode == http.StatusOK && decode[struct{ Count int }](a, http.StatusOK).Count == want
	})
}

// activity returns the log as "who action state", newest first.
func (c client) activity() (lines []string) {
	c.t.Helper()
	type entry struct{ Who, Action, State string }
	for _, e := range decode[struct{ Actions []entry }](c.get("/activity"), http.StatusOK).Actions {
		lines = append(lines, e.Who+" "+e.Action+" "+e.State)
	}
	return lines
}
