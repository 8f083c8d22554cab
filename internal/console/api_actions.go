package console

import (
	"context"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/replay"
)

// startPatience is how long an action may take to show that its request is sound, before the answer is 202 anyway.
const startPatience = 5 * time.Second

type replayBody struct {
	Filter   *filterBody `json:"filter"`
	DryRun   bool        `json:"dry_run"`
	Force    bool        `json:"force"`
	Rate     float64     `json:"rate"`
	Set      []string    `json:"set"`
	Patch    string      `json:"patch"`
	Payload  *string     `json:"payload"`
	Encoding string      `json:"encoding"`
}

func (b replayBody) payload() ([]byte, error) {
	switch {
	case b.Payload == nil:
		return nil, nil
	case b.Encoding == "" || b.Encoding == "text":
		return append([]byte{}, *b.Payload...), nil
	case b.Encoding != "base64":
		return nil, failf(http.StatusBadRequest, "The encoding must be text or base64.")
	}
	payload, err := base64.StdEncoding.DecodeString(*b.Payload)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "The payload is not base64: %v.", err)
	}
	return payload, nil
}

func (c *Console) replay(w http.ResponseWriter, r *request) error {
	body, err := readJSON[replayBody](w, r)
	if err != nil {
		return err
	}
	options := replay.Params{DryRun: body.DryRun, Force: body.Force, Rate: body.Rate, Set: body.Set, Patch: body.Patch}
	options.Payload, err = body.payload()
	if err != nil {
		return err
	}
	return c.startTask(w, r, "replay", body.Filter, func(ctx context.Context, request dlq.Request) (*dlq.Result, error) {
		return r.job.queue.Replay(ctx, request, options)
	})
}

// getFields is a POST, since a list of ids may be too long for a URL.
func getFields(w http.ResponseWriter, r *request) error {
	body, err := readJSON[selectionBody](w, r)
	if err != nil {
		return err
	}
	filter, err := body.Filter.parse(r.job.queue)
	if err != nil {
		return err
	}
	fields, err := r.job.queue.Fields(r.Context(), filter)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, fields)
}

type ignoreBody struct {
	Filter *filterBody `json:"filter"`
	Reason string      `json:"reason"`
}

func (c *Console) ignore(w http.ResponseWriter, r *request) error {
	body, err := readJSON[ignoreBody](w, r)
	if err != nil {
		return err
	}
	return c.startTask(w, r, "ignore", body.Filter, func(ctx context.Context, request dlq.Request) (*dlq.Result, error) {
		return r.job.queue.Ignore(ctx, request, body.Reason)
	})
}

type selectionBody struct {
	Filter *filterBody `json:"filter"`
}

func (c *Console) purge(w http.ResponseWriter, r *request) error {
	body, err := readJSON[selectionBody](w, r)
	if err != nil {
		return err
	}
	return c.startTask(w, r, "purge", body.Filter, r.job.queue.Purge)
}

func (c *Console) erase(w http.ResponseWriter, r *request) error {
	body, err := readJSON[selectionBody](w, r)
	if err != nil {
		return err
	}
	return c.startTask(w, r, "erase", body.Filter, r.job.queue.Erase)
}

// startTask runs an action in the background. One that fails before it has begun is an error, and leaves no task.
func (c *Console) startTask(w http.ResponseWriter, r *request, name string, selection *filterBody, act action) error {
	filter, err := selection.parse(r.job.queue)
	if err != nil {
		return err
	}
	t, err := r.job.tasks.add(r.job.lifetime, name, r.visitor.Name)
	if err != nil {
		return err
	}
	go t.run(filter, act)
	select {
	case <-t.begun:
	case <-time.After(startPatience):
	case <-t.ended:
	}
	if err := t.refusal(); err != nil {
		r.job.tasks.remove(t)
		return err
	}
	w.Header().Set("Location", apiRoot+r.job.Path()+"/tasks/"+t.id)
	return writeJSON(w, http.StatusAccepted, t.view(r.language))
}
