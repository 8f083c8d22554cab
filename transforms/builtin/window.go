package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var windowSpec = transforms.Spec[windowOptions]{
	Name:    "Window",
	Summary: "Groups rows into windows of time, and emits the totals of each group when its window closes.",
	New:     newWindow,
	Examples: []transforms.Example{
		{
			Summary: "A row within the allowed lateness goes into its window, and nothing comes out yet",
			Options: `key_field = user, time_field = at, size = 5m, allowed_lateness = 1m, aggregates = [{ function = COUNT, as = orders }]`,
			Earlier: []string{`{"user":"bo","at":"2026-01-01T10:05:59Z"}`},
			Input:   `{"user":"ann","at":"2026-01-01T10:04:00Z"}`,
		},
		{
			Summary:   "The window closes when any row of the partition is past the allowed lateness",
			Options:   `key_field = user, time_field = at, size = 5m, allowed_lateness = 1m, aggregates = [{ function = COUNT, as = orders }]`,
			Earlier:   []string{`{"user":"bo","at":"2026-01-01T10:06:00Z"}`},
			Input:     `{"user":"ann","at":"2026-01-01T10:04:00Z"}`,
			Rejection: "RULE_ERROR: the row is late: its window has closed",
		},
	},
}

type windowOptions struct {
	stateOptions
	TimeField  string        `key:"time_field" help:"the field with the row's time. By default, the timestamp of the Kafka message is used"`
	Size       time.Duration `key:"size" required:"true" min:"1ms" max:"366d" help:"the length of a window"`
	Lateness   time.Duration `key:"allowed_lateness" min:"0s" max:"366d" help:"how long a window waits for late rows, measured by the times of the partition's rows. By default it does not wait"`
	Idle       time.Duration `key:"idle_timeout" min:"0s" help:"the windows of a partition close after it has had no message for this long. The default is size plus allowed_lateness"`
	MaxAhead   time.Duration `key:"max_ahead" default:"1d" min:"0s" help:"a row whose time is further in the future than this is rejected, because it would close the windows of all other rows"`
	GroupBy    []string      `key:"group_by" help:"the fields to group by. They must include key_field, which is also the default"`
	Aggregates []aggregate   `key:"aggregates" required:"true" help:"a list with one block for each total"`
	Start      string        `key:"start_field" default:"window_start" help:"the new field for the start of the window"`
	End        string        `key:"end_field" default:"window_end" help:"the new field for the end of the window. A row with exactly this time belongs to the next window"`
}

type windows struct {
	stateful
	options windowOptions
	coercer row.Coercer
	// untyped is a total's shape with no types for the fields of its group. typed gets those of the first input that is
	// bound, which in every process is the same one, at start.
	untyped *row.Schema
	typed   *atomic.Pointer[row.Schema]
}

// window is one group's, as it is stored. It goes by names, so that it outlasts a change to the options.
type window struct {
	Table  string                     `json:"table"`
	Start  int64                      `json:"start"`
	End    int64                      `json:"end"`
	Groups map[string]json.RawMessage `json:"groups"`
	Totals map[string]string          `json:"totals"`
}

func newWindow(options windowOptions, env transforms.Env) (transforms.Transform, error) {
	if len(options.GroupBy) == 0 {
		options.GroupBy = []string{options.KeyField}
	} else if !slices.Contains(options.GroupBy, options.KeyField) {
		return nil, badOption("group_by", "must include key_field, %s, since each partition has its own windows",
			options.KeyField)
	}
	names := append(namesOf("group_by", options.GroupBy), fieldName{"start_field", options.Start},
		fieldName{"end_field", options.End})
	fields := make([]row.Field, len(options.GroupBy))
	for i, name := range options.GroupBy {
		fields[i].Name = name
	}
	fields = append(fields, row.Field{Name: options.Start, Type: instantType},
		row.Field{Name: options.End, Type: instantType})
	for i := range options.Aggregates {
		key := fmt.Sprintf("aggregates[%d]", i)
		field, err := options.Aggregates[i].complete(key)
		if err != nil {
			return nil, err
		}
		names = append(names, fieldName{key, field.Name})
		fields = append(fields, field)
	}
	return windows{
		options.keep(0),
		options,
		env.Coercer,
		row.NewSchema(fields...),
		new(atomic.Pointer[row.Schema]),
	}, checkOutputs(names)
}

func (w windows) TotalShape() *row.Schema { return cmp.Or(w.typed.Load(), w.untyped) }

