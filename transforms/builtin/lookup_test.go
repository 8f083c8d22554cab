package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

func TestLookupMistakes(t *testing.T) {
	const fields, web = `fields = [{ name = x }], `, `http.url = "http://localhost/{id}", `
	testMistakes(t, lookupSpec, []mistake{
		{fields, "needs one of the blocks"},
		{fields + web + `redis { url = "redis://localhost", key = "{id}" }`, "only one of"},
		{web + `fields = []`, "at least one field"},
		{web + `fields = [{ name = x }, { name = x }]`, "made twice"},
		{web + `fields = [{ name = x, type = int, default = many }]`, "fields[0].default"},
		{fields + `http.url = "http://localhost/{nope}"`, "nope"},
		{fields + `http.url = "http://localhost/"`, "must name a field"},
		{fields + `http.url = "http://localhost/{id"`, "a brace"},
		{fields + `http.url = "http://{name}/users"`, "cannot choose the host"},
		{fields + `http.url = "http://localhost{name}"`, "cannot choose the host"},
		{fields + `http.url = "http://{name}@localhost/"`, "cannot choose the host"},
		{fields + `http.url = "file:///{name}"`, "http:// or https://"},
		{fields + `http { url = "http://localhost/{id}", headers { A = "x\ny" } }`, "cannot carry"},
		{fields + `redis { url = "localhost", key = "{id}" }`, "not a Redis URL"},
		{fields + `redis { url = "redis://localhost", key = "{id}", pasword = x }`, "password"},
		{fields + `jdbc { url = "mysql://localhost/shop", table = p, match { id = id } }`, "not a JDBC URL"},
		{fields + `jdbc { url = "jdbc:mysql://localhost/shop", table = p, match {} }`, "at least one column"},
	})
}

// serve starts a service, and returns the options of a Lookup that fills the field x from a path of it.
func serve(t testing.TB, path string, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return fmt.Sprintf("http.url = %q, fields = [{ name = x, default = none }]\n", server.URL+path)
}

func startLookup(t *testing.T, options string) *transformtest.Job {
	job := start(t, lookupSpec, options, "")
	t.Cleanup(func() { job.Close() })
	return job
}

func TestLookupTellsABadRowFromAnOutage(t *testing.T) {
	job := startLookup(t, serve(t, "/{k}", func(w http.ResponseWriter, r *http.Request) {
		switch key := r.URL.Path[1:]; key {
		case "html":
			fmt.Fprint(w, "<p>Back soon</p>")
		case "huge":
			fmt.Fprintf(w, `{"x":%q}`, strings.Repeat("x", 1<<20))
		case "busy":
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			status, _ := strconv.Atoi(key)
			w.Header().Set("Location", "/200")
			w.WriteHeader(status)
			fmt.Fprint(w, `{"x":"found"}`)
		}
	}))
	for _, c := range []struct{ key, want string }{
		{"200", `"x":"found"`}, {"204", `"x":"none"`}, {"404", `"x":"none"`}, {"400", "RULE_ERROR"}, {"huge", "TOO_LARGE"},
		{strings.Repeat("k", 4097), "TOO_LARGE"}, {"302", "outage"}, {"401", "outage"}, {"503", "outage"}, {"html", "outage"},
		{"busy", "outage"}, {"410", "Retry-After"}, {"200", `"x":"found"`},
	} {
		rows, err := job.Run(t.Context(), fmt.Sprintf(`{"k":%q}`, c.key))
		got := fmt.Sprint(rows, err)
		if errors.As(err, new(*transforms.OutageError)) {
			got += " outage"
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%.10s: got %s, want %s", c.key, got, c.want)
		}
	}
}

func TestLookupTimesOut(t *testing.T) {
	job := startLookup(t,
		"timeout = 20ms, "+serve(t, "/{k}", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	if _, err := job.Run(t.Context(), `{"k":1}`); !errors.As(err, new(*transforms.OutageError)) ||
		!strings.Contains(err.Error(), "timeout of 20ms") {
		t.Errorf("got %v, want an outage that names the timeout", err)
	}
}

func TestAKeyStaysInItsPlaceInTheURL(t *testing.T) {
	job := startLookup(t, serve(t, "/users/{k}/name?q={k}&fixed=1", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if strings.Count(r.URL.EscapedPath(), "/") != 3 || strings.Contains(r.URL.Path, "/../") || len(query) != 2 ||
			len(query["fixed"]) != 1 ||
			r.URL.Path != "/users/"+query.Get("q")+"/name" {
			t.Errorf("the service was asked for %s", r.RequestURI)
		}
		fmt.Fprint(w, `{"x":"found"}`)
	}))
	pieces := rapid.SampledFrom(
		[]string{"a", "é", ".", "..", "/", `\`, "?", "#", "&fixed=", "%2e", "+", " ", "@", "\r\n", "{k}"},
	)
	rapid.Check(t, func(rt *rapid.T) {
		key := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(rt, "key"), "")
		quoted, _ := json.Marshal(key)
		rows, err := job.Run(t.Context(), `{"k":`+string(quoted)+`}`)
		if plain := key != "" &&
			!strings.ContainsAny(key, `./\`); err != nil ||
			plain && !strings.Contains(rows[0], "found") {
			rt.Fatalf("got %s, %v", rows, err)
		}
	})
}

func TestLookupRemembersAsItIsTold(t *testing.T) {
	for options, want := range map[string]int64{"": 2, "cache.miss_ttl = 0s": 4, "cache.ttl = 0s": 6,
		"cache.size = 0": 6} {
		var requests atomic.Int64
		job := startLookup(t, serve(t, "/{k}", func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			if r.URL.Path == "/miss" {
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(w, `{}`)
		})+options)
		for _, input := range slices.Repeat([]string{`{"k":"hit"}`, `{"k":"miss"}`}, 3) {
			if _, err := job.Run(t.Context(), input); err != nil {
				t.Fatal(err)
			}
		}
		if requests.Load() != want {
			t.Errorf("%q: %d requests, want %d", options, requests.Load(), want)
		}
	}
}

func TestLookupForgetsAfterTheLifetime(t *testing.T) {
	var version atomic.Int64
	job := startLookup(
		t,
		"cache.ttl = 10ms, "+serve(t, "/{k}",
			func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"x":%d}`, version.Add(1)) }),
	)
	for rows := []string{""}; !strings.Contains(rows[0], `"x":"2"`); {
		var err error
		rows, err = job.Run(t.Context(), `{"k":1}`)
		if err != nil {
			t.Fatal(err)
		}
	}
}

