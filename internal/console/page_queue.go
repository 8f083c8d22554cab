package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/row"
)

// openCauses is how many causes show before the rest are asked for.
const openCauses = 4

// atLetters ends a link that opens the page at its list, which is below the causes.
const atLetters = "#letters"

type queueView struct {
	frame
	Here place
	// Mistake is what is wrong with the filter. The page then has the form and no letters.
	Mistake  string
	Revision string
	// Filter is the view's filter as the API takes it, fixed to the letters that Listed counts.
	Filter  string
	Letters []dlq.Entry
	Pager   pager
	// Listed has the whole filter. Causes leaves out the filter's cause, and Whole its table too, so that the others
	// stay a click away. A link from either therefore drops what it has left out.
	Listed, Causes, Whole *dlq.Stats
	// Chosen is the filter's cause. It is nil if there is none, or if no letter has it any more.
	Chosen *dlq.Cause
}

func (c *Console) queuePage(w http.ResponseWriter, r *request) error {
	view := &queueView{
		frame: c.frame(r, "Error queue").inTab("queue"),
		Here:  newPlace(r.job.Path()+"/letters", r.URL.Query()),
	}
	if strings.TrimSpace(view.Here.Get("search")) == "" {
		view.Here.query.Del("search")
	}
	err := view.load(r.Context())
	if err == nil {
		return render(w, r, http.StatusOK, "queue", view)
	}
	if statusOf(err) != http.StatusBadRequest {
		return err
	}
	return render(w, r, http.StatusBadRequest, "queue", &queueView{
		frame: view.frame, Here: view.Here, Mistake: err.Error(),
		Listed: &dlq.Stats{}, Causes: &dlq.Stats{}, Whole: &dlq.Stats{},
	})
}

func (v *queueView) load(ctx context.Context) error {
	queue := v.Job.queue
	text := v.filter()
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
	if text.Cause != "" {
		group.Go(func() (err error) { v.Causes, err = readStats(ctx, queue, anyCause); return err })
	}
	if text.Table != "" {
		group.Go(func() (err error) { v.Whole, err = readStats(ctx, queue, anyTable); return err })
	}
	err = group.Wait()
	v.Causes = cmp.Or(v.Causes, v.Listed)
	v.Whole = cmp.Or(v.Whole, v.Causes)
	return err
}

// filter reads times in UTC, in which the page shows them. It turns ages into times, so that all the page's counts and
// its actions take the same letters.
func (v *queueView) filter() filterBody {
	text := filterIn(v.Here.query)
	text.Status = string(v.Status())
	for _, bound := range []*string{&text.Since, &text.Until} {
		// The filter's own check reports a mistake.
		if moment, err := v.Job.parseTyped(*bound); err == nil && !moment.IsZero() {
			*bound = moment.Format(time.RFC3339Nano)
		}
	}
	return text
}

// loadLetters shows only letters that it has counted, so that "select all" takes no others.
func (v *queueView) loadLetters(ctx context.Context, text filterBody, size int) (err error) {
	queue := v.Job.queue
	v.Listed, err = readStats(ctx, queue, text)
	if err != nil {
		return err
	}
	text.AsOf = v.Listed.AsOf
	filter, err := text.parse(queue)
	if err != nil {
		return err
	}
	page, err := queue.Page(ctx, filter, v.Here.Get("cursor"), size)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(text)
	if err != nil {
		return err
	}
	v.Filter = string(encoded)
	v.Letters = page.Letters
	v.Pager = v.Here.pager(page.Next)
	for _, link := range []*string{&v.Pager.Newest, &v.Pager.Older} {
		if *link != "" {
			*link += atLetters
		}
	}
	return v.loadChosen(ctx)
}

// loadChosen looks beyond the other filters if it must, so that the cause keeps its name on an empty list.
func (v *queueView) loadChosen(ctx context.Context) (err error) {
	cause := v.Here.Get("cause")
	if cause == "" {
		return nil
	}
	stats := v.Listed
	if stats.Total == 0 {
		stats, err = readStats(ctx, v.Job.queue, filterBody{Cause: cause, Status: string(dlq.AnyStatus)})
	}
	if err == nil && len(stats.Causes) > 0 {
		v.Chosen = &stats.Causes[0]
	}
	return err
}

