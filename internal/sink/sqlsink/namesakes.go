package sqlsink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// A route such as ${table_name} leads the tables of one name in two schemas to one target, where their keys would
// overwrite each other. So a target belongs to the first source table that reaches it.

// sourceClaim is a source table that has reached a target whose owner is not known yet.
type sourceClaim struct {
	target row.TableName
	source string
}

// checkSource rejects the rows of a namesake. It reports whether that is final, or waits for Prepare.
func (r *router) checkSource(t *target, at address) (rejection *row.Rejection, final bool) {
	if !t.OneSource {
		return nil, true
	}
	source := db.Storable(row.ReadableTable(at.table)+connectorOf(at), maxSourceChars)
	owner, known := r.sources[t.Table]
	switch {
	case !known:
		if !slices.ContainsFunc(r.claims, func(c sourceClaim) bool { return c.target == t.Table }) {
			r.claims = append(r.claims, sourceClaim{target: t.Table, source: source})
		}
		return nil, false
	case isSameSource(owner, source):
		return nil, true
	default:
		predicate := fmt.Sprintf("has the same name as the source table %s, which is already copied to %s; give it "+
			"another table in table_options or a job of its own, or set merge_namesakes = true if their keys never "+
			"overlap", owner, t)
		return noRoute(t.owner, predicate, at), true
	}
}

const (
	maxSourceChars = 1000
	prefixLead     = " of topic.prefix "
)

// connectorOf tells apart the tables of two servers whose databases have one name. It is empty unless the topic is
// named as Debezium does it.
func connectorOf(at address) string {
	table := row.ParseTablePath(at.table, at.topic)
	prefix, found := strings.CutSuffix(at.topic, "."+cmp.Or(table.Schema, table.Database)+"."+table.Name)
	if !found {
		return ""
	}
	return prefixLead + prefix
}

func isSameSource(a, b string) bool {
	tableA, prefixA, _ := strings.Cut(a, prefixLead)
	tableB, prefixB, _ := strings.Cut(b, prefixLead)
	return tableA == tableB && (prefixA == prefixB || prefixA == "" || prefixB == "")
}

// settleClaims learns the owners of the targets that rows have reached. A dry run records none.
func (w *Writer) settleClaims(ctx context.Context, q, rows db.Querier) error {
	records := w.sink.options.Store
	for _, claim := range w.router.claims {
		// The server may take two names for one, as it overlooks their case or cuts them short.
		at, err := w.sink.dialect.Locate(ctx, rows, claim.target)
		if err != nil {
			return err
		}
		name := row.TableName{Schema: claim.target.Schema, Name: at.Table.Name}
		owner, err := records.SourceOf(ctx, q, name)
		if err == nil && owner == "" && !w.absent[claim.target] && !w.sink.isDryRun {
			err = records.SetSource(ctx, q, name, claim.source)
			if err == nil {
				owner, err = records.SourceOf(ctx, q, name)
			}
		}
		if err != nil {
			return fmt.Errorf("use spillway_table_sources: %w", err)
		}
		if owner != "" {
			w.router.sources[claim.target] = owner
		}
	}
	if w.sink.isDryRun {
		w.router.grantClaims()
	}
	w.router.claims = nil
	return nil
}

// grantClaims gives each target with no owner to its first source, for this Writer alone.
func (r *router) grantClaims() {
	for _, claim := range r.claims {
		if _, known := r.sources[claim.target]; !known {
			r.sources[claim.target] = claim.source
		}
	}
	r.claims = nil
}

// hasClaims leaves out the tables that are not there, whose rows are rejected anyway.
func (w *Writer) hasClaims() bool {
	w.router.claims = slices.DeleteFunc(w.router.claims, func(c sourceClaim) bool { return w.absent[c.target] })
	return len(w.router.claims) > 0
}
