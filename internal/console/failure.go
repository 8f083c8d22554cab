package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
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
	// Outage means that the same request may work later.
	Outage bool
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
		title, known := failureTitles[status]
		if !known {
			title = "That did not work"
		}
		err = render(w, r, status, "failure",
			failureView{frame: c.frame(r, title), Message: cause.Error(), Outage: status == http.StatusServiceUnavailable})
	}
	if err != nil {
		c.log.Error("the console cannot show an error", "error", err, "cause", cause)
		http.Error(w, cause.Error(), status)
	}
}
