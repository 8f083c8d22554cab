package sqlsink

import (
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// Outline says how a sink comes by a table that is missing.
type Outline struct {
	Table row.TableName
	// Definition is set if the job file describes the table, and FromRows if its first rows do. With neither, the job
	// does not make it.
	Definition *db.TableDef
	FromRows   bool
	Owner      *Settings
}

// Outlines returns those of the tables that are known at start.
func (s *Sink) Outlines() (outlines []Outline) {
	for owner, known := range s.knownTargets {
		if known.Query == "" {
			outlines = append(outlines, s.newTarget(owner, known).outline())
		}
	}
	return outlines
}

// OutlineFor is Destination for one who wants the table's Outline. That of a query names no table.
func (w *Writer) OutlineFor(topic string, out *chain.Output) (Outline, *row.Rejection) {
	to := w.router.route(topic, out)
	w.router.grantClaims()
	if to.rejection != nil || to.target.query != nil {
		return Outline{}, to.rejection
	}
	return to.target.outline(), nil
}

func (t *target) outline() Outline {
	return Outline{Table: t.Table, Definition: t.definition(), FromRows: t.isMadeFromRows(), Owner: t.owner}
}
