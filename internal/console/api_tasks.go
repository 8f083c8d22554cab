package console

import (
	"net/http"
	"time"
)

const maxWait = time.Minute

type tasksBody struct {
	Tasks []taskView `json:"tasks"`
}

func listTasks(r *request) (tasksBody, error) {
	return tasksBody{Tasks: r.job.tasks.views(r.language)}, nil
}

func getTask(r *request) (taskView, error) {
	query, err := readQuery(r, "wait")
	if err != nil {
		return taskView{}, err
	}
	var wait time.Duration
	if query.Has("wait") {
		wait, err = time.ParseDuration(query.Get("wait"))
		if err != nil || wait < 0 || wait > maxWait {
			return taskView{}, failf(http.StatusBadRequest, "The wait must be a duration from 0s to 60s.")
		}
	}
	t, err := r.job.tasks.find(r.PathValue("id"))
	if err != nil {
		return taskView{}, err
	}
	t.await(r.Context(), wait)
	return t.view(r.language), nil
}

// cancelTask lets those who may only read stop their own exports.
func cancelTask(r *request) (taskView, error) {
	t, err := r.job.tasks.find(r.PathValue("id"))
	if err != nil {
		return taskView{}, err
	}
	if t.who != r.visitor.Name {
		if err := r.visitor.require(operator); err != nil {
			return taskView{}, err
		}
	}
	t.cancel()
	t.await(r.Context(), startPatience)
	return t.view(r.language), nil
}
