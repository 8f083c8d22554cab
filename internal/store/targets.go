package store

import (
	"cmp"
	"context"
	"database/sql"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
)

// PendingByTarget counts the pending letters by the tables that their rows were for. One for several counts in each.
func (s Letters) PendingByTarget(ctx context.Context, q db.Querier) (map[string]int64, error) {
	counts := map[string]int64{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var tables string
		var count int64
		err := rows.Scan(&tables, &count)
		for table := range strings.SplitSeq(tables, ",") {
			counts[cmp.Or(table, NoTable)] += count
		}
		return err
	}, "SELECT target_table, COUNT(*) FROM "+nameOf(q, lettersTable)+
		" WHERE job = ? AND status = 'pending' GROUP BY target_table", s.Name)
	return counts, err
}

// hasTarget is the condition for the letters that PendingByTarget counts under a name.
func hasTarget(d db.Dialect, table string) string {
	if table == NoTable {
		return "target_table = ''"
	}
	escaped := likeEscapes.Replace(table)
	condition := "target_table = " + db.Literal(d, table)
	for _, pattern := range []string{escaped + ",%", "%," + escaped, "%," + escaped + ",%"} {
		condition += " OR target_table LIKE " + db.Literal(d, pattern) + " ESCAPE '!'"
	}
	return "(" + condition + ")"
}

// SchemaChanges returns what Sink.LogChange has logged, newest first.
func (j Job) SchemaChanges(ctx context.Context, q db.Querier, limit int) ([]dlq.Action, error) {
	return j.actions(ctx, q, db.Query{Where: "action = 'schema'", OrderBy: "action_id DESC", Limit: limit})
}
