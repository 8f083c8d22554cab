package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// Fields are the names that a repair of a selection is likely to set. They are taken from a sample of its letters.
type Fields struct {
	// AtFault are those that the errors name, and Others are the rest of the source rows.
	AtFault []string `json:"at_fault"`
	Others  []string `json:"others"`
}

// Fields returns those of a selection.
func (q *Queue) Fields(ctx context.Context, f dlq.Filter) (Fields, error) {
	letters, err := q.Sample(ctx, f)
	if err != nil {
		return Fields{}, err
	}
	return q.fieldsOf(ctx, letters)
}

func (q *Queue) fieldsOf(ctx context.Context, letters []*dlq.Letter) (Fields, error) {
	fields := Fields{AtFault: []string{}, Others: []string{}}
	add := func(list *[]string, names []string) {
		for _, name := range names {
			if name != "" && !slices.Contains(fields.AtFault, name) && !slices.Contains(fields.Others, name) {
				*list = append(*list, name)
			}
		}
	}
	for _, l := range letters {
		add(&fields.AtFault, strings.Split(l.Fields, ","))
	}
	original := newRereader(&repair{job: q.job}, nil, Params{})
	source := &q.job.Pipeline.Source
	for _, l := range letters {
		rows, err := original.unrepaired(ctx, l)
		if err != nil {
			return fields, err
		}
		add(&fields.Others, source.Feeds[source.FeedOf(l.Partition.Topic)].Format.Shape().Names())
		for _, decoded := range rows {
			add(&fields.Others, namesIn(decoded.Row))
		}
	}
	return fields, nil
}

// use is what a job does with a field that a repair has set in one row. A higher one outweighs a lower one.
type use int

const (
	// useUnknown is for a row that fails or is filtered with the field and without it, and for a delete.
	useUnknown use = iota
	unused
	used
)

// targetCheck tries a repair on a sample of the selection. With no declared schema any name can be set, so a misspelt
// one would be dropped, or would become a new column.
type targetCheck struct {
	job                *Options
	rows               *db.Pool
	comparer           *sqlsink.Comparer
	load               pipeline.Load
	original, repaired *rereader
	// wouldAdd has, for a target, a table that would get a new column for it.
	wouldAdd map[string]string
}

// checkTargets refuses a repair of a field that the rows do not have, and that nothing in the job takes.
func (r *run) checkTargets(ctx context.Context, a *dlq.Operation) error {
	j := r.queue.job
	repair, err := newRepair(j, r.options)
	if err != nil || len(repair.targets) == 0 {
		return err
	}
	letters, err := r.queue.Sample(ctx, a.Walk.Filter)
	if err != nil {
		return err
	}
	// The replay's own sink must not remember the routes of rows that are only tried.
	tables, err := sqlsink.New(j.SQL, r.dbs.Rows.Dialect(), r.queue.log)
	if err != nil {
		return err
	}
	if err := tables.Recall(ctx, r.dbs); err != nil {
		return err
	}
	check := &targetCheck{
		job: j, rows: r.dbs.Rows, comparer: tables.NewComparer(), wouldAdd: map[string]string{},
		load:     store.TransformState{Job: a.Store.Identity().Name}.Loader(a.DB),
		original: newRereader(repair, nil, Params{}), repaired: newRereader(repair, r.queue.Fetcher, r.options),
	}
	uses, err := check.usesAmong(ctx, letters)
	if err != nil {
		return err
	}
	for i, target := range repair.targets {
		if table := check.wouldAdd[target]; uses[i] == used && table != "" {
			return usage.Errorf("the repair would add the column `%s` to the table %s; "+
				"add that column yourself, or leave out the letters of that table", target, table)
		} else if uses[i] == used {
			continue
		}
		fields, err := r.queue.fieldsOf(ctx, letters)
		if err != nil {
			return err
		}
		if err := fields.refuse(target, uses[i]); err != nil {
			return err
		}
	}
	return nil
}

