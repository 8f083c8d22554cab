//go:build integration

package notify

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const hookSecret = "hush-hush"

type message struct {
	ID, Job, Event, Summary, Stage, Table, Link string
	Figures                                     struct{ Entered, Rejected, Level int }
	Causes                                      []cause
}

type cause struct {
	Stage, Code, Table, Field string
	Count                     int
}

// receiver is a JSON webhook.
type receiver struct {
	url string
	// While refusing it answers 503, and while hanging not at all. Both count as turnedAway.
	refusing, hanging atomic.Bool
	turnedAway        atomic.Int64

	test     *testing.T
	mu       sync.Mutex
	messages []message
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{test: t}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL + "/" + hookSecret
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	switch {
	case err != nil:
		return
	case r.hanging.Load():
		r.turnedAway.Add(1)
		<-request.Context().Done()
		return
	case r.refusing.Load():
		r.turnedAway.Add(1)
		http.Error(w, "cannot post to "+request.URL.Path, http.StatusServiceUnavailable)
		return
	}
	var m message
	if err := json.Unmarshal(body, &m); err != nil || strings.Contains(string(body), payload) {
		r.test.Errorf("got %s (%v), want JSON with no payload", body, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages = append(r.messages, m)
}

func (r *receiver) received() []message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

func (r *receiver) events() (events []string) {
	for _, m := range r.received() {
		events = append(events, m.Event)
	}
	return events
}

// await returns the nth message, counted from 1.
func (r *receiver) await(nth int, event string) message {
	r.test.Helper()
	e2e.Eventually(r.test, fmt.Sprintf("message %d, %s", nth, event), func() bool { return len(r.received()) >= nth })
	m := r.received()[nth-1]
	if m.Event != event {
		r.test.Fatalf("message %d is %+v, want %s", nth, m, event)
	}
	return m
}
