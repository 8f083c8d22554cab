package registry

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

func TestManyUnknownIDsShareTheirWaits(t *testing.T) {
	var requests atomic.Int32
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		http.Error(w, notFound, http.StatusNotFound)
	})
	const ids, polls = 200, 2
	client := connect(t, Config{URLs: []string{url}, ReplicaLag: polls * pollInterval})
	now := time.Now()
	client.cache.now = func() time.Time { return now }
	expectRequests := func(id uint32, want int32) {
		t.Helper()
		requests.Store(0)
		_, err := client.Schema(t.Context(), id)
		if !errors.Is(err, ErrUnknownID) || requests.Load() != want {
			t.Fatalf("id %d: %v after %d requests, want %d", id, err, requests.Load(), want)
		}
	}
	for id := range uint32(ids) {
		if id < savedWaits {
			expectRequests(id, 1+polls)
		} else {
			expectRequests(id, 1)
		}
	}
	now = now.Add(unknownFor + refillFactor*polls*pollInterval)
	expectRequests(0, 1) // it has had its wait
	expectRequests(ids, 1+polls)
}