func readStats(ctx context.Context, queue *replay.Queue, text filterBody) (*dlq.Stats, error) {
	filter, err := text.parse(queue)
	if err != nil {
		return nil, err
	}
	return queue.Stats(ctx, filter)
}

// Status is the tab in view. As in the API, ids alone select letters of any status.
func (v *queueView) Status() dlq.Status {
	usual := dlq.Pending
	if v.Here.Get("id") != "" {
		usual = dlq.AnyStatus
	}
	return cmp.Or(dlq.Status(strings.ToLower(v.Here.Get("status"))), usual)
}

// Statuses is how many of the listed letters have each status, in JSON.
func (v *queueView) Statuses() (string, error) {
	counts := maps.Clone(v.Listed.Statuses)
	maps.DeleteFunc(counts, func(status dlq.Status, _ int64) bool {
		return v.Status() != dlq.AnyStatus && !strings.Contains(string(v.Status()), string(status))
	})
	encoded, err := json.Marshal(counts)
	return string(encoded), err
}

// CanReplay and CanIgnore say which actions suit the letters in view.
func (v *queueView) CanReplay() bool { return v.Visitor.IsOperator() && isReplayable(v.Status()) }
func (v *queueView) CanIgnore() bool {
	return v.Visitor.IsOperator() && (v.Status() == dlq.Pending || v.Status() == dlq.AnyStatus)
}

func (v *queueView) Ring() []slice { return newRing(v.Whole.Tables, v.Here.without("cause")) }

type statusTab struct {
	Status dlq.Status
	Count  int64
	Link   string
}

func (v *queueView) Tabs() []statusTab {
	var tabs []statusTab
	var all int64
	for _, status := range []dlq.Status{dlq.Pending, dlq.Replayed, dlq.Ignored, dlq.Superseded, dlq.RolledBack} {
		letters := v.Listed.Statuses[status]
		all += letters
		if status != dlq.RolledBack || letters > 0 {
			tabs = append(tabs, statusTab{Status: status, Count: letters, Link: v.Here.With("status", string(status))})
		}
	}
	return append(tabs, statusTab{Status: dlq.AnyStatus, Count: all, Link: v.Here.With("status", string(dlq.AnyStatus))})
}

// AllTab counts the letters that the filter would take with any status.
func (v *queueView) AllTab() statusTab {
	tabs := v.Tabs()
	return tabs[len(tabs)-1]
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
			Cause: cause, Link: v.Here.With("cause", cause.ID) + atLetters, Chosen: v.Here.Get("cause") == cause.ID,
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
	Name, Label, Chosen string
	Options             []string
}

func (v *queueView) Choices() []choice {
	choices := []choice{{Name: "table", Label: "Table"}, {Name: "stage", Label: "Stage"}, {Name: "code", Label: "Code"}}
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
type chip struct{ Name, Label, Value, Link string }

var chipLabels = map[string]string{
	"id": "Letter", "stage": "Stage", "code": "Code", "table": "Table", "cause": "Cause", "since": "Since (UTC)",
	"until": "Until (UTC)", "search": "Search", "as_of": "Counted earlier", "target": "Target table",
}

func (v *queueView) Chips() []chip {
	var chips []chip
	for _, name := range filterParameters {
		c := chip{Name: name, Label: chipLabels[name], Value: v.Here.Get(name), Link: v.Here.With(name, "") + atLetters}
		if c.Value == "" || name == "status" {
			continue
		}
		if ids := len(v.Here.query[name]); ids > 1 {
			c.Value += fmt.Sprint(" +", ids-1)
		}
		if name == "cause" && v.Chosen != nil {
			c.Value = strings.TrimSuffix(fmt.Sprint(v.Chosen.Code, " · ", v.Chosen.Table, " › ", v.Chosen.Field), " › ")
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
	for _, name := range []string{"status", "target", "cause", "id", "as_of", "limit"} {
		for _, value := range v.Here.query[name] {
			fields = append(fields, hiddenField{Name: name, Value: value})
		}
	}
	return fields
}
