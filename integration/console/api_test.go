//go:build integration

package console_test

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestTheAPIEmptiesAQueue(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		emptyAQueue(t, embedded(t))
	})
	t.Run("servers", func(t *testing.T) {
		t.Parallel()
		for _, server := range testenv.SQLServers(t) {
			t.Run(server.Name, func(t *testing.T) { emptyAQueue(t, e2e.Options{SQL: server}) })
		}
	})
}

func emptyAQueue(t *testing.T, options e2e.Options) {
	s := finishedJob(t, options, "", 7)
	api := serve(t, s)
	api.page("/api/v1/jobs").expect(http.StatusOK, s.Name)
	e2e.Equal(t, "pending letters", decode[e2e.Status](api.get(""), http.StatusOK).PendingLetters, 7)
	api.get("/stats").expect(http.StatusOK, `"total":7`, `"code":"NULL_NOT_ALLOWED"`, `"field":"country"`)
	api.get("/timeline?range=30d").expect(http.StatusOK, `"count":7`)
	for _, page := range []string{"", "/letters", "/activity", "/notifications"} {
		api.page("/jobs/"+s.Name+page).expect(http.StatusOK, "</html>")
	}

	seen := map[string]bool{}
	for page := (letterPage{}); len(seen) == 0 || page.Next != ""; {
		page = decode[letterPage](api.get("/letters?limit=3&cursor="+url.QueryEscape(page.Next)), http.StatusOK)
		for _, letter := range page.Letters {
			e2e.Equal(t, "a letter was on an earlier page", seen[letter.ID], false)
			seen[letter.ID] = true
		}
	}
	e2e.Equal(t, "letters on all pages", len(seen), 7)
	exported := api.post("/export", `{"filter":{},"format":"json"}`).expect(http.StatusOK)
	e2e.Equal(t, "exported letters", strings.Count(exported.text, "\n"), 7)

	revision := api.get("/revision").text
	e2e.Equal(t, "failing again", api.act("replay", `{"filter":{}}`).Result.Failing, 7)
	e2e.Equal(t, "the revision is the same", api.get("/revision").text == revision, false)
	e2e.Equal(t, "a dry run", api.act("replay", `{"filter":{},"set":["country=DE"],"dry_run":true}`).Result.Replayed, 7)
	e2e.Equal(t, "one with a patch",
		api.act("replay", `{"filter":{},"patch":"upper('de') as country","dry_run":true}`).Result.Replayed, 7)
	e2e.Equal(t, "rows after it", s.Count("t"), 1)

	id := api.firstID("search=" + url.QueryEscape(`"id":1}`))
	api.act("replay", fmt.Sprintf(`{"filter":{"ids":[%q]},"payload":"{\"id\":9007199254740993,\"country\":\"JP\"}"}`, id))
	api.get("/letters/"+id).expect(http.StatusOK, `"status":"replayed"`, `"payload":"{\"id\":1}"`, "9007199254740993")
	e2e.Equal(t, "ignored", api.act("ignore", `{"filter":{"search":"\"id\":2}"},"reason":"a test order"}`).Result.Done, 1)
	e2e.Equal(t, "replayed", api.act("replay", `{"filter":{},"set":["country=DE"]}`).Result.Replayed, 5)
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY 1"), "0|FR", "3|DE", "4|DE", "5|DE", "6|DE", "7|DE",
		"9007199254740993|JP")
	e2e.Equal(t, "purged", api.act("purge", `{"filter":{}}`).Result.Done, 7)
	e2e.Equal(t, "letters left", api.count("status=all"), 0)
	api.get("/tasks").expect(http.StatusOK, "7 purged")
	e2e.EqualList(t, "the activity", api.activity(), "console purge done", "console replay done", "console ignore done",
		"console replay done", "console replay done", "console export done")
	e2e.Equal(t, "erased", api.act("erase", `{"filter":{"search":"\"id\":2}"}}`).Result.Done, 1)
	api.get("/tasks").expect(http.StatusOK, "1 erased", `"kind":"source_topic"`)
	api.process.Stop(syscall.SIGTERM).Expect(0)
}

func TestBadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	api := serve(t, finishedJob(t, embedded(t), "", 2))
	for query, says := range map[string]string{
		"/letters?tabel=t": "no parameter", "/letters?limit=0": "from 1 to 1000", "/letters?cursor=x": "cursor",
		"/letters?code=NOPE":  "TOO_LONG",
		"/letters?since=soon": "since", "/letters?search=%00": "must be text", "/stats?table=a&table=b": "more than once",
		"/timeline?range=1y": "range",
	} {
		api.get(query).expect(http.StatusBadRequest, says)
	}
	for body, says := range map[string]string{
		``: "needs a filter", `{"filter":{"ids":[]}}`: "empty", `{"filter":{"code":""}}`: "code is empty",
		`{"filter":{},"dryrun":true}`: "unknown field", `[]`: "JSON object",
		`{"filter":{}} {}`: "goes on", `{"filter":{},"rate":"fast"}`: "rate", `{"filter":{},"set":["country"]}`: "=",
		`{"filter":{"ids":["nope"]}}`: "no letter", `{"filter":{},"payload":"{}"}`: "exactly one id",
	} {
		api.post("/replay", body).expect(http.StatusBadRequest, says)
	}
	api.post("/replay?dry_run=true", `{"filter":{}}`).expect(http.StatusBadRequest, "no parameters")
	api.post("/purge", `{"filter":{"status":"pending"}}`).expect(http.StatusBadRequest, "never purged")
	api.post("/export", `{"filter":{},"format":"xml"}`).expect(http.StatusBadRequest, "csv or json")
	api.with("Expect", "100-continue").post("/replay", strings.Repeat(" ", 4<<20)).expect(http.StatusRequestEntityTooLarge)
	api.get("/replay").expect(http.StatusMethodNotAllowed)
	api.get("/letters/nope").expect(http.StatusNotFound)
	api.page("/api/v1/jobs/nope").expect(http.StatusNotFound)
	api.page("/jobs/"+api.job+"/letters?since=soon").expect(http.StatusBadRequest, "These filters cannot be used")
	e2e.Equal(t, "pending letters", api.count(""), 2)
	e2e.EqualList(t, "the activity", api.activity())
}

func TestASelectionKeepsOutLaterLetters(t *testing.T) {
	t.Parallel()
	s := finishedJob(t, embedded(t), "", 2)
	api := serve(t, s)
	selection := decode[struct {
		AsOf string `json:"as_of"`
	}](api.get("/selection"), http.StatusOK)
	s.Produce(`{"id":99}`)
	s.Run("run").Expect(0)
	e2e.Equal(t, "ignored", api.act("ignore", fmt.Sprintf(`{"filter":{"as_of":%q}}`, selection.AsOf)).Result.Done, 2)
	e2e.Equal(t, "pending letters", api.count(""), 1)
}

func TestASlowReplayEndsWhenCancelledOrWhenTheConsoleStops(t *testing.T) {
	t.Parallel()
	s := finishedJob(t, embedded(t), withTokens, 20)
	api := serve(t, s).as(operatorToken)
	const slow = `{"filter":{},"set":["country=DE"],"rate":0.01}`
	started := decode[task](api.post("/replay", slow), http.StatusAccepted)
	e2e.Equal(t, "the state", started.State, "running")
	api.as(readerToken).post("/tasks/"+started.ID+"/cancel", "").expect(http.StatusForbidden)
	api.post("/tasks/"+started.ID+"/cancel", "").expect(http.StatusOK)
	e2e.Equal(t, "the state", decode[task](api.get("/tasks/"+started.ID+"?wait=60s"), http.StatusOK).State, "cancelled")

	api.post("/replay", slow).expect(http.StatusAccepted)
	api.process.Stop(syscall.SIGTERM).Expect(0)
	api = serve(t, s).as(readerToken)
	e2e.EqualList(t, "the activity", api.activity(), "on-call replay cancelled", "on-call replay cancelled")
	e2e.Equal(t, "rows and pending letters", s.Count("t")+api.count(""), 21)
}

