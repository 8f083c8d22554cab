package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// Destinations names all that a job writes rows to, in order. A table has one name, however the job file spells it.
func (s *Sink) Destinations(ctx context.Context, q db.Querier) ([]string, error) {
	names, err := s.tableNames(ctx, q)
	if err != nil {
		return nil, err
	}
	if s.options.SeparateStore != nil {
		// Jobs that share separate bookkeeping may write to different databases, so the database is named too.
		database := s.options.Database
		database.User = ""
		for i := range names {
			names[i] += " in " + database.String()
		}
	}
	names = append(names, s.options.OtherSinks...)
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *Sink) tableNames(ctx context.Context, q db.Querier) ([]string, error) {
	var names []string
	for _, owner := range s.options.Sinks {
		if owner == nil {
			continue
		}
		for _, r := range owner.openPlacements() {
			name, err := s.placementName(ctx, q, r)
			if err != nil {
				return nil, fmt.Errorf("find the schema of tables %s: %w", r.pattern(), err)
			}
			names = append(names, name)
		}
	}
	for owner, known := range s.knownTargets {
		t := s.newTarget(owner, known)
		switch {
		case t.Table.Name != "":
			at, err := s.dialect.Locate(ctx, q, t.Table)
			if err != nil {
				return nil, fmt.Errorf("find table %s: %w", t, err)
			}
			names = append(names, "table "+at.Table.String())
		case t.query != nil && t.query.procedure:
			names = append(names, "procedure "+t.query.callee.String())
		default:
			names = append(names, t.String())
		}
	}
	return names, nil
}

// placementName gives a table that has no placeholder the name that it would have in a sink with no table_options.
func (s *Sink) placementName(ctx context.Context, q db.Querier, r *Route) (string, error) {
	table, isNamed := r.openName()
	if !isNamed || r.hasPlaceholders() {
		return s.patternName(ctx, q, r.pattern())
	}
	table.Name = r.inCase(table.Name)
	at, err := s.dialect.Locate(ctx, q, table)
	return "table " + at.Table.String(), err
}

// patternName adds the connection's schema to a pattern that may leave the choice to it. A placeholder may
// be empty, and on PostgreSQL the database's name chooses no schema.
func (s *Sink) patternName(ctx context.Context, q db.Querier, pattern string) (string, error) {
	qualifier := pattern[:max(strings.LastIndex(pattern, "."), 0)]
	hasSchema := qualifier != "" && qualifier != s.options.Database.Name && !strings.Contains(qualifier, "${")
	current := s.dialect.Syntax().CurrentSchema
	if hasSchema || current == "" {
		return "tables " + pattern, nil
	}
	var schema string
	err := db.Select(ctx, q, db.Into(&schema), s.dialect.Select(db.Query{Columns: "COALESCE(" + current + ", '')"}))
	return "tables " + pattern + " of schema " + schema, err
}
