package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/console/i18n"
)

// Limits on one job's tasks in this process. The activity log is their lasting record.
const (
	maxRunningTasks = 4
	maxKeptTasks    = 50
)

// action is one of the queue's operations on a selection.
type action func(context.Context, dlq.Request) (*dlq.Result, error)

// task is an action that can be watched and cancelled.
type task struct {
	id, action, who string
	started         time.Time
	ctx             context.Context
	cancel          context.CancelFunc
	// begun closes at the first word of progress.
	begun, ended chan struct{}

	mu     sync.Mutex
	state  dlq.ActionState
	result *dlq.Result
	err    error
}

type taskView struct {
	ID      string          `json:"id"`
	Action  string          `json:"action"`
	Who     string          `json:"who"`
	Started time.Time       `json:"started"`
	State   dlq.ActionState `json:"state"`
	Summary string          `json:"summary"`
	Error   string          `json:"error,omitempty"`
	Result  *dlq.Result     `json:"result"`
}

func (t *task) run(filter dlq.Filter, act action) {
	defer close(t.ended)
	defer t.cancel()
	begin := sync.OnceFunc(func() { close(t.begun) })
	result, err := act(t.ctx, dlq.Request{Filter: filter, Who: t.who, Progress: func(progress dlq.Result) {
		t.mu.Lock()
		t.result = &progress
		t.mu.Unlock()
		begin()
	}})

	t.mu.Lock()
	defer t.mu.Unlock()
	if result != nil {
		t.result = result
	}
	switch {
	case result != nil && result.Cancelled, err != nil && t.ctx.Err() != nil:
		t.state = dlq.Cancelled
	case err != nil:
		t.state = dlq.Failed
		t.err = err
	default:
		t.state = dlq.Done
	}
}

// refusal returns the error of a task that failed before it touched a letter.
func (t *task) refusal() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.result != nil && t.result.Done > 0 {
		return nil
	}
	return t.err
}

func (t *task) view(language i18n.Language) taskView {
	t.mu.Lock()
	defer t.mu.Unlock()
	view := taskView{ID: t.id, Action: t.action, Who: t.who, Started: t.started, State: t.state}
	if t.result != nil {
		view.Summary = language.Message(t.result.Summary())
		view.Result = new(*t.result)
		view.Result.Problems = slices.Clone(t.result.Problems)
		for i, problem := range view.Result.Problems {
			// A problem with a code has the row's own error, which stays as it is.
			if problem.Code == "" {
				view.Result.Problems[i].Message = language.Message(problem.Message)
			}
		}
	}
	if t.err != nil {
		view.Error = language.Message(t.err.Error())
	}
	return view
}

func (t *task) isRunning() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state == dlq.Running
}

func (t *task) await(ctx context.Context, atMost time.Duration) {
	select {
	case <-t.ended:
	case <-time.After(atMost):
	case <-ctx.Done():
	}
}

// taskList is a job's running and recent tasks, newest first.
type taskList struct {
	mu     sync.Mutex
	tasks  []*task
	closed bool
}

// add returns a task that the caller must run.
func (l *taskList) add(ctx context.Context, action, who string) (*task, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, failf(http.StatusServiceUnavailable, "The console is shutting down.")
	}
	var running, ended int
	l.tasks = slices.DeleteFunc(l.tasks, func(t *task) bool {
		if t.isRunning() {
			running++
			return false
		}
		ended++
		return ended > maxKeptTasks
	})
	if running >= maxRunningTasks {
		return nil, failf(http.StatusTooManyRequests, "This job has %d actions running. Wait for one to end, or cancel it.",
			running)
	}
	t := &task{
		id: strings.ToLower(rand.Text()), action: action, who: who, started: time.Now().UTC().Truncate(time.Millisecond),
		begun: make(chan struct{}), ended: make(chan struct{}), state: dlq.Running,
	}
	t.ctx, t.cancel = context.WithCancel(ctx)
	l.tasks = slices.Insert(l.tasks, 0, t)
	return t, nil
}

func (l *taskList) remove(unwanted *task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks = slices.DeleteFunc(l.tasks, func(t *task) bool { return t == unwanted })
}

func (l *taskList) find(id string) (*task, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.tasks, func(t *task) bool { return t.id == id })
	if i < 0 {
		return nil, failf(http.StatusNotFound, "This process knows of no such task. The activity log has what came of it.")
	}
	return l.tasks[i], nil
}

// views leaves out the previews, which are large.
func (l *taskList) views(language i18n.Language) []taskView {
	l.mu.Lock()
	defer l.mu.Unlock()
	views := make([]taskView, len(l.tasks))
	for i, t := range l.tasks {
		views[i] = t.view(language)
		if result := views[i].Result; result != nil {
			result.Previews = nil
		}
	}
	return views
}

// close refuses new tasks, and waits for those that there are.
func (l *taskList) close() {
	l.mu.Lock()
	l.closed = true
	tasks := slices.Clone(l.tasks)
	l.mu.Unlock()
	for _, t := range tasks {
		<-t.ended
	}
}