func TestAMemberServesTheConsoleAndItsProbes(t *testing.T) {
	t.Parallel()
	s, api := runShop(t, withTokens)
	stranger := api.as("").with("Host", "probe.example")
	stranger.page("/healthz").expect(http.StatusOK, "ok")
	stranger.page("/readyz").expect(http.StatusOK, "ok")
	api.post("/pause", "").expect(http.StatusOK, "paused")
	e2e.Contains(t, "the reason", s.Status().Reason, "paused by on-call")
	api.post("/resume", `{"reset_budget":true}`).expect(http.StatusOK, "resumed")
	e2e.EqualList(t, "the activity", api.activity(), "on-call resume done", "on-call pause done")

	e2e.Run(t, "console", s.JobFile, "--listen", strings.TrimPrefix(api.root, "http://")).
		Expect(1, "serve the console", "in use", "--listen")
	expectAbsent(t, "the log", api.process.Stop(syscall.SIGTERM).Expect(0).Output(), operatorToken)
}

func TestAJobWithNoDatabaseHasPagesToo(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, embedded(t))
	must(t, os.WriteFile(s.JobFile, fmt.Appendf(nil, `env { job.name = printer, job.mode = STREAMING, http.listen = 0 }
		source { Kafka { bootstrap.servers = %q, topic = %q } }
		sink { Console {} }`, s.Kafka, s.Name), 0o600))
	api := connect(t, s.StartMember(), "printer")
	e2e.Eventually(t, "the member to be ready", func() bool { return api.page("/readyz").StatusCode == http.StatusOK })
	api.page("/jobs/printer").expect(http.StatusOK, "Running")
	api.page("/jobs/printer/letters").expect(http.StatusOK, "The queue is empty")
	api.page("/jobs/printer/activity").expect(http.StatusOK)
	api.page("/jobs/printer/notifications").expect(http.StatusOK)
	api.post("/pause", "").expect(http.StatusBadRequest, "env.bookkeeping")
}

func TestAMemberThatWaitsForKafkaIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, embedded(t))
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	s.Kafka = silent.Addr().String()
	s.Exec("CREATE TABLE t (id int)")
	s.WriteJob(e2e.Job{Streaming: true, Env: withTokens + "http.listen = 0"})
	api := connect(t, s.StartMember(), s.Name)
	api.page("/healthz").expect(http.StatusOK)
	e2e.Equal(t, "a stranger's answer", api.page("/readyz").expect(http.StatusServiceUnavailable).text, "not ready\n")
	api.as(readerToken).page("/readyz").expect(http.StatusServiceUnavailable, "not ready: ")
}

func TestTheCuresThatAKeptDemoSuggestsWork(t *testing.T) {
	t.Parallel()
	api := connect(
		t,
		e2e.Start(t,
			e2e.Command{Args: []string{"demo", "--keep", "--orders", "1500"}, Env: []string{"TMPDIR=" + t.TempDir()}}),
		"demo",
	)
	for _, body := range []string{`{"filter":{"code":"FOREIGN_KEY"}}`,
		`{"filter":{"code":"NULL_NOT_ALLOWED"},"set":["country=DE"]}`,
		`{"filter":{"code":"BAD_VALUE"},"set":["ordered_at=2026-03-02"]}`} {
		if result := api.act("replay", body).Result; result.Selected == 0 || result.Replayed != result.Selected {
			t.Errorf("%s: %+v", body, result)
		}
	}
	api.process.Stop(syscall.SIGINT).Expect(0)
}