// lookupChain returns an open Lookup, and a function that runs rows through it as one batch.
func lookupChain(t testing.TB, options string) (*lookupTransform, func(...row.Row) []row.Row) {
	var decoded lookupOptions
	node, err := hocon.Parse("options", []byte(options), nil)
	if err == nil {
		_, err = hocon.Decode(node, &decoded)
	}
	transform, newErr := newLookup(decoded, transforms.Env{})
	if err = errors.Join(err, newErr); err != nil {
		t.Fatal(err)
	}
	l := transform.(*lookupTransform)
	runner := chain.New([]chain.Link{{Name: "Lookup", Transform: transform}})
	if err := l.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	var out []row.Row
	return l, func(rows ...row.Row) []row.Row {
		defer runner.EndBatch()
		if err := runner.Settle(t.Context(), func() (waiting bool) {
			out = out[:0]
			for _, in := range rows {
				var failure *chain.StepRejection
				out, failure = runner.Run(t.Context(), in, out)
				waiting = waiting || failure == chain.Waiting
			}
			return waiting
		}); err != nil {
			t.Fatal(err)
		}
		return out
	}
}

func keyedRows(count int) (rows []row.Row) {
	schema := row.NewSchema(row.Field{Name: "k"})
	for i := range count {
		rows = append(rows, row.Row{Schema: schema, Values: []row.Value{row.IntValue(int64(i))}})
	}
	return rows
}

func TestLookupBoundsItsRequestsAndItsCache(t *testing.T) {
	var running, requests atomic.Int64
	allBusy := make(chan struct{})
	l, run := lookupChain(
		t,
		"concurrency = 3, cache.size = 10, "+serve(t, "/{k}", func(w http.ResponseWriter, _ *http.Request) {
			if running.Add(1) > 3 {
				t.Error("more than 3 requests at once")
			}
			if requests.Add(1) == 3 {
				close(allBusy)
			}
			<-allBusy
			running.Add(-1)
			fmt.Fprint(w, `{}`)
		}),
	)
	out := run(slices.Repeat(keyedRows(100), 2)...)
	l.cache.CleanUp()
	if len(out) != 200 || requests.Load() != 100 || l.cache.EstimatedSize() > 10 {
		t.Errorf("%d rows, %d requests and %d keys in the cache", len(out), requests.Load(), l.cache.EstimatedSize())
	}
}

func TestACachedAnswerHasEveryFieldAndWeighsItsSize(t *testing.T) {
	large := strings.Repeat("c", 2048)
	l, run := lookupChain(t, serve(t, "/{k}", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/1" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintf(w, `{"a":"found","c":%q}`, large)
	})+`, fields = [{ name = a, default = A }, { name = b, default = B }, { name = c, default = C }]`)
	for _, batch := range []string{"fetched", "cached"} {
		out := run(keyedRows(2)...)
		got := fmt.Sprint(out[0].Values, out[1].Values)
		want := `[0 "found" "B" "` + large + `"] [1 "A" "B" "C"]`
		if got != want {
			t.Errorf("%s: got %s, want %s", batch, got, want)
		}
	}
	l.cache.CleanUp()
	if l.cache.WeightedSize() != 3+1 {
		t.Errorf("an answer of 2 KiB and a miss weigh %d", l.cache.WeightedSize())
	}
}

func TestLookupLetsChangesThrough(t *testing.T) {
	_, run := lookupChain(t, "on_miss = REJECT, "+serve(t, "/{k}", http.NotFound))
	rows := keyedRows(3)
	rows[1].Change = row.Delete
	rows[2].Change = row.UpdateAfter
	rows[2].Values[0] = row.Value{}
	if out := run(rows...); len(out) != 2 || out[0].Change != row.Delete || out[1].Values[1].Kind() != row.Absent {
		t.Errorf("got %v, want the delete, and the update with its field left out", out)
	}
}

func BenchmarkACachedLookup(b *testing.B) {
	_, run := lookupChain(b,
		serve(b, "/{k}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"x":"found"}`) }))
	rows := keyedRows(1000)
	run(rows...)
	b.ReportAllocs()
	for b.Loop() {
		run(rows...)
	}
}
