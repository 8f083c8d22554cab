package console

import (
	"github.com/spillway/spillway/dlq"
)

func listLetters(r *request) (*dlq.Page, error) {
	filter, query, err := readFilter(r, "cursor", "limit")
	if err != nil {
		return nil, err
	}
	size, err := pageSize(query)
	if err != nil {
		return nil, err
	}
	return r.job.queue.Page(r.Context(), filter, query.Get("cursor"), size)
}

func getLetter(r *request) (*dlq.Detail, error) {
	return r.job.queue.Show(r.Context(), r.PathValue("id"))
}

func getSelection(r *request) (dlq.Selection, error) {
	filter, _, err := readFilter(r)
	if err != nil {
		return dlq.Selection{}, err
	}
	return r.job.queue.Select(r.Context(), filter)
}

func getStats(r *request) (*dlq.Stats, error) {
	filter, _, err := readFilter(r)
	if err != nil {
		return nil, err
	}
	return r.job.queue.Stats(r.Context(), filter)
}

func getTimeline(r *request) (*timeline, error) {
	query, err := readQuery(r, "range")
	if err != nil {
		return nil, err
	}
	span, err := spanNamed(query.Get("range"))
	if err != nil {
		return nil, err
	}
	return readTimeline(r.Context(), r.job.queue, dlq.FirstFailure, span)
}

type revisionBody struct {
	Revision string `json:"revision"`
}

func getRevision(r *request) (revisionBody, error) {
	revision, err := r.job.queue.Revision(r.Context())
	return revisionBody{Revision: revision}, err
}

func listActivity(r *request) (*dlq.ActivityPage, error) {
	query, err := readQuery(r, "cursor", "limit")
	if err != nil {
		return nil, err
	}
	size, err := pageSize(query)
	if err != nil {
		return nil, err
	}
	return r.job.queue.Activity(r.Context(), query.Get("cursor"), size)
}
