package chain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// maxTables bounds a stage's cache, because messages may name ever new tables.
const maxTables = 4096

// Diverts reports whether the link is a Diverter's second.
func (l *Link) Diverts() bool { return l.Into != row.TablePath{} }

func (l *Link) dependsOnTable() bool {
	_, routes := l.Transform.(transforms.TableRouter)
	return routes || l.Takes != nil || l.Gate != nil
}

func (l *Link) takes(table row.TablePath) bool {
	return l.Takes == nil || l.Takes(table.String())
}

func (l *Link) route(from row.TablePath) (to row.TablePath, keep bool) {
	if router, routes := l.Transform.(transforms.TableRouter); routes {
		return router.RouteTable(from)
	}
	return from, true
}

type rowTable struct{ table, topic string }

// tableRoute is what a link does with the rows of a table. With no renamed they keep theirs.
type tableRoute struct {
	of             rowTable
	taken, dropped bool
	renamed        string
}

func (s *stage) routeOf(of rowTable) tableRoute {
	if s.lastRoute.of != of || len(s.routes) == 0 {
		route, known := s.routes[of]
		if !known {
			route = s.learnRoute(of)
		}
		s.lastRoute = route
	}
	return s.lastRoute
}

func (s *stage) learnRoute(of rowTable) tableRoute {
	// The name may point into a message, which the cache must not keep alive.
	of.table = strings.Clone(of.table)
	route := tableRoute{of: of}
	from := row.ParseTablePath(of.table, of.topic)
	route.taken = s.takes(from) && (s.Gate == nil || s.Gate.admits(s.Gate.FeedOf(of.topic)))
	if route.taken {
		to, keep := s.route(from)
		route.dropped = !keep
		if to != from {
			route.renamed = to.Spell(of.topic)
		}
	}
	if len(s.routes) >= maxTables {
		clear(s.routes)
	}
	s.routes[of] = route
	return route
}

// RouteKey is Route for a tombstone's bare key. That has no fields to transform, but follows its table.
func (r *Runner) RouteKey(key row.Row, sinks [][]int, out []Output) []Output {
	return r.followTable(key, sinks, out, func(*stage, *row.Row) {})
}

// RouteTruncate is RouteKey for the delete of a whole table. That arrives as an insert where deletes do not.
func (r *Runner) RouteTruncate(key row.Row, sinks [][]int) []Output {
	return r.followTable(key, sinks, nil, func(s *stage, passed *row.Row) {
		if hider, ok := s.Transform.(transforms.DeleteHider); ok && hider.HidesDeletes() {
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
	if s.routes == nil {
		return true, true
	}
	of := rowTable{table: in.Table}
	if r.emitter.record != nil {
		of.topic = r.emitter.record.Topic
	}
	route := s.routeOf(of)
	in.Table = cmp.Or(route.renamed, in.Table)
	return route.taken, route.taken && !route.dropped
}
