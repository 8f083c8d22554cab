package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/usage"
)

// failure is a refusal that knows its HTTP status.
type failure struct {
	status  int
	message string
}

func (f *failure) Error() string { return f.message }

func failf(status int, format string, args ...any) error {
	return &failure{status: status, message: fmt.Sprintf(format, args...)}
}

// statusOf returns the HTTP status for an error. One that is not the request's fault is taken to be an outage.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*failure](err); ok {
		return refusal.status
	}
	switch {
	case errors.As(err, new(*throttledError)):
		return http.StatusTooManyRequests
	case errors.Is(err, dlq.ErrNoLetter):
		return http.StatusNotFound
	case errors.As(err, new(usage.Error)):
		return http.StatusBadRequest
	case errors.As(err, new(*budget.CapError)):
		return http.StatusConflict
	default:
		return http.StatusServiceUnavailable
	}
}

func setRetryAfter(w http.ResponseWriter, err error) {
	if throttled, ok := errors.AsType[*throttledError](err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(throttled.seconds))
	}
}

type errorBody struct {
	Error string `json:"error"`
}

type failureView struct {
	frame
	Message string
	// MayPass means that the same request may work later, and Outages has the failing server if that is known.
	MayPass bool
	Outages retry.Outages
}

var failureTitles = map[int]string{
	http.StatusNotFound:           "Not found",
	http.StatusForbidden:          "Not allowed",
	http.StatusServiceUnavailable: "One of the job's servers is failing",
}

// fail answers the API in JSON, and a person with a page.
func (c *Console) fail(w http.ResponseWriter, r *request, cause error) {
	status := statusOf(cause)
	setRetryAfter(w, cause)
	var err error
	switch {
	case isAPI(r.Request):
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="Spillway"`)
		}
		err = writeJSON(w, status, errorBody{Error: r.language.Message(cause.Error())})
	case status == http.StatusUnauthorized:
		err = redirect(w, r, "/login?next="+url.QueryEscape(r.URL.RequestURI()))
	default:
		err = render(w, r, status, "failure", c.viewFailure(r, status, cause))
	}
	if err != nil {
		c.log.Error("the console cannot show an error", "error", err, "cause", cause)
		http.Error(w, cause.Error(), status)
	}
}

func (c *Console) viewFailure(r *request, status int, cause error) failureView {
	view := failureView{
		frame:   c.frame(r, cmp.Or(failureTitles[status], "That did not work")),
		Message: cause.Error(),
		MayPass: status == http.StatusServiceUnavailable && r.Method == http.MethodGet,
	}
	if view.MayPass && r.job != nil {
		view.Outages = c.outagesBehind(r.job, cause)
	}
	return view
}

// outagesBehind returns nil unless a request has failed because a server is down.
func (c *Console) outagesBehind(j *servedJob, cause error) retry.Outages {
	if retry.ServerOf(cause) == "" {
		return nil
	}
	j.startReading(time.Now().Add(-listRefresh))
	known := j.statuses.snapshot()
	if inspect.IsRefusal(known.Err) {
		return nil
	}
	return c.withOwnOutages(j, known.Outages.With(inspect.OutageOf(cause)))
}
