//go:build integration

package integration_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// laggingRegistry learns schema 1 only after it has been asked for it some times, and knows no other.
func laggingRegistry(t *testing.T, misses int32) string {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/schemas/types":
			fmt.Fprint(w, `["JSON"]`)
		case r.URL.Path == "/schemas/ids/1" && asked.Add(1) > misses:
			fmt.Fprint(w, `{"schemaType":"JSON","schema":"{}"}`)
		default:
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func withSchemaID(id uint32, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + body
}

func TestASchemaThatAReplicaHasYetToLearnIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec("CREATE TABLE t (id int)")
	s.WriteJob(e2e.Job{Source: fmt.Sprintf("schema = auto, schema_registry.url = %q", laggingRegistry(t, 3))})
	s.Produce(withSchemaID(1, `{"id":1}`))
	s.Run("run").Expect(0)
	e2e.Equal(t, "rows", s.Count("t"), 1)
}

func TestAnUnknownSchemaIsNoLetterWhileAnotherRegistryIsDown(t *testing.T) {
	t.Parallel()
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer down.Close()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec("CREATE TABLE t (id int)")
	s.WriteJob(e2e.Job{
		Env:    "outage_timeout = 1s",
		Source: fmt.Sprintf("schema = auto, schema_registry.url = [%q, %q]", laggingRegistry(t, 0), down.URL),
	})
	s.Produce(withSchemaID(2, `{"id":1}`))
	s.Run("run").Expect(1, "HTTP 503", down.URL)
	e2e.Equal(t, "letters", s.Count("errors"), 0)
}
