package registry

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

const notFound = `{"error_code":40403,"message":"Schema not found"}`

func connect(t *testing.T, c Config) *Client {
	t.Helper()
	client, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestOnlyTheRegistrysOwnWordMakesAnIDUnknown(t *testing.T) {
	for _, c := range []struct {
		status  int
		body    string
		unknown bool
	}{
		{404, notFound, true},
		{404, "<html>no route for hunter2</html>", false},
		{404, `{"error_code":404,"message":"HTTP 404 Not Found"}`, false},
		{401, `{"error_code":401,"message":"hunter2 is wrong"}`, false},
		{403, notFound, false},
		{503, "", false},
		{200, "<html>log in</html>", false},
		{200, "{}", false},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = w.Write([]byte(c.body))
		})
		client := connect(t, Config{URLs: []string{strings.Replace(url, "//", "//me:hunter2@", 1)}})
		_, err := client.Schema(t.Context(), 1)
		if err == nil || errors.Is(err, ErrUnknownID) != c.unknown ||
			strings.Contains(fmt.Sprintf("%v %+v", err, client), "hunter2") {
			t.Errorf("%d %s: %v", c.status, c.body, err)
		}
		if err := client.Ping(t.Context()); (err == nil) != c.unknown {
			t.Errorf("%d %s: the ping gives %v", c.status, c.body, err)
		}
	}
}

func TestAnyFailurePassesOnToTheNextURL(t *testing.T) {
	sound := srfake.New()
	t.Cleanup(sound.Close)
	for status, body := range map[int]string{503: "no upstream", 404: notFound, 200: "<html>log in</html>"} {
		sick := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = w.Write([]byte(body))
		})
		client := connect(t, Config{URLs: []string{sick, sound.URL()}})
		id, registering := client.RegisterAvro(t.Context(), "s", `"long"`)
		_, reading := client.Schema(t.Context(), id)
		if err := errors.Join(client.Ping(t.Context()), registering, reading); err != nil {
			t.Errorf("after %d: %v", status, err)
		}
		if _, err := client.Schema(t.Context(), id+1); err == nil || errors.Is(err, ErrUnknownID) != (status == 404) {
			t.Errorf("an unknown id after %d: %v", status, err)
		}
	}
}

func TestASlowRegistryIsAnOutage(t *testing.T) {
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := connect(t, Config{URLs: []string{url}, Timeout: time.Millisecond}).Schema(t.Context(), 1)
	if err == nil || errors.Is(err, ErrUnknownID) {
		t.Error(err)
	}
}

func TestSchemasAreKeptAndUnknownIDsBriefly(t *testing.T) {
	var requests atomic.Int32
	client := connect(t, Config{URLs: []string{serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/schemas/ids/1" {
			_, _ = w.Write([]byte(`{"schema":"\"int\""}`))
		} else {
			http.Error(w, notFound, http.StatusNotFound)
		}
	})}})
	now := time.Now()
	client.cache.now = func() time.Time { return now }
	for _, want := range []int32{2, 3} {
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				schema, err := client.Schema(t.Context(), 1)
				if _, unknown := client.Schema(t.Context(), 2); err != nil || schema.Text != `"int"` ||
					!errors.Is(unknown, ErrUnknownID) {
					t.Error(schema, err, unknown)
				}
			})
		}
		callers.Wait()
		if requests.Load() != want {
			t.Errorf("%d requests, not %d", requests.Load(), want)
		}
		now = now.Add(unknownFor)
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	c := newCache()
	large := &Schema{Text: strings.Repeat(" ", 1<<20)}
	for id := range uint32(3 * maxCached) {
		c.put(FrameID(id), large)
		c.put(FrameID(id), nil)
	}
	if c.schemas.EstimatedSize() > maxCachedBytes>>20 || c.unknownAt.EstimatedSize() > maxCached {
		t.Errorf("%d schemas and %d unknown ids", c.schemas.EstimatedSize(), c.unknownAt.EstimatedSize())
	}
}

func TestReferencesComeOnceAndInOrder(t *testing.T) {
	fake := srfake.New()
	defer fake.Close()
	refer := func(subject string) sr.SchemaReference {
		return sr.SchemaReference{Name: subject, Subject: subject, Version: 1}
	}
	fake.SeedSchema("a", 1, 1, sr.Schema{Schema: `"int"`})
	fake.SeedSchema("b", 1, 2, sr.Schema{Schema: `"long"`, References: []sr.SchemaReference{refer("a")}})
	fake.SeedSchema("c", 1, 3, sr.Schema{Schema: `"null"`, References: []sr.SchemaReference{refer("b"), refer("a")}})
	schema, err := connect(t, Config{URLs: []string{fake.URL()}}).Schema(t.Context(), 3)
	if err != nil || !slices.Equal(schema.References, []Reference{{"a", `"int"`}, {"b", `"long"`}}) {
		t.Error(schema, err)
	}
}

func TestRegisterAvro(t *testing.T) {
	fake := srfake.New()
	defer fake.Close()
	client := connect(t, Config{URLs: []string{fake.URL()}})
	id, err := client.RegisterAvro(t.Context(), "letters-value", `"string"`)
	again, _ := client.RegisterAvro(t.Context(), "letters-value", `"string"`)
	if stored, _ := fake.GetSchema("letters-value", 1); err != nil || id != again || stored.ID != int(id) {
		t.Error(id, again, stored, err)
	}
}

func TestLogins(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "me:p@ss" && r.Header.Get("Authorization") != "Bearer t" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte(`["AVRO"]`))
	})
	for _, c := range []Config{
		{URLs: []string{url}, User: "me", Password: "p@ss"},
		{URLs: []string{url}, Token: "t"},
		{URLs: []string{strings.Replace(url, "//", "//me:p%40ss@", 1)}},
	} {
		if err := connect(t, c).Ping(t.Context()); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
	err := connect(t, Config{URLs: []string{url}}).Ping(t.Context())
	if err == nil || !strings.Contains(err.Error(), "401") {
		t.Error(err)
	}
}

func TestTLSChecksTheServer(t *testing.T) {
	server := httptest.NewTLSServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("[]")) }),
	)
	defer server.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(server.Certificate())
	for _, config := range []*tls.Config{nil, {RootCAs: trusted}} {
		err := connect(t, Config{URLs: []string{server.URL}, TLS: config}).Ping(t.Context())
		if (err == nil) != (config != nil) {
			t.Error(err)
		}
	}
}
