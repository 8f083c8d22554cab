package chain

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// maxTables bounds a stage's cache, because messages may name ever new tables.
const maxTables = 4096

// TableRouter is a transform that renames or drops whole tables. The chain does that for it, so that the
// same answer serves for rows, for tombstones, and at start.
type TableRouter interface {
	transforms.Transform
	// RouteTable returns what a table becomes. Given the zero Path, it answers for a table that could be any.
	RouteTable(from row.TablePath) (to row.TablePath, keep bool)
}

// Diverter is a transform that may turn some rows into those of a table of its own. A second link beside its
// own does that, since a link has one output.
type Diverter interface {
	transforms.Transform
	// Diversion returns what makes that table's rows of the same input, or nil.
	Diversion() (maker transforms.Transform, into row.TablePath)
}

// Diverts reports whether the link is a Diverter's second.
func (l *Link) Diverts() bool { return l.Into != row.TablePath{} }

// Unchanged is the transform that passes every row.
type Unchanged struct{}

// Bind implements transforms.Transform.
func (Unchanged) Bind(in *row.Schema) (transforms.Step, error) {
	return transforms.Step{Output: in, Apply: func(_ context.Context, _ row.Row, out transforms.Emitter) error {
		out.Pass()
		return nil
	}}, nil
}

func (l *Link) dependsOnTable() bool {
	_, routes := l.Transform.(TableRouter)
	return routes || l.Takes != nil || l.Gate != nil
}

func (l *Link) takes(table row.TablePath) bool {
	return l.Takes == nil || l.Takes(table.String())
}

func (l *Link) route(from row.TablePath) (to row.TablePath, keep bool) {
	if router, routes := l.Transform.(TableRouter); routes {
		return router.RouteTable(from)
	}
	return from, true
}

type rowTable struct{ table, topic string }

// tableFate is what a link does with the rows of a table. With no renamed they keep theirs.
type tableFate struct {
	of             rowTable
	taken, dropped bool
	renamed        string
}

func (s *stage) fateOf(of rowTable) tableFate {
	if s.lastFate.of != of || len(s.fates) == 0 {
		fate, known := s.fates[of]
		if !known {
			fate = s.learnFate(of)
		}
		s.lastFate = fate
	}
	return s.lastFate
}

func (s *stage) learnFate(of rowTable) tableFate {
	// The name may point into a message, which the cache must not keep alive.
	of.table = strings.Clone(of.table)
	fate := tableFate{of: of}
	from := row.ParseTablePath(of.table, of.topic)
	fate.taken = s.takes(from) && (s.Gate == nil || s.Gate.admits(s.Gate.FeedOf(of.topic)))
	if fate.taken {
		to, keep := s.route(from)
		fate.dropped = !keep
		if to != from {
			fate.renamed = to.Spell(of.topic)
		}
	}
	if len(s.fates) >= maxTables {
		clear(s.fates)
	}
	s.fates[of] = fate
	return fate
}

// RouteKey is Route for a tombstone's bare key. That has no fields to transform, but follows its table.
func (r *Runner) RouteKey(key row.Row, sinks [][]int, out []Output) []Output {
	return r.followTable(key, sinks, out, func(*stage, *row.Row) {})
}

// DeleteHider is a transform that may keep deletes from what follows it.
type DeleteHider interface {
	transforms.Transform
	HidesDeletes() bool
}

// RouteTruncate is RouteKey for the delete of a whole table. That arrives as an insert where deletes do not.
func (r *Runner) RouteTruncate(key row.Row, sinks [][]int) []Output {
	return r.followTable(key, sinks, nil, func(s *stage, passed *row.Row) {
		if hider, ok := s.Transform.(DeleteHider); ok && hider.HidesDeletes() {
			passed.Change = row.Insert
		}
	})
}

func (r *Runner) followTable(key row.Row, sinks [][]int, out []Output, pass func(*stage, *row.Row)) []Output {
	defer r.drain()
	r.streams[0] = append(r.streams[0], key)
	for i := range r.stages {
		s := &r.stages[i]
		for _, stream := range s.Inputs {
			for _, input := range r.streams[stream] {
				if _, passes := r.admit(s, &input); passes && !s.diverts && !holdsTable(r.streams[i+1], input.Table) {
					r.streams[i+1] = append(r.streams[i+1], input)
					pass(s, &r.streams[i+1][len(r.streams[i+1])-1])
				}
			}
		}
	}
	for sink, inputs := range sinks {
		var sent []row.Row
		for _, input := range inputs {
			for _, reached := range r.streams[input] {
				if !holdsTable(sent, reached.Table) {
					sent = append(sent, reached)
					out = append(out, Output{Row: reached, Sink: sink})
				}
			}
		}
	}
	return out
}

func holdsTable(rows []row.Row, table string) bool {
	return slices.ContainsFunc(rows, func(r row.Row) bool { return r.Table == table })
}

// admit reports whether a row is the link's and whether it goes on, and gives it its new table.
func (r *Runner) admit(s *stage, in *row.Row) (taken, passes bool) {
	if s.fates == nil {
		return true, true
	}
	of := rowTable{table: in.Table}
	if r.emitter.record != nil {
		of.topic = r.emitter.record.Topic
	}
	fate := s.fateOf(of)
	in.Table = cmp.Or(fate.renamed, in.Table)
	return fate.taken, fate.taken && !fate.dropped
}
