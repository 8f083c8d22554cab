//go:build integration

package notify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestARefusedRecipientStopsNoOtherMail(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Embedded(t), 1)
	box := newMailbox(t, "IMPLICIT")
	box.mu.Lock()
	box.refusals = map[string][]int{"gone@example.com": slices.Repeat([]int{550}, 100), "busy@example.com": {450, 450}}
	box.mu.Unlock()
	const to = `to = ["gone@example.com", "one@example.com", "busy@example.com"]`
	g.start(e2e.Job{Env: fmt.Sprintf("notify.email { %s, %s, %s }", box.keys, box.trust, to)})
	g.Run("pause").Expect(0)
	e2e.Eventually(t, "two mails", func() bool { return len(box.received()) == 2 })
	g.stop("paused")
	e2e.Contains(t, "the first mail", box.received()[0], "[one@example.com]")
	e2e.Contains(t, "the second mail", box.received()[1], "[busy@example.com]")
	delivery := g.Rows("SELECT state, error FROM spillway_deliveries WHERE channel = 'email'")[0]
	e2e.Contains(t, "the delivery", delivery, "delivered|", "gone@example.com", "550")
	g.Run("check", "--notify").Expect(1, "gone@example.com")
}

func TestAMessageThatIsNeverTakenLetsLaterOnesPass(t *testing.T) {
	t.Parallel()
	picky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m message
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil || m.Event == "paused" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer picky.Close()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(keylessTable)
	s.WriteJob(e2e.Job{Streaming: true, Env: fmt.Sprintf("notify.webhook.url = %q", picky.URL)})
	s.Produce(good)
	member := s.StartMember()
	e2e.Eventually(t, "a row", func() bool { return s.Count("t") == 1 })
	awaitStates := func(want ...string) {
		t.Helper()
		e2e.Eventually(t, fmt.Sprint("deliveries that are ", want), func() bool {
			return slices.Equal(s.Rows("SELECT state FROM spillway_deliveries ORDER BY notification_id"), want)
		})
	}
	s.Run("pause").Expect(0)
	awaitStates("pending")
	s.Run("resume").Expect(0)
	awaitStates("failed", "delivered")
	member.Stop(syscall.SIGTERM).Expect(0)
}

func TestAnErrorInsideASuccessIsAFailure(t *testing.T) {
	t.Parallel()
	answering := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Query().Get("answer"))
	}))
	defer answering.Close()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(keylessTable)
	for _, c := range []struct {
		preset, answer string
		exit           int
		says           string
	}{
		{"JSON", `{"errcode":93000}`, 1, "93000"},
		{"WECOM", `{"errcode":93000}`, 1, "the URL's key is wrong"},
		{"WECOM", `{"errcode":0}`, 0, "a test was sent"},
	} {
		s.WriteJob(
			e2e.Job{Env: fmt.Sprintf("notify.webhook { preset = %s, url = %q }", c.preset, answering.URL+"?answer="+c.answer)},
		)
		s.Run("check", "--notify").Expect(c.exit, c.says)
	}
}
