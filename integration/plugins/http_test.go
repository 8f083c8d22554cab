//go:build integration

package plugins

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestAnHTTPServiceThatFailsStallsTheJob(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch key := strings.TrimPrefix(r.URL.Path, "/users/"); {
		case r.Header.Get("Authorization") != "Bearer header-secret":
			w.WriteHeader(http.StatusUnauthorized)
		case down.Load() && key == "private":
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprintf(w, `{"user":{"name":"name of %s"}}`, key)
		}
	}))
	defer server.Close()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(namedTable)
	lookUp := fmt.Sprintf(`Lookup {
		http { url = "%s/users/{k}?token=query-secret", headers { Authorization = "Bearer header-secret" } }
		fields = [{ name = name, from = "user.name" }]
	}`, server.URL)
	down.Store(true)
	s.Produce(keyed(`"a"`, `"private"`, `"b"`))

	s.WriteJob(e2e.Job{Env: "outage_timeout = 1s", Source: keyIsNotStored, Transform: lookUp})
	expectAbsent(t, s.Run("run").Expect(1, "still failing after outage_timeout", server.URL).Output(), "secret", "private")
	e2e.Equal(t, "what was consumed", s.Status().Consumed, 0)

	s.WriteJob(e2e.Job{Streaming: true, Source: keyIsNotStored, Transform: lookUp})
	member := s.StartMember()
	awaitOutage(t, member)
	member.Stop(syscall.SIGTERM).Expect(0)

	member = s.StartMember()
	awaitOutage(t, member)
	down.Store(false)
	awaitRows(t, s, 3)
	member.Stop(syscall.SIGTERM).Expect(0, "recovered")
	e2e.EqualList(t, "the rows", s.Rows(namedRows), "0|name of a", "1|name of private", "2|name of b")
	expectLetters(t, s)
}
