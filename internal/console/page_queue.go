package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/row"
)

// openCauses is how many causes show before the rest are asked for.
const openCauses = 4

type queueView struct {
	frame
	Here place
	// Mistake is what is wrong with the filter. The page then has the form and no letters.
	Mistake  string
	Revision string
	// Filter is the view's filter as the API takes it, fixed to the letters that Matching counts.
	Filter   string
	Matching int64
	Letters  []dlq.Entry
	Pager    pager
	// Whole leaves out the filter's table and cause, so that the others stay a click away. Causes leaves out the cause.
	Whole, Causes *dlq.Stats
}

func (c *Console) queuePage(w http.ResponseWriter, r *request) error {
	view := &queueView{
		frame: c.frame(r, "Error queue").inTab("queue"),
		Here:  newPlace(r.job.Path()+"/letters", r.URL.Query()),
	}
	err := view.load(r.Context())
	if err == nil {
		return render(w, r, http.StatusOK, "queue", view)
	}
	if statusOf(err) != http.StatusBadRequest {
		return err
	}
	return render(w, r, http.StatusBadRequest, "queue", &queueView{
		frame: view.frame, Here: view.Here, Mistake: err.Error(), Whole: &dlq.Stats{}, Causes: &dlq.Stats{},
	})
}

func (v *queueView) load(ctx context.Context) error {
	queue := v.Job.queue
	text := filterIn(v.Here.query)
	size, err := pageSize(v.Here.query)
	if err != nil {
		return err
	}
	// Read the revision before the letters. If they change in between, the page holds the older revision, and so tells
	// the visitor that it is out of date.
	v.Revision, err = queue.Revision(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return v.loadLetters(ctx, text, size) })
	anyCause := text
	anyCause.Cause = ""
	anyTable := anyCause
	anyTable.Table = ""
	group.Go(func() (err error) { v.Whole, err = readStats(ctx, queue, anyTable); return err })
	if text.Table != "" {
		group.Go(func() (err error) { v.Causes, err = readStats(ctx, queue, anyCause); return err })
	}
	err = group.Wait()
	v.Causes = cmp.Or(v.Causes, v.Whole)
	return err
}

// loadLetters shows only letters that it has counted, so that "select all" takes no others.
func (v *queueView) loadLetters(ctx context.Context, text filterBody, size int) error {
	queue := v.Job.queue
	filter, err := text.parse(queue)
	if err != nil {
		return err
	}
	selection, err := queue.Select(ctx, filter)
	if err != nil {
		return err
	}
	text.AsOf = selection.AsOf
	filter, err = text.parse(queue)
	if err != nil {
		return err
	}
	page, err := queue.Page(ctx, filter, v.Here.Get("cursor"), size)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(text)
	v.Filter = string(encoded)
	v.Matching = selection.Count
	v.Letters = page.Letters
	v.Pager = v.Here.pager(page.Next)
	return err
}

func readStats(ctx context.Context, queue *replay.Queue, text filterBody) (*dlq.Stats, error) {
	filter, err := text.parse(queue)
	if err != nil {
		return nil, err
	}
	return queue.Stats(ctx, filter)
}

func (v *queueView) Status() dlq.Status { return cmp.Or(dlq.Status(v.Here.Get("status")), dlq.Pending) }

// CanRetry and CanIgnore say which actions suit the letters in view.
func (v *queueView) CanRetry() bool { return v.Visitor.IsOperator() && v.Status() != dlq.Replayed }
func (v *queueView) CanIgnore() bool {
	return v.Visitor.IsOperator() && (v.Status() == dlq.Pending || v.Status() == dlq.AnyStatus)
}

func (v *queueView) Ring() []slice { return newRing(v.Whole.Tables, v.Here) }

type statusTab struct {
	Status dlq.Status
	Count  int64
	Link   string
}

func (v *queueView) Tabs() []statusTab {
	var tabs []statusTab
	var all int64
	for _, status := range []dlq.Status{dlq.Pending, dlq.Replayed, dlq.Ignored, dlq.Superseded, dlq.RolledBack} {
		letters := v.Causes.Statuses[status]
		all += letters
		if status != dlq.RolledBack || letters > 0 {
			tabs = append(tabs, statusTab{Status: status, Count: letters, Link: v.Here.With("status", string(status))})
		}
	}
	return append(tabs, statusTab{Status: dlq.AnyStatus, Count: all, Link: v.Here.With("status", string(dlq.AnyStatus))})
}

type causeView struct {
	dlq.Cause
	Link   string
	Chosen bool
	Width  length
}

type causeList struct {
	Open, Folded []causeView
	// Unfold is set when the chosen cause is among the folded.
	Unfold bool
}

func (v *queueView) CauseList() (list causeList) {
	for i, cause := range v.Causes.Causes {
		view := causeView{
			Cause: cause, Link: v.Here.Toggle("cause", cause.ID), Chosen: v.Here.Get("cause") == cause.ID,
			Width: length(max(shareOf(cause.Count, v.Causes.Total), 0.02)),
		}
		if i < openCauses {
			list.Open = append(list.Open, view)
		} else {
			list.Folded = append(list.Folded, view)
			list.Unfold = list.Unfold || view.Chosen
		}
	}
	return list
}

// choice is a drop-down filter.
type choice struct {
	Name, Chosen string
	Options      []string
}

func (v *queueView) Choices() []choice {
	choices := []choice{{Name: "table"}, {Name: "stage"}, {Name: "code"}}
	for _, table := range v.Whole.Tables {
		choices[0].Options = append(choices[0].Options, table.Table)
	}
	for stage := range row.Stage(row.Stages) {
		choices[1].Options = append(choices[1].Options, stage.String())
	}
	for _, code := range row.Codes() {
		choices[2].Options = append(choices[2].Options, string(code))
	}
	for i := range choices {
		c := &choices[i]
		c.Chosen = v.Here.Get(c.Name)
		if c.Chosen != "" && !slices.Contains(c.Options, c.Chosen) {
			c.Options = append(c.Options, c.Chosen)
		}
	}
	return choices
}

// chip is a filter in force, and the link that lifts it.
type chip struct{ Name, Value, Link string }

func (v *queueView) Chips() []chip {
	var chips []chip
	for _, name := range filterParameters {
		c := chip{Name: name, Value: v.Here.Get(name), Link: v.Here.With(name, "")}
		if c.Value == "" || name == "status" {
			continue
		}
		if ids := len(v.Here.query[name]); ids > 1 {
			c.Value = count(int64(ids), "letter")
		}
		if i := slices.IndexFunc(v.Causes.Causes,
			func(cause dlq.Cause) bool { return cause.ID == c.Value }); name == "cause" &&
			i >= 0 {
			cause := v.Causes.Causes[i]
			c.Value = string(cause.Code) + " in " + cmp.Or(cause.Field, cause.Table)
		}
		chips = append(chips, c)
	}
	return chips
}

// Unfiltered links to all the letters of the status in view.
func (v *queueView) Unfiltered() string {
	return newPlace(v.Here.path, nil).With("status", v.Here.Get("status"))
}

type hiddenField struct{ Name, Value string }

// Hidden are the parameters that the filter form has no control for, and must pass on.
func (v *queueView) Hidden() []hiddenField {
	var fields []hiddenField
	for _, name := range []string{"status", "cause", "id", "as_of", "limit"} {
		for _, value := range v.Here.query[name] {
			fields = append(fields, hiddenField{Name: name, Value: value})
		}
	}
	return fields
}
