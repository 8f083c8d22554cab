package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/replay"
)

// filterParameters are a filter's names in a URL.
var filterParameters = []string{
	"id", "status", "stage", "code", "table", "target", "cause", "since", "until", "search", "as_of",
}

// filterBody is a filter in a request's body.
type filterBody dlq.FilterText

// UnmarshalJSON refuses a part that is given and empty, which would otherwise select more than was meant.
func (f *filterBody) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var parts map[string]json.RawMessage
	if err := cmp.Or(decoder.Decode((*dlq.FilterText)(f)), json.Unmarshal(text, &parts)); err != nil {
		return err
	}
	for name, value := range parts {
		if string(value) == `""` || string(value) == "null" {
			return fmt.Errorf("the filter's %s is empty; leave it out to take any", name)
		}
	}
	return nil
}

func filterIn(query url.Values) filterBody {
	return filterBody{
		IDs:    query["id"],
		Status: query.Get("status"),
		Stage:  query.Get("stage"),
		Code:   query.Get("code"),
		Table:  query.Get("table"),
		Target: query.Get("target"),
		Cause:  query.Get("cause"),
		Since:  query.Get("since"),
		Until:  query.Get("until"),
		Search: query.Get("search"),
		AsOf:   query.Get("as_of"),
	}
}

// parse refuses a filter that is missing or empty. A script with an unset variable must not select every letter by
// accident.
func (f *filterBody) parse(queue *replay.Queue) (dlq.Filter, error) {
	switch {
	case f == nil:
		return dlq.Filter{}, failf(http.StatusBadRequest,
			`The request needs a filter. "filter": {} takes every pending letter.`)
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
