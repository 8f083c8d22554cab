package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/store"
)

// pacePoints is about how many a line of the overview has.
const pacePoints = 120

type overview struct {
	frame
	View    jobView
	Spans   []span
	Span    span
	Ledger  []ledgerPart
	Budgets []budgetView

	// The charts are nil if there is nothing to draw, and ChartError says why if they could not be read.
	Errors     *barChart
	Speed, Lag *lineChart
	ChartError string
}

type budgetView struct {
	inspect.Budget
	Gauges []gauge
}

// Span is the window in words, or empty.
func (b budgetView) Span() string {
	if b.WindowMillis == 0 {
		return ""
	}
	return "last " + budget.Spell(b.Window())
}

func (c *Console) overviewPage(w http.ResponseWriter, r *request) error {
	s, err := spanNamed(r.URL.Query().Get("range"))
	if err != nil {
		return err
	}
	view := overview{
		frame: c.frame(r, "Overview").inTab("overview"),
		View:  c.viewJob(r, r.job, r.job.currentStatus(r.Context()), c.listFailures("")),
		Spans: spans,
		Span:  s,
	}
	if view.View.HasCounts() && !view.View.IsOverdue {
		view.Ledger = ledgerParts(view.View.Status)
		for _, b := range view.View.Status.Budgets {
			view.Budgets = append(view.Budgets, budgetView{Budget: b, Gauges: gaugesOf(b)})
		}
		if err := view.drawCharts(r.Context(), r.job); err != nil {
			view.ChartError = err.Error()
		}
	}
	return render(w, r, http.StatusOK, "overview", view)
}

func (v *overview) drawCharts(ctx context.Context, j *servedJob) error {
	letters, err := readTimeline(ctx, j.queue, dlq.LastFailure, v.Span) // so that each bar equals the list that it opens
	if err != nil {
		return err
	}
	samples, err := inspect.ReadSamples(ctx, j.Job, letters.Buckets[0].Start)
	if err != nil {
		return err
	}
	now := v.View.Status.Now()
	samples = append(slices.DeleteFunc(samples, func(s store.Sample) bool { return !s.At.Before(now.At) }), now)

	v.Errors = newBarChart(letters, v.Span, j.Path()+"/letters")
	// Under mode = LOG a rejected row makes no letter.
	rejections := newRejectionChart(rejectionTimeline(samples, letters, v.Span), v.Span)
	logs := slices.ContainsFunc(j.Handlers[:], func(h dlq.Handler) bool { return h.Mode == dlq.Log })
	if logs || v.Errors.Total == 0 && rejections.Total > 0 {
		v.Errors = rejections
	}

	if v.View.Status.Lag == nil || v.View.Status.State == inspect.Stopped {
		samples = samples[:len(samples)-1]
	}
	if len(samples) > 1 {
		points := inspect.Points(samples, max(now.At.Sub(samples[0].At)/pacePoints, time.Second))
		v.Speed = newLineChart(points, speedOf)
		v.Lag = newLineChart(points, lagOf)
	}
	return nil
}

// rejectionTimeline has the steps of another. The rows that were rejected after a sample count at that sample's time.
func rejectionTimeline(samples []store.Sample, like *timeline, s span) *timeline {
	line := &timeline{StepSeconds: like.StepSeconds, Buckets: slices.Clone(like.Buckets)}
	for i := range line.Buckets {
		line.Buckets[i].Count = 0
	}
	for i := 1; i < len(samples); i++ {
		step := int(samples[i-1].At.Sub(line.Buckets[0].Start) / s.step)
		line.Buckets[min(max(step, 0), s.steps-1)].Count += max(samples[i].Rejected-samples[i-1].Rejected, 0)
	}
	return line
}
