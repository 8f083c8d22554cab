package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/replay"
)

const (
	maxForm = 1 << 20
	// maxBody leaves room for a payload's escapes or its base64.
	maxBody = 2*replay.MaxPayload + maxForm

	defaultPageSize = 50
	maxPageSize     = 1000
)

// answer makes a handler of a function that returns the JSON body.
func answer[Body any](read func(*request) (Body, error)) func(http.ResponseWriter, *request) error {
	return func(w http.ResponseWriter, r *request) error {
		body, err := read(r)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, body)
	}
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	send(w, status, "application/json", append(text, '\n'))
	return nil
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has left needs no answer
}

func readBody(w http.ResponseWriter, r *request, limit int64) ([]byte, error) {
	tooLarge := failf(http.StatusRequestEntityTooLarge, "The request's body is over the limit of %d bytes.", limit)
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, tooLarge
	} else if err != nil {
		return nil, failf(http.StatusBadRequest, "The request's body was cut short: %v.", err)
	}
	return body, nil
}

// readJSON refuses what it does not know, because a misspelt filter or dry_run would do more than was meant.
// No body is an empty object.
func readJSON[Body any](w http.ResponseWriter, r *request) (body Body, err error) {
	if _, err := readQuery(r); err != nil {
		return body, err
	}
	text, err := readBody(w, r, maxBody)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return body, err
	}
	if !utf8.Valid(text) {
		return body, failf(http.StatusBadRequest, "The request's body is not UTF-8.")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return body, failf(http.StatusBadRequest, "The request's body must be a JSON object.")
		}
		return body, failf(http.StatusBadRequest, "In the request's body, %s cannot be this %s.", wrong.Field, wrong.Value)
	} else if err != nil {
		return body, failf(http.StatusBadRequest, "The request's body is not the JSON that this takes: %s.",
			strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return body, failf(http.StatusBadRequest, "The request's body goes on after its JSON object.")
	}
	return body, nil
}

func readForm(w http.ResponseWriter, r *request) (url.Values, error) {
	text, err := readBody(w, r, maxForm)
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(string(text))
	if err != nil {
		return nil, failf(http.StatusBadRequest, "The form is not URL-encoded.")
	}
	return form, nil
}

// readQuery refuses a parameter that is not among the known ones, or is repeated. Only id may be.
func readQuery(r *request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "The query is not URL-encoded: %v.", err)
	}
	for name, values := range query {
		switch {
		case len(known) == 0:
			return nil, failf(http.StatusBadRequest, "This takes no parameters in the URL, and was given %q.", name)
		case !slices.Contains(known, name):
			return nil, failf(http.StatusBadRequest, "There is no parameter %q. This takes %s.", name, strings.Join(known, ", "))
		case len(values) > 1 && name != "id":
			return nil, failf(http.StatusBadRequest, "The parameter %s is given more than once.", name)
		}
	}
	return query, nil
}

func pageSize(query url.Values) (int, error) {
	if query.Get("limit") == "" {
		return defaultPageSize, nil
	}
	size, err := strconv.Atoi(query.Get("limit"))
	if err != nil || size < 1 || size > maxPageSize {
		return 0, failf(http.StatusBadRequest, "The limit must be from 1 to %d.", maxPageSize)
	}
	return size, nil
}
