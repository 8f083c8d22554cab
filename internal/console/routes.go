package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/console/i18n"
	"github.com/spillway/spillway/internal/retry"
)

const (
	apiRoot = "/api/v1"
	// readTimeout is how long the servers get to answer a GET. Actions take as long as they need.
	readTimeout = 90 * time.Second
)

// request is one that has passed the checks of its origin and its token.
type request struct {
	*http.Request
	visitor  visitor
	language i18n.Language
	// job is the one that the path names, if any.
	job *servedJob
}

type route struct {
	method, path string
	needs        role
	serve        func(http.ResponseWriter, *request) error
}

// apiRoutes are under apiRoot. openapi.yaml describes each.
func (c *Console) apiRoutes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "/openapi.yaml", reader, serveOpenAPI},
		{get, "/jobs", reader, answer(c.listJobs)},
		{get, "/jobs/{name}", reader, answer(getStatus)},
		{get, "/jobs/{name}/tables", reader, answer(listTables)},
		{post, "/jobs/{name}/pause", operator, pause},
		{post, "/jobs/{name}/resume", operator, resume},
		{post, "/jobs/{name}/verify", operator, verify},
		{post, "/jobs/{name}/trace", operator, trace},
		{get, "/jobs/{name}/letters", reader, answer(listLetters)},
		{get, "/jobs/{name}/letters/{id}", reader, answer(getLetter)},
		{get, "/jobs/{name}/selection", reader, answer(getSelection)},
		{get, "/jobs/{name}/stats", reader, answer(getStats)},
		{get, "/jobs/{name}/timeline", reader, answer(getTimeline)},
		{get, "/jobs/{name}/revision", reader, answer(getRevision)},
		{get, "/jobs/{name}/activity", reader, answer(listActivity)},
		{get, "/jobs/{name}/notifications", reader, answer(listNotifications)},
		{post, "/jobs/{name}/fields", reader, getFields},
		{post, "/jobs/{name}/export", reader, export},
		{post, "/jobs/{name}/replay", operator, c.replay},
		{post, "/jobs/{name}/ignore", operator, c.ignore},
		{post, "/jobs/{name}/purge", operator, c.purge},
		{post, "/jobs/{name}/erase", operator, c.erase},
		{get, "/jobs/{name}/tasks", reader, answer(listTasks)},
		{get, "/jobs/{name}/tasks/{id}", reader, answer(getTask)},
		{post, "/jobs/{name}/tasks/{id}/cancel", reader, answer(cancelTask)},
	}
}

func (c *Console) pageRoutes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "/assets/translations.js", stranger, serveTranslations},
		{get, "/assets/{file}", stranger, serveAsset},
		{get, "/login", stranger, c.loginPage},
		{post, "/login", stranger, c.login},
		{post, "/logout", stranger, c.logout},
		{get, metricsPath, reader, c.serveMetrics},
		{get, "/{$}", reader, c.jobsPage},
		{get, "/jobs/{name}", reader, c.overviewPage},
		{get, "/jobs/{name}/tables", reader, c.tablesPage},
		{get, "/jobs/{name}/verification", operator, c.verificationPage},
		{post, "/jobs/{name}/verification", operator, startVerification},
		{post, "/jobs/{name}/verification/repair", operator, startRepair},
		{post, "/jobs/{name}/verification/cancel", operator, cancelVerification},
		{get, "/jobs/{name}/trace", operator, c.tracePage},
		{post, "/jobs/{name}/trace", operator, c.tracePage},
		{get, "/jobs/{name}/letters", reader, c.queuePage},
		{get, "/jobs/{name}/letters/{id}", reader, c.letterPage},
		{get, "/jobs/{name}/letters/{id}/detail", reader, c.letterDetail},
		{post, "/jobs/{name}/export", reader, exportForm},
		{get, "/jobs/{name}/activity", reader, c.activityPage},
		{get, "/jobs/{name}/notifications", reader, c.notificationsPage},
	}
}

func (c *Console) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range c.apiRoutes() {
		mux.Handle(route.method+" "+apiRoot+route.path, c.protected(route))
	}
	for _, route := range c.pageRoutes() {
		mux.Handle(route.method+" "+route.path, c.protected(route))
	}
	mux.Handle("/",
		c.protected(route{needs: reader, serve: func(w http.ResponseWriter, r *request) error { return noRoute(mux, w, r) }}))
	// Probes come with no token and under any name.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", c.readiness)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setProtectiveHeaders(w.Header())
		mux.ServeHTTP(w, r)
	})
}

func (c *Console) protected(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, plain *http.Request) {
		ctx, cancel := context.WithCancelCause(plain.Context())
		defer cancel(nil)
		if plain.Method == http.MethodGet {
			var stop context.CancelFunc
			ctx, stop = context.WithTimeout(ctx, readTimeout)
			defer stop()
		}
		r := &request{Request: plain.WithContext(ctx), language: languageOf(plain)}
		err := c.admit(r, route.needs)
		if r.job != nil {
			defer context.AfterFunc(r.job.lifetime, func() { cancel(nil) })()
		}
		if r.job != nil && plain.Method == http.MethodGet {
			go r.job.watchDatabase(ctx, cancel)
		}
		if err == nil {
			err = route.serve(w, r)
		}
		if hung := context.Cause(ctx); err != nil && retry.ServerOf(hung) != "" {
			err = hung
		}
		if err != nil {
			c.fail(w, r, err)
		}
	}
}

// admit fills in a request's visitor and job.
func (c *Console) admit(r *request, needs role) error {
	if err := c.origins.check(r.Request); err != nil {
		return err
	}
	if strings.HasPrefix(r.URL.Path, "/assets/") && needs == stranger {
		return nil // the same for everyone, so not worth a query for the session
	}
	var err error
	r.visitor, err = c.identify(r.Request)
	if err != nil {
		return err
	}
	if err := r.visitor.require(needs); err != nil {
		return err
	}
	if name := r.PathValue("name"); name != "" {
		jobs := c.jobs()
		i := slices.IndexFunc(jobs, func(j *servedJob) bool { return j.Name == name })
		if i < 0 {
			return failf(http.StatusNotFound, "This console has no job named %q.", name)
		}
		r.job = jobs[i]
	}
	return nil
}

// noRoute tells a wrong method from a wrong path.
func noRoute(mux *http.ServeMux, w http.ResponseWriter, r *request) error {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			w.Header().Set("Allow", method)
			return failf(http.StatusMethodNotAllowed, "This address takes %s.", method)
		}
	}
	return failf(http.StatusNotFound, "There is nothing at this address.")
}

// readiness gives its reason, which may name servers, only to those who could read it in the status.
func (c *Console) readiness(w http.ResponseWriter, r *http.Request) {
	var err error
	if c.ready != nil {
		err = c.ready()
	}
	switch {
	case err == nil:
		fmt.Fprintln(w, "ok")
	case c.admit(&request{Request: r}, reader) == nil:
		http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
	default:
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	}
}

func isAPI(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/api/") || r.URL.Path == metricsPath
}