// shapeFor returns the shape of the totals of some groups.
func (w windows) shapeFor(groups []input) *row.Schema {
	fields := make([]row.Field, w.untyped.Len())
	for i := range fields {
		fields[i] = w.untyped.Field(i)
		if i < len(groups) {
			fields[i].Type = groups[i].Type
		}
	}
	shape := row.NewSchema(fields...)
	w.typed.CompareAndSwap(nil, shape)
	if !reflect.DeepEqual(shape, w.typed.Load()) {
		return w.untyped
	}
	return w.typed.Load()
}

// withTypes leaves a total as it is if a group does not fit, as one from before a change to the job may not.
func (w windows) withTypes(total row.Row) row.Row {
	typed := row.Row{Schema: w.TotalShape(), Values: slices.Clone(total.Values), Table: total.Table}
	for i := range w.options.GroupBy {
		var misfit *row.Rejection
		typed.Values[i], misfit = w.coercer.To(total.Values[i], typed.Schema.Field(i).Type)
		if misfit != nil {
			return total
		}
	}
	return typed
}

func (w windows) IdleTimeout() time.Duration {
	return cmp.Or(w.options.Idle, w.options.Size+w.options.Lateness)
}

func (w windows) Total(stored []byte) (row.Row, error) {
	var closed window
	if err := json.Unmarshal(stored, &closed); err != nil {
		return row.Row{}, err
	}
	var values []row.Value
	for _, name := range w.options.GroupBy {
		value, err := row.ParseJSON(cmp.Or(string(closed.Groups[name]), "null"))
		if err != nil {
			return row.Row{}, err
		}
		values = append(values, value)
	}
	values = append(values, row.InstantValue(time.UnixMilli(closed.Start)), row.InstantValue(time.UnixMilli(closed.End)))
	for _, a := range w.options.Aggregates {
		values = append(values, a.value(closed.Totals[a.As]))
	}
	return w.withTypes(row.Row{Schema: w.untyped, Values: values, Table: closed.Table}), nil
}

// windowStep is a windows bound to a shape.
type windowStep struct {
	windows
	clock eventTime
	// amounts follows the aggregates.
	groups, amounts []input
}

func (w windows) Bind(in *row.Schema) (transforms.Step, error) {
	clock, clockErr := findEventTime(w.options.TimeField, in, w.coercer)
	groups, err := findAll(namesOf("group_by", w.options.GroupBy), in)
	f := windowStep{windows: w, clock: clock, groups: groups, amounts: make([]input, len(w.options.Aggregates))}
	for i, a := range w.options.Aggregates {
		if a.Field != "" && err == nil {
			f.amounts[i], err = fieldName{fmt.Sprintf("aggregates[%d].field", i), a.Field}.find(in)
		}
	}
	return transforms.Step{Output: w.shapeFor(groups), Apply: f.fold}, cmp.Or(clockErr, err)
}

func (f windowStep) fold(_ context.Context, in row.Row, out transforms.Emitter) error {
	at, rejection := f.clock.of(in, out)
	rejection = cmp.Or(insertsOnly(in, "Window"), rejection)
	if rejection != nil {
		return rejection
	}
	state := out.Windows()
	size := f.options.Size.Milliseconds()
	start := at - (at%size+size)%size
	switch {
	case at > time.Now().Add(f.options.MaxAhead).UnixMilli():
		return row.Reject(row.RuleError, f.clock.name(), "the row's time is more than max_ahead in the future")
	case start+size <= state.Watermark():
		return row.Reject(row.RuleError, f.clock.name(), "the row is late: its window has closed")
	}
	span := strconv.FormatInt(start, 10) + "+" + strconv.FormatInt(size, 10)
	item := span + strconv.Quote(in.Table) + itemOf(in, f.groups)
	open := window{
		Table:  in.Table,
		Start:  start,
		End:    start + size,
		Groups: map[string]json.RawMessage{},
		Totals: map[string]string{},
	}
	for i, group := range f.groups {
		open.Groups[f.options.GroupBy[i]] = in.At(group.position).AppendJSON(nil)
	}
	_, err := recall(state, item, &open)
	for i := 0; i < len(f.amounts) && err == nil; i++ {
		a := f.options.Aggregates[i]
		open.Totals[a.As], err = a.add(open.Totals[a.As], in, f.amounts[i], f.coercer)
	}
	if err != nil {
		return err
	}
	stored, err := json.Marshal(open)
	state.Fold(item, stored, open.End, at-f.options.Lateness.Milliseconds())
	return err
}