// refuse explains a target that was not seen to be used. One whose use is unknown passes, unless it looks misspelt.
func (f Fields) refuse(target string, seen use) error {
	const lead = "these rows have no field `%s`, and no transform or column takes it; "
	known := slices.DeleteFunc(slices.Concat(f.AtFault, f.Others), func(name string) bool { return name == target })
	switch nearest := hocon.Nearest(target, known); {
	case seen == useUnknown && (nearest == "" || slices.Contains(f.AtFault, target)):
		return nil
	case nearest != "":
		return usage.Errorf(lead+"did you mean `%s`?", target, nearest)
	default:
		return usage.Errorf(lead+"their fields are %s", target, strings.Join(known, ", "))
	}
}

// usesAmong returns, for each of the repair's targets, the highest use that any of the letters makes of it.
func (t *targetCheck) usesAmong(ctx context.Context, letters []*dlq.Letter) ([]use, error) {
	targets := t.repaired.repair.targets
	uses := make([]use, len(targets))
	for _, l := range letters {
		if l.Original == nil && t.repaired.payload == nil {
			continue
		}
		before, err := t.original.unrepaired(ctx, l)
		if err != nil {
			return nil, err
		}
		for i, target := range targets {
			if len(before) > 0 && namesIn(before[0].Row) != nil {
				if position, _ := locate(before[0].Row.Schema, target); position >= 0 {
					uses[i] = used
					continue
				}
			}
			found, err := t.useOf(ctx, l, target)
			if err != nil {
				return nil, err
			}
			uses[i] = max(uses[i], found)
		}
	}
	return uses, nil
}

// useOf runs a letter through the chain with a field and without it. The field is used if the sinks would notice.
func (t *targetCheck) useOf(ctx context.Context, l *dlq.Letter, target string) (use, error) {
	candidates, err := t.repaired.read(ctx, []*dlq.Letter{l})
	if err != nil || len(candidates[0].sources) == 0 {
		return useUnknown, err
	}
	c := &candidates[0]
	with, err := t.written(ctx, c, target)
	if err != nil {
		return useUnknown, err
	}
	for i := range c.sources {
		source := &c.sources[i].Row
		if namesIn(*source) == nil {
			return useUnknown, nil
		}
		if position, _ := locate(source.Schema, target); position >= 0 {
			if source.Values[position].IsMissing() {
				source.Values[position] = row.StringValue("") // a null is compared with some value
			} else {
				source.Values[position] = row.Value{}
			}
		}
	}
	without, err := t.written(ctx, c, "")
	switch {
	case !slices.Equal(with, without):
		return used, err
	case len(with) == 0:
		return useUnknown, err
	default:
		return unused, err
	}
}

// written lists the values that the sinks would write for a letter.
func (t *targetCheck) written(ctx context.Context, c *candidate, target string) (values []string, err error) {
	if err := t.repaired.transform(ctx, c, t.load); err != nil || c.Failure != nil {
		return nil, err
	}
	root, _, _ := strings.Cut(target, ".")
	for i := range c.Rows {
		out := &c.Rows[i]
		if out.Change.Retracts() {
			continue
		}
		var unmatched sqlsink.Unmatched
		if t.job.SQL.Sinks[out.Sink] != nil {
			unmatched, err = t.comparer.FindUnmatched(ctx, t.rows, c.Partition.Topic, out)
			if err != nil {
				return nil, err
			}
		}
		if unmatched.Policy == pipeline.AddUnknown && target != "" && slices.Contains(unmatched.Fields, root) {
			t.wouldAdd[target] = unmatched.Table
		}
		for position, name := range out.Schema.Names() {
			if value := out.At(position); !value.IsMissing() && !slices.Contains(unmatched.Fields, name) {
				values = append(values, fmt.Sprint(out.Sink, " ", out.Table, " ", name, " ", value.Text()))
			}
		}
	}
	return values, nil
}
