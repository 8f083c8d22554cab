package inspect

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// readTopics holds one topic's sample in memory at a time.
func (p *planner) readTopics(ctx context.Context) error {
	sampler, err := NewSampler(p.job.Source.Config)
	if err != nil {
		return err
	}
	defer sampler.Close()
	topics, err := sampler.Topics(ctx, p.job.Source.Subscription)
	if err != nil {
		return err
	}
	reader := pipeline.New(p.job.Pipeline())
	if reader.Memory != nil {
		reader.Memory.AnyKey = true
	}
	p.listMasks()
	for _, topic := range topics {
		excerpt, err := sampler.Sample(ctx, topic, ShareOf(sampledMessages, topics))
		if err != nil {
			return err
		}
		if err := p.readTopic(ctx, reader, topic, excerpt.Records); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) readTopic(ctx context.Context, reader *pipeline.Reader, topic string, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	defer reader.EndBatch()
	feed := p.job.Source.FeedOf(topic)
	var units []sink.Unit
	var arrivals []arrival
	isSilent := true
	for _, record := range records {
		decoded, err := reader.Decode(ctx, feed, record)
		if err != nil {
			return err
		}
		for i, source := range decoded[:min(len(decoded), max(maxSampledRows/len(records), 1))] {
			outcome, _, err := reader.Finish(ctx, nil,
				pipeline.Source{Decoded: source, Feed: feed, Record: record, Index: int32(i)})
			if err != nil {
				return err
			}
			isSilent = isSilent && outcome.Failure != nil
			unit := sink.Unit{Topic: topic, Record: record, Event: outcome.Event, Rows: slices.Clone(outcome.Rows)}
			units = append(units, unit)
			arrivals, err = p.route(ctx, &unit, row.ReadableTable(outcome.Table), arrivals)
			if err != nil {
				return err
			}
		}
	}
	if isSilent {
		p.Silent = append(p.Silent, topic)
	}
	if err := p.draft(ctx, units); err != nil {
		return err
	}
	for _, a := range arrivals {
		p.findUntyped(a)
		p.noteMasks(a.row)
	}
	return nil
}

// arrival is a sampled row, and its table.
type arrival struct {
	row   *chain.Output
	table *PlannedTable
}

// route adds the tables of a unit's rows to the plan, and appends the rows to arrivals.
func (p *planner) route(ctx context.Context, unit *sink.Unit, source string, arrivals []arrival) ([]arrival, error) {
	for i := range unit.Rows {
		out := &unit.Rows[i]
		owner := p.job.Sinks[out.Sink]
		if owner.Jdbc == nil || out.Change == row.UpdateBefore || out.Details != nil && out.Details.Tombstone {
			continue
		}
		outline, rejection := p.writer.OutlineFor(unit.Topic, out)
		// A sink that lists its tables means to refuse the others.
		isKnown := func(u UnroutedSource) bool { return u.Source == source }
		if rejection != nil && isOpenEnded(owner) && !slices.ContainsFunc(p.Unrouted, isKnown) {
			p.Unrouted = append(p.Unrouted, UnroutedSource{Source: source, Problem: rejection.Message})
		}
		if outline.Table.Name == "" {
			continue
		}
		table, err := p.tableFor(ctx, outline)
		if err != nil {
			return nil, err
		}
		if table.Source == "" {
			table.Source = source
		}
		arrivals = append(arrivals, arrival{row: out, table: table})
	}
	return arrivals, nil
}

func (p *planner) draft(ctx context.Context, units []sink.Unit) error {
	drafts, err := p.writer.Drafts(ctx, units)
	for _, draft := range drafts {
		table := p.byName[draft.Table]
		if table == nil || table.Exists || table.Definition != nil {
			continue
		}
		table.Definition = draft.Definition
		table.Obstacle = draft.Obstacle
		table.Problem = ""
		if draft.Rejection != nil {
			table.Problem = draft.Rejection.Message
		}
	}
	return err
}

func (p *planner) findUntyped(a arrival) {
	table := a.table
	source := &p.job.Source
	if !table.IsMade() || !table.FromRows || a.row.Change.Retracts() || source.UnknownFields == pipeline.IgnoreUnknown {
		return
	}
	columns := table.Definition.ColumnNames()
	isLost := false
	for i, v := range a.row.Values {
		field := a.row.Schema.Field(i)
		hasColumn := slices.ContainsFunc(columns, func(name string) bool { return strings.EqualFold(name, field.Name) })
		if hasColumn || v.IsMissing() || field.Type.Kind != row.Absent || source.Ignores(field.Name) {
			continue
		}
		if _, rejection := format.NewColumn(field.Name, v, field.Type.Reader); rejection != nil {
			table.Untyped = withName(table.Untyped, field.Name)
			isLost = true
		}
	}
	table.sampled++
	if isLost {
		table.lost++
	}
}

func (p *planner) listMasks() {
	for _, owner := range p.job.Sinks {
		if owner.Jdbc == nil {
			continue
		}
		for _, option := range owner.Jdbc.Route.Options {
			for _, name := range option.Hidden.Masked {
				p.IdleMasks = withName(p.IdleMasks, name)
			}
		}
	}
}

func (p *planner) noteMasks(out *chain.Output) {
	for i, v := range out.Values {
		if v.Kind() == row.String && v.Text() == pipeline.Mask {
			isField := func(name string) bool { return strings.EqualFold(name, out.Schema.Field(i).Name) }
			p.IdleMasks = slices.DeleteFunc(p.IdleMasks, isField)
		}
	}
}
