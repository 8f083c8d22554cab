package sqlsink

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// Comparer holds rows against their tables, and writes nothing.
type Comparer struct {
	// Wants, unless nil, chooses the tables that Changes looks at.
	Wants func(row.TableName) bool

	writer  *Writer
	layouts map[*target]*Layout
	kept    []chain.Output
	// exists has the targets whose catalogs have been read.
	exists map[*target]bool
}

// NewComparer returns a Comparer for one goroutine.
func (s *Sink) NewComparer() *Comparer {
	return &Comparer{writer: s.NewWriter(), exists: map[*target]bool{}, layouts: map[*target]*Layout{}}
}

// Unmatched is some fields of a row that its table has no column for, and what a run does about that.
type Unmatched struct {
	Table  string
	Fields []string
	Policy pipeline.UnknownFields
}

// FindUnmatched takes a row for a Jdbc sink. It finds no fields in a delete, or in a row that has no table yet.
func (c *Comparer) FindUnmatched(
	ctx context.Context, q db.Querier, topic string, out *chain.Output,
) (Unmatched, error) {
	t, b, err := c.bind(ctx, q, topic, out)
	if b == nil {
		return Unmatched{}, err
	}
	found := Unmatched{Table: t.String(), Policy: t.unknownPolicy()}
	for _, position := range b.addable {
		if !out.Values[position].IsMissing() {
			found.Fields = append(found.Fields, out.Schema.Field(position).Name)
		}
	}
	switch {
	case b.addable == nil && out.Schema.Open():
		found.Fields = b.ignored
	case t.whyNoNewColumn(out.Schema) != "" || t.whyNotAltered("") != "":
		found.Policy = pipeline.RejectUnknown
	}
	return found, nil
}

// bind returns no binding for a delete, or for a row that has no table yet.
func (c *Comparer) bind(ctx context.Context, q db.Querier, topic string, out *chain.Output) (*target, *binding, error) {
	t := c.writer.router.route(topic, out).target
	if t == nil || out.Change.Retracts() {
		return nil, nil, nil
	}
	exists, err := c.describe(ctx, q, t)
	if !exists {
		return nil, nil, err
	}
	b, err := t.bind(out.Schema)
	return t, b, err
}

// describe reads a target's catalog once, and reports whether its table exists.
func (c *Comparer) describe(ctx context.Context, q db.Querier, t *target) (bool, error) {
	if exists, known := c.exists[t]; known {
		return exists, nil
	}
	if t.Unlisted {
		if err := t.sink.recallTable(ctx, q, t.Table, t.sink.recalled); err != nil {
			return false, err
		}
	}
	err := t.refresh(ctx, q)
	if err != nil && !db.IsNoTable(err) {
		return false, err
	}
	c.exists[t] = err == nil
	return c.exists[t], nil
}
