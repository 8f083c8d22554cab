package store

import (
	"cmp"
	"context"
	"database/sql"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
)

// PendingByTarget counts the pending letters by the tables that their rows were for. A row that was for several counts in each.
func (s Letters) PendingByTarget(ctx context.Context, q db.Querier) (map[string]int64, error) {
	counts := map[string]int64{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var tables string
		var count int64
		err := rows.Scan(&tables, &count)
		for table := range strings.SplitSeq(tables, targetSeparator) {
			counts[cmp.Or(table, NoTable)] += count
		}
		return err
	}, "SELECT target_table, COUNT(*) FROM "+nameOf(q, lettersTable)+
		" WHERE job = ? AND status = 'pending' GROUP BY target_table", s.Name)
	return counts, err
}

// targetSeparator parts the names in a letter's target_table.
const targetSeparator = ","

// SchemaChanges returns what Sink.LogChange has logged, newest first.
func (j Job) SchemaChanges(ctx context.Context, q db.Querier, limit int) ([]dlq.Action, error) {
	return j.actions(ctx, q, db.Query{Where: "action = 'schema'", OrderBy: "action_id DESC", Limit: limit})
}
