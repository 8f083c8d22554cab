package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// filterSQL is the whole filter as a condition on spillway_letters, except for the job.
func filterSQL(d db.Dialect, f dlq.Filter) string {
	if len(f.Statuses) == 0 {
		return "1 = 0"
	}
	where := "status IN " + db.List(d, f.Statuses)
	if f.Stages != nil {
		var numbers []row.Value
		for stage := range row.Stage(row.Stages) {
			if slices.Contains(f.Stages, stage.String()) {
				numbers = append(numbers, intValue(stage))
			}
		}
		where += " AND stage IN " + string(db.AppendTuple(nil, d, numbers))
	}
	if f.Codes != nil {
		where += " AND code IN " + db.List(d, f.Codes)
	}
	if f.Tables != nil {
		where += " AND table_path IN " + db.List(d, f.Tables)
	}
	return where + filterWithinGroup(d, f)
}

// filterWithinGroup returns the filter's conditions, each after an AND, other than those on status, stage, code and
// table. Those four are the same for all the letters of a dlq.Group.
func filterWithinGroup(d db.Dialect, f dlq.Filter) string {
	var where strings.Builder
	add := func(applies bool, format string, args ...any) {
		if applies {
			fmt.Fprintf(&where, " AND "+format, args...)
		}
	}
	add(f.IDs != nil, "error_id IN %s", db.List(d, f.IDs))
	add(f.Cause != "", "cause = %s", db.Literal(d, f.Cause))
	add(f.Target != "", "%s", hasTarget(d, f.Target))
	add(!f.Since.IsZero(), "occurred_at >= %d", f.Since.UnixMilli())
	add(!f.Until.IsZero(), "occurred_at < %d", f.Until.UnixMilli())
	add(f.Pinned, "first_at <= %d", f.AsOf)
	add(f.OnlyDoubtful, "(status <> 'superseded' OR action_id = '%s')", dlq.SupersededByKeyAlone)
	add(!f.IgnoredBy.IsZero(), "(status <> 'ignored' OR settled_at <= %d)", f.IgnoredBy.UnixMilli())
	add(f.Published, "%s", isPublished(d))
	add(!f.SettledBefore.IsZero(), "settled_at < %d", f.SettledBefore.UnixMilli())
	add(f.Unerased, "%s", isUnerased)
	if f.Search != "" {
		where.WriteString(" AND (" + searchFor(d, f.Search) + ")")
	}
	return where.String()
}

var isUnerased = fmt.Sprint("original_size <> ", sizeOfErased(dlq.LetterErased))
