package console

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/spillway/spillway/dlq"
)

// filterParameters are a filter's names in a URL.
var filterParameters = []string{"id", "status", "stage", "code", "table", "cause", "since", "until", "search", "as_of"}

// filterBody is a filter in a request's body.
type filterBody dlq.FilterText

func filterIn(query url.Values) filterBody {
	return filterBody{
		IDs: query["id"], Status: query.Get("status"), Stage: query.Get("stage"), Code: query.Get("code"), Table: query.Get("table"),
		Cause: query.Get("cause"), Since: query.Get("since"), Until: query.Get("until"), Search: query.Get("search"), AsOf: query.Get("as_of"),
	}
}

// parse is strict about what is missing, since a script's empty variable must not come to mean every letter.
func (f *filterBody) parse(queue *dlq.Queue) (dlq.Filter, error) {
	switch {
	case f == nil:
		return dlq.Filter{}, failf(http.StatusBadRequest, `The request needs a filter. "filter": {} takes every pending letter.`)
	case f.IDs != nil && len(f.IDs) == 0, slices.Contains(f.IDs, ""):
		return dlq.Filter{}, failf(http.StatusBadRequest, "The filter's list of ids is empty, or has an empty id.")
	}
	return queue.Filter(dlq.FilterText(*f))
}

// readFilter reads the filter in a URL that may also have other parameters.
func readFilter(r *request, others ...string) (dlq.Filter, url.Values, error) {
	query, err := readQuery(r, slices.Concat(filterParameters, others)...)
	if err != nil {
		return dlq.Filter{}, nil, err
	}
	filter, err := new(filterIn(query)).parse(r.job.queue)
	return filter, query, err
}
